"""Studies of 100 runs led by `suggest`, for each of its goals."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats

from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.design import initial_design, suggest
from sklearn_anova_rkhs.sensitivity import propagate

from . import functions
from .measure import measure, memory, print_table


def law_of(distribution, n_inputs):
    return {f"x{a}": distribution for a in range(n_inputs)}


def study(function, law, seed, n_first=20, n_runs=100, batch=4, **goal):
    """The model after the last batch, and the runs."""
    X = initial_design(law, n_first, seed)
    while len(X) < n_runs:
        model = SpaceTimeGPRegressor(problem=law).fit(X, function(X.to_numpy()))
        X = pd.concat([X, suggest(model, batch, random_state=seed, **goal)], ignore_index=True)
    return SpaceTimeGPRegressor(problem=law).fit(X, function(X.to_numpy())), X.to_numpy()


def four_branch(X):
    """The series system of Waarts (2000), with k = 6. It fails below 0."""
    across, along = X[:, 0] - X[:, 1], (X[:, 0] + X[:, 1]) / 2**0.5
    return np.minimum(3 + 0.1 * across**2 - np.abs(along), 6 / 2**0.5 - np.abs(across))


def oscillator(X):
    """The undamped oscillator of Rajashekhar and Ellingwood (1993)."""
    mass, first, second, yielding, force, duration = (
        [1, 1, 0.1, 0.5, 1, 1] + X * [0.05, 0.1, 0.01, 0.05, 0.2, 0.2]
    ).T
    frequency = np.sqrt((first + second) / mass)
    return 3 * yielding - np.abs(
        2 * force / (mass * frequency**2) * np.sin(frequency * duration / 2)
    )


def curved(X):
    return 3.6 - X[:, 0] + 0.15 * X[:, 1] ** 2 - 0.3 * np.sin(X[:, 2]) - 0.1 * X[:, 2] * X[:, 3]


def hidden_pocket(X):
    """A plane, and a steep second region that runs near the centre give no sign of."""
    return np.minimum(3.1 - X[:, 0], 12 * (3.1 + 0.6 * X[:, 0] - 0.8 * X[:, 1]))


FAILURES = [(four_branch, 2), (oscillator, 6), (curved, 4), (hidden_pocket, 2)]


def true_probability(function, n_inputs):
    sampler = stats.qmc.Sobol(n_inputs, seed=0)
    return np.mean(
        [np.mean(function(stats.norm.ppf(sampler.random(2**20))) < 0) for _ in range(16)]
    )


def threshold():
    rows = []
    for function, n_inputs in FAILURES:
        truth, law = true_probability(function, n_inputs), law_of(stats.norm(), n_inputs)
        models = (
            study(function, law, seed, goal="threshold", threshold=0)[0] for seed in range(10)
        )
        found = pd.DataFrame([propagate(model).probability(below=0) for model in models]) / truth
        errors = (found["estimate"] - 1).abs()
        rows.append(
            {
                "Problem": function.__name__,
                "Probability": truth,
                "Within 5%": int((errors < 0.05).sum()),
                "Median error": errors.median(),
                "Interval holds": int(((found["low"] <= 1) & (found["high"] >= 1)).sum()),
                "Median width": (found["high"] - found["low"]).median(),
            }
        )
    print_table("Probabilities of failure from 100 runs, in ten seeds", rows)


def bump(X):
    return (
        X[:, 0]
        + np.sin(2 * X[:, 1])
        + 1.5 * np.exp(-np.sum((X[:, :2] - [0.7, 0.3]) ** 2, axis=1) / 0.008)
    )


def corner(X):
    """Gramacy and Lee (2008)."""
    a, b = 8 * X.T - 2
    return a * np.exp(-(a**2) - b**2)


def cliff(X):
    return np.tanh(25 * (np.hypot(X[:, 0], X[:, 1]) - 0.45)) + X[:, 1]


def chirp(X):
    return np.sin(25 * X[:, 0] ** 4) * (1 + X[:, 1]) + X[:, 2]


def branin(X):
    a, b = 15 * X[:, 0] - 5, 15 * X[:, 1]
    return (
        (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2
        + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a)
        + 10
    )


LOCAL = [(bump, 2), (corner, 2), (cliff, 2), (chirp, 3), (functions.ratio, 3)]
SMOOTH = [
    (functions.borehole, 8),
    (functions.otl_circuit, 6),
    (functions.piston, 7),
    (functions.friedman, 5),
    (functions.ishigami, 3),
]


def accuracy():
    rows = []
    for function, n_inputs in LOCAL + SMOOTH:
        law = law_of(stats.uniform(), n_inputs)
        new, errors = initial_design(law, 10_000, 99), []
        for seed in range(5):
            X = stats.qmc.LatinHypercube(n_inputs, seed=seed).random(100)
            models = (
                study(function, law, seed, n_first=40)[0],
                SpaceTimeGPRegressor().fit(X, function(X)),
            )
            errors.append(
                [np.sqrt(1 - model.score(new, function(new.to_numpy()))) for model in models]
            )
        ours, latin = stats.gmean(errors)
        kind = "local" if (function, n_inputs) in LOCAL else "smooth"
        rows.append(
            {
                "Function": function.__name__,
                "Kind": kind,
                "Suggested": ours,
                "Latin hypercube": latin,
                "Ratio": ours / latin,
            }
        )
    print_table("Root mean square error over the deviation, at 100 runs", rows)


def camel(X):
    a, b = 6 * X[:, 0] - 3, 4 * X[:, 1] - 2
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2


def hartmann(X):
    """In three inputs, or in six as scikit-optimize has it."""
    if X.shape[1] == 6:
        from skopt.benchmarks import hart6

        return np.array([hart6(x) for x in X])
    slopes = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = (
        np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
        / 1e4
    )
    return -np.exp(-np.sum(slopes * (X[:, None] - centres) ** 2, axis=2)) @ [1, 1.2, 3, 3.2]


def rosenbrock(X):
    x = 4 * X - 2
    return np.sum(100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2, axis=1)


MINIMA = [
    (branin, 2, 0.39788736),
    (camel, 2, -1.03162845),
    (hartmann, 3, -3.86277979),
    (hartmann, 6, -3.32236801),
    (rosenbrock, 4, 0),
]


@memory.cache
def skopt_best(function, n_inputs, seed):
    from skopt import gp_minimize

    return gp_minimize(
        lambda x: function(np.array([x]))[0],
        [(0.0, 1.0)] * n_inputs,
        n_calls=100,
        n_initial_points=20,
        random_state=seed,
    ).fun


def minimum():
    rows = []
    for function, n_inputs, least in MINIMA:
        law = law_of(stats.uniform(), n_inputs)
        ours = (
            np.median(
                [function(study(function, law, seed, goal="minimum")[1]).min() for seed in range(5)]
            )
            - least
        )
        peer = np.median([skopt_best(function, n_inputs, seed) for seed in range(5)]) - least
        rows.append(
            {
                "Function": f"{function.__name__}, {n_inputs} inputs",
                "Ours": ours,
                "scikit-optimize": peer,
                "Ratio": ours / peer,
            }
        )
    print_table("Median regret at 100 runs, over five seeds", rows)


def speed():
    X = initial_design(law_of(stats.uniform(), 10), 200)
    y, rows = functions.wing_weight(X.to_numpy()), []
    for goal in (
        {"goal": "accuracy"},
        {"goal": "minimum"},
        {"goal": "threshold", "threshold": 380},
    ):
        model = SpaceTimeGPRegressor().fit(X, y)
        first, again = (measure(lambda m=model, g=goal: suggest(m, 4, **g)) for _ in range(2))
        rows.append(
            {
                "Goal": goal["goal"],
                "With the folds, s": first.seconds,
                "Again, s": again.seconds,
                "MB": first.peak_mb,
            }
        )
    print_table("A batch of four, at 200 runs of 10 inputs", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["threshold", "accuracy", "minimum", "speed"]:
        globals()[name]()
