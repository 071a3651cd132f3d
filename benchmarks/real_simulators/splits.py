"""The public runs, split at random into training and test runs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

NUMBERS = ("genie", "fourchamber", "truss", "flyer", "ato")
CURVES = ("wheat", "powerspec", "reactdiff")
SEEDS = range(3)


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    Y: np.ndarray  # (runs, outputs or times)
    X_test: np.ndarray
    Y_test: np.ndarray  # what errors are measured against
    runs_test: np.ndarray  # single runs, which intervals should hold


def split(folder: Path, name: str, seed: int) -> Split:
    """20 training runs for each input up to 300, or 250 past 20 inputs; at most four fifths."""
    X, Y = (pd.read_csv(folder / f"simulators/{name}_{part}.csv.gz").to_numpy() for part in "XY")
    n_inputs = X.shape[1]
    n_train = min(250 if n_inputs > 20 else min(20 * n_inputs, 300), 4 * len(X) // 5)
    train, test = np.split(np.random.default_rng(seed).permutation(len(X)), [n_train])
    if name == "ato":  # its columns are replicates
        return Split(
            X[train], Y[train, :1], X[test], Y[test].mean(axis=1, keepdims=True), Y[test, :1]
        )
    return Split(X[train], Y[train], X[test], Y[test], Y[test])


def unexplained(name: str, data: Split, predicted: np.ndarray) -> np.ndarray:
    """The squared error over the variance: for each output, or over the whole of a curve."""
    errors, variances = np.mean((data.Y_test - predicted) ** 2, axis=0), data.Y_test.var(axis=0)
    return errors / variances if name in NUMBERS else errors.sum(keepdims=True) / variances.sum()
