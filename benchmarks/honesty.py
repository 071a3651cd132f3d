"""Whether 95% intervals hold the truth, and are no wider than they need be.

No constant of the method was set on the families marked held out.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from SALib.sample import morris
from scipy import stats

import sklearn_anova_rkhs
from benchmarks.functions import unit_problem
from sklearn_anova_rkhs.sensitivity import orthogonal_array, sobol_indices

from . import functions as f
from .measure import print_table
from .space_time import data

N_DESIGNS = 20
TIMES = np.linspace(0.1, 0.9, 20)


@dataclass(frozen=True)
class Family:
    name: str
    function: Callable
    n_inputs: int
    n_runs: int
    noise: float = 0.0
    design: str = "random"
    held_out: bool = False
    analytic: Callable | None = None  # S1 and ST, where sampling them is too coarse

    def runs(self, seed):
        rng, problem = np.random.default_rng(seed), unit_problem(self.n_inputs)
        if self.design == "Morris":
            X = morris.sample(problem, self.n_runs // (self.n_inputs + 1), seed=seed + 1)
        elif self.design == "orthogonal array":
            X = orthogonal_array(problem, self.n_runs, random_state=seed)
        elif self.design == "one at a time":
            moved = np.arange(self.n_runs)[:, None] % self.n_inputs == np.arange(self.n_inputs)
            X = np.where(moved, rng.random(moved.shape), rng.random(self.n_inputs))
        elif seed % 2:
            X = rng.random((self.n_runs, self.n_inputs))
        else:
            X = stats.qmc.LatinHypercube(self.n_inputs, seed=seed).random(self.n_runs)
        X = X.repeat(4 if self.design == "replicates" else 1, axis=0)
        y = self.function(X)
        return X, y + self.noise * y.std(axis=0).mean() * rng.normal(size=y.shape)


def many(X):
    return (
        np.sin(2 * X) @ 0.75 ** np.arange(X.shape[1])
        + X[:, 0] * X[:, 1]
        + X[:, 2] * X[:, 3] ** 2 / 2
    )


def decades(X):
    return 10 ** (X[:, :3] @ [4, 2.5, 1.5])


def decades_indices():
    rates = np.log(10) * np.array([4, 2.5, 1.5])
    means, squares = np.expm1(rates) / rates, np.expm1(2 * rates) / (2 * rates)
    return f.product_indices(np.append(squares / means**2 - 1, 0))


def ridge(X):
    return np.tanh(3 * (X[:, :5] @ [1, 0.8, 0.6, 0.4, 0.2] - 1.5))


def saturating(X):
    return X[:, 0] / (0.1 + X[:, 0]) + 0.6 * X[:, 1] + 0.3 * X[:, 2]


def beam(X):
    """A cantilever's deflection."""
    load, length, stiffness, width, depth = (1 + X[:, :5] * [2, 0.5, 0.4, 0.5, 0.8]).T
    return load * length**3 / (stiffness * width * depth**3)


def dose_response(X):
    dose, potency = 10 ** (3 * X[:, 0] - 1.5), 10 ** (X[:, 1] - 0.5)
    return X[:, 3] / 3 + (1 + X[:, 4] / 2) / (1 + (potency / dose) ** (1 + 2 * X[:, 2]))


def queue(X):
    """The wait in a queue with one server."""
    load = (0.3 + 0.4 * X[:, 0]) / (0.8 + 0.6 * X[:, 1])
    return load / (1 - load) * (0.5 + X[:, 2] ** 2)


def resonance(X):
    """The amplitude of a forced oscillator."""
    frequency, damping = 0.3 + 0.7 * X[:, 0], 0.05 + 0.4 * X[:, 1]
    return (1 + X[:, 2]) / np.hypot(1 - frequency**2, 2 * damping * frequency)


def payoff(X):
    return np.maximum(X[:, 0] + X[:, 1] - 1, 0) + np.abs(X[:, 2] - 0.4) * X[:, 3]


def sparse(X):
    return np.exp(X[:, 3] * X[:, 17]) + np.cos(4 * X[:, 29]) + X[:, 8] / 2


def inside(X):
    """Whether a point lies in an ellipsoid."""
    return 1.0 * ((X[:, :3] - [0.3, 0.5, 0.6]) ** 2 @ [1, 0.6, 0.3] < 0.12)


def corner_peak(X):
    return (1 + X[:, :4] @ [1.5, 1, 0.6, 0.3]) ** -5.0


def ripple(X):
    """A trend under a wave that is too fast for the design."""
    return X[:, 0] + 0.6 * X[:, 1] ** 2 + 0.12 * np.sin(50 * X[:, 2] + 20 * X[:, 0])


def none_inert(X):
    return np.tanh(2 * X - 1) @ (1 / np.arange(1, X.shape[1] + 1)) + X[:, 0] * X[:, 2]


def fails(X):
    """Whether a load exceeds a strength."""
    return 1.0 * ((1 + X[:, 0]) * (1 + X[:, 1] ** 2) > (1.6 + X[:, 2]) * (0.9 + 0.3 * X[:, 3]))


def projectile(X):
    """The range of a throw from a height."""
    speed, angle, height = 5 + 25 * X[:, 0], 0.1 + 1.3 * X[:, 1], 20 * X[:, 2]
    rise = speed * np.sin(angle)
    return speed * np.cos(angle) * (rise + np.sqrt(rise**2 + 19.6 * height)) / 9.8


def compound(X):
    """A sum that grows at a net rate for some years."""
    return (1 + X[:, 0]) * (1 + 0.15 * X[:, 1] - 0.05 * X[:, 2]) ** (5 + 25 * X[:, 3])


