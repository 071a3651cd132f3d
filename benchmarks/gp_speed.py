"""SpaceTimeGPRegressor at the paper's size, at scale, and against scikit-learn's GP."""

import warnings
from functools import partial

import numpy as np
from scipy.stats import qmc

from benchmarks.functions import unit_problem
from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs._utils.typing import Floats
from sklearn_anova_rkhs.sensitivity import orthogonal_array, sobol_indices

from .measure import measure, print_table
from .space_time import data, peers

PROBLEM = unit_problem(25)
PAPER = {"kernel": "gaussian", "time_kernel": "gaussian", "trend": "constant", "noise": "sample"}


def replicated(design: Floats, t: Floats) -> tuple[Floats, Floats]:
    """15 runs at each point, with noise that persists over time and grows with one input."""
    X = np.repeat(design, 15, axis=0)
    noise = data.persistent_noise((len(X), len(t)), 0.9, np.random.default_rng(0))
    return X, data.shifting(X, t) + (0.05 + 0.25 * X[:, [1]]) * noise


def total_indices(X: Floats, Y: Floats, **options: object) -> Floats:
    return sobol_indices(SpaceTimeGPRegressor(problem=PROBLEM, **options).fit(X, Y))["ST"]


def index_error(found: Floats, t: Floats) -> float:
    truth = np.zeros((25, len(t)))
    truth[:6] = data.total_indices(data.shifting, 6, t)
    return float(np.abs(found - truth).max())


def paper_size() -> None:
    t, rows = np.linspace(0, 1, 250), []
    array, latin = orthogonal_array(PROBLEM), qmc.LatinHypercube(25, seed=0).random(128)
    for name, design, options in [
        ("default, first call", array, {}),
        ("default, orthogonal array", array, {}),
        ("default, Latin hypercube", latin, {}),
        ("Chen et al., orthogonal array", array, {"mu": 0, **PAPER}),
    ]:
        run = measure(partial(total_indices, *replicated(design, t), **options))
        error = index_error(run.result, t)
        rows.append({"Model": name, "s": run.seconds, "MB": run.peak_mb, "Largest ST error": error})
    print_table("128 designs x 25 inputs x 15 replicates x 250 times: fit and indices", rows)


def against_scikit_learn() -> None:
    t = np.linspace(0, 1, 10)
    X, Y = replicated(orthogonal_array(PROBLEM), t)

    def cells(points: Floats) -> Floats:
        return np.column_stack([np.repeat(points, len(t), axis=0), np.tile(t, len(points))])

    def peer() -> Floats:
        means = Y.reshape(128, 15, -1).mean(axis=1)
        gp = peers.plain_gp(26, restarts=0).fit(cells(X[::15]), means.ravel())
        return peers.saltelli(lambda new: gp.predict(cells(new)).reshape(len(new), -1), PROBLEM)

    runs = {
        "SpaceTimeGPRegressor": measure(partial(total_indices, X, Y), repeats=3),
        "scikit-learn GP, Saltelli": measure(peer),
    }
    ours = runs["SpaceTimeGPRegressor"].seconds
    print_table(
        "128 designs x 10 times: fit and indices",
        [
            {
                "Model": name,
                "s": run.seconds,
                "Ratio": run.seconds / ours,
                "MB": run.peak_mb,
                "Largest ST error": index_error(run.result, t),
            }
            for name, run in runs.items()
        ],
    )


def at_scale() -> None:
    rng, rows = np.random.default_rng(0), []
    for n_designs, n_times in [(200, 100), (500, 500), (2000, 2000)]:
        X, new, t = rng.random((n_designs, 8)), rng.random((1000, 8)), np.linspace(0, 1, n_times)
        Y = data.logistic(X, t) + 0.02 * data.persistent_noise((n_designs, n_times), 0.9, rng)
        fit = measure(partial(SpaceTimeGPRegressor().fit, X, Y))
        predict = measure(partial(fit.result.predict, new))
        function, _ = fit.result.as_function(), fit.result.validation_
        calls = measure(lambda function=function, new=new: list(map(function, new)), 3)
        rows.append(
            {
                "Designs x times": f"{n_designs} x {n_times}",
                "Fit, s": fit.seconds,
                "MB": fit.peak_mb,
                "1,000 curves, s": predict.seconds,
                "as_function, µs": 1e6 * calls.seconds / len(new),
                "With deviations, s": measure(partial(fit.result.predict, new, True)).seconds,
                "Indices, s": measure(partial(sobol_indices, fit.result)).seconds,
                "Unexplained": peers.unexplained(data.logistic(new, t), predict.result),
            }
        )
    print_table("Eight inputs, at scale", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    paper_size()
    at_scale()
    against_scikit_learn()
