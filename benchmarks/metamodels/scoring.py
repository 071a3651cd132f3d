"""Test error and index error of one method on one function."""

import time

import numpy as np

from benchmarks.functions import CASES, Case, sampled_indices, true_indices
from benchmarks.measure import memory
from benchmarks.metamodels.methods import METHODS, Fitted

MSE_FLOOR, INDEX_FLOOR = 1e-8, 1e-4
_BY_NAME = {case.name: case for case in CASES}


def index_error(fitted: Fitted, case: Case) -> float:
    """The largest error of a first-order or total index."""
    if fitted.indices is not None:
        return np.abs(fitted.indices() - true_indices(case.function, case.n_inputs, 2**19)).max()
    # The function goes through the same sample, so that the sampling error cancels.
    model, truth = (
        sampled_indices(f, case.n_inputs, 2048) for f in (fitted.predict, case.function)
    )
    return np.abs(model.clip(0, 1) - truth.clip(0, 1)).max()


def score(method: str, name: str, n_rows: int, seed: int) -> dict[str, float] | None:
    """MSE as a share of the variance, index error and CPU seconds; None if the method refuses."""
    case = _BY_NAME[name]
    X, y = case.training_data(n_rows, seed)
    start = time.process_time()
    fitted = METHODS[method](X, y, case)
    seconds = time.process_time() - start
    if fitted is None:
        return None
    X_test, y_test = case.test_data()
    mse = np.mean((fitted.predict(X_test) - y_test) ** 2) / y_test.var()
    return {"mse": mse, "index error": index_error(fitted, case), "seconds": seconds}


cached_score = memory.cache(score)
