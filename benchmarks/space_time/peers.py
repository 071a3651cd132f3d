"""What users would run without this package, and the scores that compare them."""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from SALib.analyze import sobol as analyze
from SALib.sample import sobol as sample
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from sklearn_anova_rkhs._utils.typing import Floats, Problem

Z_95 = 1.959964


def data_folder() -> Path:
    """The folder of the public data sets, from the command line. Also silences warnings."""
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    return parser.parse_args().data


def plain_gp(n_inputs: int, restarts: int) -> GaussianProcessRegressor:
    """Matérn 5/2 with one length scale for each input, and white noise."""
    kernel = ConstantKernel() * Matern(np.ones(n_inputs), nu=2.5) + WhiteKernel(0.01)
    return GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=restarts, random_state=0
    )


def component_gps(n_inputs: int) -> Any:
    """Five principal components with one GP each, restarted once."""
    gps = MultiOutputRegressor(plain_gp(n_inputs, restarts=1))
    pca = PCA(5, random_state=0)
    return make_pipeline(
        MinMaxScaler(), TransformedTargetRegressor(gps, transformer=pca, check_inverse=False)
    )


def saltelli(predict: Callable[[Floats], Floats], problem: Problem) -> Floats:
    """(inputs, columns) total indices from N = 10,000, with no pairs and almost no bootstrap."""
    X = sample.sample(dict(problem), 10_000, calc_second_order=False, seed=1)
    Y = np.vstack([predict(block) for block in np.array_split(X, len(X) // 1000)])
    return np.transpose(
        [
            analyze.analyze(dict(problem), y, calc_second_order=False, num_resamples=2)["ST"]
            for y in Y.T
        ]
    )


def hetgp_interval(X: Floats, y: Floats, X_new: Floats, kernel: str) -> Floats:
    """(rows, 2) ends of hetGPy's 95% interval for a new run."""
    from hetgpy import hetGP

    scaler, model = MinMaxScaler().fit(X), hetGP()
    model.mle(scaler.transform(X), y, covtype=kernel)
    found = model.predict(scaler.transform(X_new))
    return normal_interval(found["mean"], np.sqrt(found["sd2"] + found["nugs"]))


def normal_interval(mean: Floats, deviation: Floats) -> Floats:
    return np.stack([mean - Z_95 * deviation, mean + Z_95 * deviation], axis=-1)


def unexplained(Y: Floats, predicted: Floats) -> float:
    """The squared error, as a share of the variance about each time's mean."""
    return float(np.mean((Y - predicted) ** 2) / Y.var(axis=0).mean())


def coverage(Y: Floats, interval: Floats) -> float:
    return float(np.mean((interval[..., 0] <= Y) & (interval[..., 1] >= Y)))


def interval_score(Y: Floats, interval: Floats) -> float:
    """The width of a 95% interval plus 40 times each miss (Gneiting and Raftery 2007)."""
    low, high = interval[..., 0], interval[..., 1]
    return float(np.mean(high - low + 40 * (np.maximum(low - Y, 0) + np.maximum(Y - high, 0))))
