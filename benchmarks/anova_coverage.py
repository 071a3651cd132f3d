"""How often AnovaRKHSRegressor's 95% intervals hold the truth, on noisy functions."""

from dataclasses import replace

import numpy as np

from benchmarks.functions import CASES, Case
from benchmarks.measure import print_table
from benchmarks.metamodels.scoring import true_indices
from sklearn_anova_rkhs import AnovaRKHSRegressor
from sklearn_anova_rkhs.sensitivity import sobol_indices

N_SEEDS = 10
NOISE_ADDED_TO = ("borehole", "g-function", "limiting factor", "pure interactions", "piston")


def coverage(case: Case, n_rows: int) -> dict[str, object]:
    X_test, y_test = (array[:500] for array in case.test_data())
    truth = true_indices(case.name)
    means, indices = [], []
    for seed in range(N_SEEDS):
        model = AnovaRKHSRegressor(problem=case.problem).fit(*case.training_data(n_rows, seed))
        mean, deviation = model.predict(X_test, return_std=True)
        means.append(np.abs(mean - y_test) <= 1.96 * deviation)
        result = sobol_indices(model)
        errors = np.abs([result["S1"], result["ST"]] - truth)
        # An inert input is always covered, which would flatter the figure.
        indices.append((errors <= [result["S1_conf"], result["ST_conf"]])[:, truth[1] > 1e-3])
    return {
        "function": case.name,
        "noise": case.noise,
        "rows": n_rows,
        "mean response": float(np.mean(means)),
        "indices": float(np.mean(indices)),
    }


def main() -> None:
    cases = [case for case in CASES if case.noise]
    cases += [replace(case, noise=0.15) for case in CASES if case.name in NOISE_ADDED_TO]
    rows = [coverage(case, n_rows) for case in cases for n_rows in (120, 400)]
    overall = {key: float(np.mean([row[key] for row in rows])) for key in list(rows[0])[3:]}
    rows.append({"function": "all", "noise": "", "rows": "", **overall})
    print_table("Coverage of 95% intervals", rows)


if __name__ == "__main__":
    main()
