"""Shapley effects of a linear model in correlated normal inputs, against the formula."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from sklearn_anova_rkhs import AnovaRKHSRegressor, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import shapley_effects

from .measure import measure, print_table


def correlated_normal(n_inputs: int, n_draws: int, seed: int = 0):
    """A covariance, the model's slopes, and a table of draws."""
    rng = np.random.default_rng(seed)
    covariance = 0.8 ** np.abs(np.subtract.outer(range(n_inputs), range(n_inputs)))
    draws = rng.multivariate_normal(np.zeros(n_inputs), covariance, n_draws)
    return covariance, np.resize([3, 0, -1, 2, 0.5], n_inputs), pd.DataFrame(draws).add_prefix("x")


def linear_effects(covariance, slopes):
    """By the definition, over all the subsets (Owen and Prieur 2017)."""
    n, cross = len(slopes), covariance @ slopes

    def explained(subset):
        return cross[subset] @ np.linalg.solve(covariance[np.ix_(subset, subset)], cross[subset])

    effects = np.zeros(n)
    for a in range(n):
        for size in range(n):
            for rest in combinations(np.delete(range(n), a), size):
                effects[a] += (explained([*rest, a]) - explained(list(rest))) / (
                    n * comb(n - 1, size)
                )
    return effects / (slopes @ cross)


if __name__ == "__main__":
    covariance, slopes, draws = correlated_normal(10, 10_000)
    models = {"The function": lambda X: X.to_numpy() @ slopes}
    for kind in (AnovaRKHSRegressor, SpaceTimeGPRegressor):
        models[kind.__name__] = kind().fit(draws[:200], draws[:200] @ slopes)
    rows = []
    for name, model in models.items():
        run = measure(lambda model=model: shapley_effects(model, draws))
        error = np.abs(run.result["Shapley"] - linear_effects(covariance, slopes)).max()
        rows.append(
            {
                "Model": name,
                "Largest error": error,
                "Largest half-width": run.result["Shapley_conf"].max(),
                "s": run.seconds,
                "MB": run.peak_mb,
            }
        )
    print_table("Ten inputs, 10,000 draws", rows)
