"""Sobol' indices: against SALib, exact against sampled, and speed.

python -m benchmarks.sensitivity_sobol
"""

import warnings

import numpy as np
from SALib import ProblemSpec
from SALib.sample import latin

from sklearn_anova_rkhs import AnovaRKHSRegressor, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import analyze_metamodel, sobol_indices

from .functions import g_function, g_indices, ishigami, ishigami_indices, unit_problem
from .measure import measure, print_table

ESTIMATORS = [AnovaRKHSRegressor, SpaceTimeGPRegressor]
FUNCTIONS = {
    "Ishigami": (ishigami, unit_problem(3), ishigami_indices()),
    "g-function": (g_function, unit_problem(10), g_indices()),
}


def cube(n_inputs, low=0, high=1, **more):
    return unit_problem(n_inputs, bounds=[[low, high]] * n_inputs, **more)


def runs(problem, n_runs, seed):
    return latin.sample(problem | {"groups": None}, n_runs, seed=seed)


def errors(result, truth):
    return np.abs([result["S1"], result["ST"]] - truth)


def against_salib(name):
    """SALib gets a power of two of base points, which suits it best, and at least 10,000 runs."""
    function, problem, truth = FUNCTIONS[name]
    n_base = 2 ** int(np.ceil(np.log2(10_000 / (problem["num_vars"] + 2))))
    found = []
    for seed in range(1, 6):
        ours = ProblemSpec(problem).sample_latin(500, seed=seed).evaluate(function)
        peer = ProblemSpec(problem).sample_sobol(n_base, calc_second_order=False, seed=seed)
        peer.evaluate(function).analyze_sobol(calc_second_order=False, seed=seed)
        ours.analyze(analyze_metamodel)
        found.append([errors(spec.analysis, truth).max() for spec in (ours, peer)])
    ours, theirs = np.mean(found, axis=0)
    return {
        "Function": name,
        "analyze_metamodel, 500 runs": ours,
        "SALib's runs": f"{len(peer.samples):,}",
        "sobol.analyze": theirs,
        "Ratio": theirs / ours,
    }


def exact_against_sampled():
    problems = {
        "uniform": cube(4, 0.2, 2),
        "normal": cube(4, 1, 0.3, dists=["norm"] * 4),
        "log-uniform": cube(4, 0.05, 2, dists=["logunif"] * 4),
        "grouped": cube(4, 0.2, 2, groups=["a", "b", "a", "c"]),
    }
    for estimator in ESTIMATORS:
        for name, problem in problems.items():
            X = runs(problem, 200, 1)
            model = estimator(problem=problem).fit(X, np.sin(X[:, 0] * X[:, 1]) + X[:, 2] * X[:, 3])
            exact, sampled = sobol_indices(model), sobol_indices(model, method="saltelli")
            keys = ("S1", "ST", "S2")
            gaps = np.concatenate([np.abs(exact[k] - sampled[k]).ravel() for k in keys])
            widths = np.concatenate([sampled[f"{k}_conf"].ravel() for k in keys])
            yield {
                "Model": estimator.__name__,
                "Problem": name,
                "Largest gap": np.nanmax(gaps),
                "Largest gap / 95% half-width": np.nanmax(gaps / widths),
            }


def curves(X, n_times):
    t = np.linspace(0, 3, n_times)
    return np.sin(X[:, :1] * t + X[:, 1:2]) + X[:, 2:3] * np.exp(-t * X[:, 3:4])


def sampling_speed(n_inputs, n_times):
    problem = cube(n_inputs)

    def function(X):
        return curves(X, n_times + 1)[:, 1:].squeeze()

    def salib():
        spec = ProblemSpec(problem).sample_sobol(8192, seed=1)
        return spec.evaluate(function).analyze_sobol(seed=1)

    ours, peer = measure(lambda: sobol_indices(function, problem)), measure(salib)
    return {
        "Inputs x outputs": f"{n_inputs} x {n_times}",
        "sobol_indices, s": ours.seconds,
        "Peak, MB": ours.peak_mb,
        "SALib, s": peer.seconds,
        "Its peak, MB": peer.peak_mb,
        "Ratio": peer.seconds / ours.seconds,
    }


def exact_speed(estimator, n_runs, n_inputs, n_times):
    problem = cube(n_inputs)
    X = runs(problem, n_runs, 1)
    Y = curves(X, n_times + 1)[:, 1:].squeeze()
    model = estimator().fit(X, Y + np.random.default_rng(0).normal(0, 0.01, Y.shape))
    first = measure(lambda: sobol_indices(model, problem))
    found = measure(lambda: sobol_indices(model, problem))
    return {
        "Model": estimator.__name__,
        "Runs x inputs x times": f"{n_runs:,} x {n_inputs} x {n_times}",
        "With the folds, s": first.seconds,
        "Later, s": found.seconds,
        "Peak, MB": found.peak_mb,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table("Largest error of S1 and ST", map(against_salib, FUNCTIONS))
    print_table("Exact against sampled indices", exact_against_sampled())
    sizes = [
        (AnovaRKHSRegressor, 500, 10, 1),
        (AnovaRKHSRegressor, 2000, 100, 1),
        (SpaceTimeGPRegressor, 128, 25, 250),
        (SpaceTimeGPRegressor, 1000, 25, 250),
    ]
    print_table("Exact indices with intervals", (exact_speed(*size) for size in sizes))
    print_table("Sampling a cheap function", [sampling_speed(4, 1), sampling_speed(10, 5)])
