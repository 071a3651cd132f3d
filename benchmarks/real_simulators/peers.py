"""Each peer as `predict(X, y, X_test)`, and on curves through principal components."""

import contextlib
import io
import time
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor

from benchmarks.measure import memory

from .splits import NUMBERS, split


def kriging(X, y, X_test):
    """The likeliest of pylibkriging's Matérn 5/2 and Gaussian fits, with a nugget or none."""
    import pylibkriging

    models = []
    for kernel, noise in product(("matern5_2", "gauss"), ("none", "nugget")):
        model = pylibkriging.Kriging(kernel, noise)
        with contextlib.suppress(RuntimeError):  # the Gaussian kernel's matrix can be singular
            model.fit(np.ascontiguousarray(y), np.asfortranarray(X), normalize=True)
            models.append(model)
    best = max(models, key=lambda model: model.logLikelihood())
    mean, deviation = best.predict(np.asfortranarray(X_test), True)[:2]
    return mean.ravel(), deviation.ravel()


def extra_trees(X, y, X_test):
    return ExtraTreesRegressor(300, random_state=0).fit(X, y).predict(X_test), np.nan * X_test[:, 0]


def bass(X, y, X_test):
    """Bayesian adaptive splines, with their default chain."""
    import pyBASS

    np.random.seed(0)  # noqa: NPY002 - it draws from the global generator
    with contextlib.redirect_stdout(io.StringIO()):
        draws = pyBASS.bass(X, y, verbose=False).predict(X_test)
    return draws.mean(axis=0), draws.std(axis=0)


PEERS = {"pylibkriging": kriging, "extra trees": extra_trees, "pyBASS": bass}


@memory.cache(ignore=["folder"])
def peer_prediction(folder: Path, peer: str, name: str, seed: int):
    """Means and deviations at the test runs, and the CPU seconds."""
    data, start = split(folder, name, seed), time.process_time()
    pca = None if name in NUMBERS else PCA(min(20, *data.Y.shape), random_state=0).fit(data.Y)
    targets = data.Y if pca is None else pca.transform(data.Y)
    mean, deviation = np.transpose(
        [PEERS[peer](data.X, y, data.X_test) for y in targets.T], (1, 2, 0)
    )
    if pca is not None:
        mean, deviation = pca.inverse_transform(mean), np.sqrt(deviation**2 @ pca.components_**2)
    return mean, deviation, time.process_time() - start
