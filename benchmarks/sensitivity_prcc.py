"""PRCC against pingouin and the spartan package's published estimates.

python -m benchmarks.sensitivity_prcc [FOLDER]    # FOLDER holds spartan/
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pingouin

from sklearn_anova_rkhs.sensitivity import prcc

from .measure import measure, print_table


def accuracy(folder):
    table = pd.read_csv(folder / "lhc_summary_hour12.csv")
    published = pd.read_csv(folder / "prcc_hour12.csv").filter(like="Estimate").to_numpy()
    X, Y = table.iloc[:, :6], table.iloc[:, 6:]
    result = prcc(X, Y)
    p_values = np.array([[pingouin_p(table, X.columns, x, y) for y in Y] for x in X])
    return {
        "Largest gap to spartan's estimates": np.abs(result["PRCC"] - published).max(),
        "Largest relative gap to pingouin's p": np.abs(result["p_value"] / p_values - 1).max(),
    }


def pingouin_p(table, inputs, x, y):
    return pingouin.partial_corr(table, x, y, list(inputs.drop(x)), method="spearman").iloc[0, -1]


def pingouin_matrices(X, Y):
    """The quickest use of pingouin: rank once, then one matrix a time, without p-values."""
    ranks = X.rank()
    return np.transpose([pingouin.pcorr(ranks.assign(y=y))["y"][:-1] for _, y in Y.rank().items()])


def speed(n_runs, n_inputs, n_times):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((n_runs, n_inputs))).add_prefix("x")
    Y = pd.DataFrame(np.exp(X.to_numpy() @ rng.normal(size=(n_inputs, n_times))))
    Y += rng.normal(size=Y.shape)
    ours, peer = measure(lambda: prcc(X, Y), repeats=3), measure(lambda: pingouin_matrices(X, Y))
    table = X.assign(y=Y[0])
    one_test = measure(lambda: pingouin_p(table, X.columns, "x0", "y"), repeats=3)
    return {
        "Runs x inputs x times": f"{n_runs:,} x {n_inputs} x {n_times}",
        "prcc, s": ours.seconds,
        "Peak, MB": ours.peak_mb,
        "pingouin pcorr, s": peer.seconds,
        "Its peak, MB": peer.peak_mb,
        "Ratio": peer.seconds / ours.seconds,
        "partial_corr, s (one call, scaled up)": one_test.seconds * n_inputs * n_times,
        "Largest gap": np.abs(ours.result["PRCC"] - peer.result).max(),
    }


if __name__ == "__main__":
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    print_table("PRCC on the spartan data", [accuracy(data / "spartan")])
    sizes = [(500, 6, 20), (10_000, 25, 250), (100_000, 25, 100)]
    print_table("PRCC speed", (speed(*size) for size in sizes))
