"""A category of 8 levels, an integer and three continuous inputs, against one-hot kriging."""

import numpy as np
import pandas as pd
from scipy import stats

from sklearn_anova_rkhs import AnovaRKHSRegressor, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .functions import Case
from .measure import print_table
from .metamodels.methods import gaussian_process

SHIFTS = dict(zip("ABCDEFGH", [0.3, -1, 2, 0.1, 1.2, -0.6, 0.8, -1.5], strict=True))
LAW = {"site": list(SHIFTS), "visits": range(1, 6), **dict.fromkeys("abc", stats.uniform())}


def mixed_runs(n_runs: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    columns = {"site": rng.choice(list(SHIFTS), n_runs), "visits": rng.integers(1, 6, n_runs)}
    return pd.DataFrame(columns | {name: rng.random(n_runs) for name in "abc"})


def mixed_function(X: pd.DataFrame) -> pd.Series:
    shift = X["site"].map(SHIFTS).astype(float)
    return shift * (0.5 + X["a"]) + 0.6 * X["visits"] * X["b"] + np.sin(2 * np.pi * X["c"])


def mixed_indices() -> np.ndarray:
    """S1 and ST, from the means and variances of the factors of the two products."""
    shifts = list(SHIFTS.values())
    means, variances = (
        np.array([np.mean(shifts), 1.8, 1, 0.5]),
        np.array([np.var(shifts), 0.72, 1 / 12, 1 / 12]),
    )
    partner = [2, 3, 0, 1]
    first, joint = (
        np.append(variances * means[partner] ** 2, 0.5),
        np.append(variances * variances[partner], 0),
    )
    return np.array([first, first + joint]) / (first.sum() + joint.sum() / 2)


def one_hot_error(X: pd.DataFrame, new: pd.DataFrame) -> float:
    """The unexplained variance of scikit-learn's GP."""
    both = pd.get_dummies(pd.concat([X, new]).eval("visits = visits / 5")).to_numpy(float)
    case = Case("one-hot", "", np.sum, both.shape[1])
    predicted = gaussian_process(both[: len(X)], mixed_function(X), case).predict(both[len(X) :])
    return float(np.mean((predicted - mixed_function(new)) ** 2) / mixed_function(new).var())


if __name__ == "__main__":
    new, rows = mixed_runs(2000, 99), []
    for estimator in (AnovaRKHSRegressor, SpaceTimeGPRegressor):
        found = []
        for seed in range(3):
            X = mixed_runs(200, seed)
            model = estimator().fit(X, mixed_function(X))
            result = sobol_indices(model, LAW)
            error = np.abs([result["S1"], result["ST"]] - mixed_indices()).max()
            found.append([1 - model.score(new, mixed_function(new)), one_hot_error(X, new), error])
        names = ["Unexplained", "One-hot GP", "Largest index error"]
        rows.append(
            {
                "Estimator": estimator.__name__,
                **dict(zip(names, np.mean(found, axis=0), strict=True)),
            }
        )
    print_table("200 runs, three designs", rows)