def critical_path(X):
    return np.maximum(2 * X[:, 0] + X[:, 1], 1.5 * X[:, 2] + X[:, 3] + 0.3) + X[:, 4] ** 2


def curves_of(function):
    return partial(function, t=TIMES)


FAMILIES = [
    Family("Ishigami", f.ishigami, 3, 100),
    Family("borehole", f.borehole, 8, 80),
    Family("ridge", ridge, 6, 80),
    Family("robot arm", f.robot_arm, 8, 160),
    Family("g-function", f.g_function, 10, 100),
    Family("limiting factor", f.limiting_factor, 5, 100),
    Family("threshold", f.threshold, 5, 100),
    Family("yes or no", inside, 4, 200),
    Family("stairs", f.stairs, 4, 100),
    Family("ratio", f.ratio, 3, 50),
    Family("ratio", f.ratio, 3, 200),
    Family("queue", queue, 3, 80),
    Family("eight decades", decades, 4, 100, analytic=decades_indices),
    Family("corner peak", corner_peak, 4, 80),
    Family("ripple", ripple, 3, 80),
    Family("Friedman", f.friedman, 10, 120, 0.2),
    Family("borehole", f.borehole, 8, 100, 0.3),
    Family("Ishigami", f.ishigami, 3, 120, 0.1),
    Family("many inputs", many, 25, 60),
    Family("no inert input", none_inert, 20, 70),
    Family("saturating", saturating, 3, 80, design="Morris"),
    Family("Ishigami", f.ishigami, 3, 48, design="one at a time"),
    Family("oscillator curves", curves_of(data.oscillator), 4, 60),
    Family("drug curves", curves_of(data.drug), 4, 60, 0.2),
    Family("beam", beam, 5, 60, held_out=True),
    Family("dose response", dose_response, 5, 100, held_out=True),
    Family("dose response", dose_response, 5, 40, 0.3, "replicates", held_out=True),
    Family("resonance", resonance, 3, 90, held_out=True),
    Family("payoff", payoff, 4, 120, held_out=True),
    Family("payoff", payoff, 6, 200, 0.5, held_out=True),
    Family("load and strength", fails, 4, 150, held_out=True),
    Family("projectile", projectile, 3, 30, held_out=True),
    Family("compound growth", compound, 4, 60, held_out=True),
    Family("critical path", critical_path, 12, 100, 0.1, held_out=True),
    Family("sparse", sparse, 40, 80, 0.05, held_out=True),
    Family("piston", f.piston, 7, 64, design="orthogonal array", held_out=True),
    Family("shifting curves", curves_of(data.shifting), 6, 80, 0.1, held_out=True),
    Family("kinked curves", curves_of(data.kinked), 4, 80, held_out=True),
]


def scores(kind, family):
    new = np.random.default_rng(99).random((500, family.n_inputs))
    truth, problem = family.function(new), unit_problem(family.n_inputs)
    # The skewed families have few inputs, and need the larger sample.
    n_samples = 2**16 if truth.ndim > 1 else 2**22 if family.n_inputs < 5 else 2**18
    sampled = partial(f.true_indices, family.function, family.n_inputs, n_samples)
    indices = (family.analytic or sampled)()
    # An inert input is always held, which would flatter the figure.
    matters, held, errors, widths = indices[1] > 0.01, [], [], []
    for seed in range(N_DESIGNS):
        model = kind(problem=problem).fit(*family.runs(seed))
        mean, deviation = model.predict(new, return_std=True)
        held.append(np.mean(np.abs(mean - truth) <= 1.96 * deviation))
        result = sobol_indices(model, second_order=False)
        errors.append(np.abs([result["S1"], result["ST"]] - indices)[:, matters])
        widths.append(np.array([result["S1_conf"], result["ST_conf"]])[:, matters])
    # The true indices are themselves sampled, to about 1e-4.
    covered = np.mean(np.less_equal(errors, np.add(widths, 1e-4)))
    return np.mean(held), covered, np.median(errors), np.median(widths)


def families(kind):
    rows = []
    for family in FAMILIES:
        mean, indices, error, width = scores(kind, family)
        size = f"{family.n_runs} x {family.n_inputs}" + f", noise {family.noise:g}" * bool(
            family.noise
        )
        rows.append(
            {
                "Family": f"{family.name}, {size}"
                + f", {family.design}" * (family.design != "random"),
                "Held out": "yes" * family.held_out,
                "Mean held": f"{mean:.2f}",
                "Indices held": f"{indices:.2f}",
                "Index error": f"{error:.4f}",
                "Half-width": f"{width:.4f}",
                "Sharp": "yes" if width <= 5 * error + 0.002 else "no",
            }
        )
    print_table(f"{kind.__name__}, over {N_DESIGNS} designs", rows)


def pure_noise(kinds):
    rows = {}
    for shape, kind in product([(30, 10), (30, 25), (50, 25), (100, 55)], kinds):
        generators = map(np.random.default_rng, range(N_DESIGNS))
        r2 = np.array(
            [kind().fit(rng.random(shape), rng.normal(size=shape[0])).cv_r2_ for rng in generators]
        )
        row = rows.setdefault(shape, {"Runs x inputs": "{} x {}".format(*shape)})
        row[kind.__name__] = f"{np.sum(r2 < 0.5)} of {N_DESIGNS}; {np.median(r2):.2f}"
    print_table("Pure noise: draws with the warning; median R^2", rows.values())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = sys.argv[1:] or ["AnovaRKHSRegressor", "SpaceTimeGPRegressor", "MetamodelCV"]
    chosen = [getattr(sklearn_anova_rkhs, name) for name in names]
    for estimator in chosen:
        families(estimator)
    pure_noise(chosen)
