"""The sampling method: the design and estimators of Saltelli et al. (2010), as SALib has them.

SALib holds the whole sample and takes one response at a time. Here its rows are made from
the base points a block at a time, and every response is summed at once.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from .._data.laws import sobol_levels
from .._utils.arrays import is_constant
from .._utils.typing import Floats
from ._integrals import Unit
from ._variances import Table, Variances

_BATCHES = 16
_BLOCK_ROWS = 20_000
_BLOCK_VALUES = 4_000_000


def saltelli_variances(
    evaluate: Callable[[Floats], Floats],
    quantiles: Callable[[Floats], Floats],
    shape: tuple[int, ...],
    units: Sequence[Unit],
    second_order: bool,
    n_samples: int,
    seed: int,
) -> Variances:
    """Variances from at least `n_samples` base points, with errors from batches of them."""
    n_inputs = sum(map(len, units))
    swaps = np.array([np.isin(np.arange(n_inputs), unit) for unit in units])
    # Rows are A, B, A with one unit from B, and for pairs B with one unit from A.
    ends = np.repeat([[False], [True]], n_inputs, axis=1)
    from_b = np.vstack([ends, swaps, ~swaps] if second_order else [ends, swaps])
    rows = min(_BLOCK_ROWS, _BLOCK_VALUES // max(n_inputs, int(np.prod(shape))))
    batch = -(-n_samples // _BATCHES)
    levels = _base_levels(_BATCHES * batch, n_inputs, seed).reshape(_BATCHES, batch, 2, n_inputs)
    step = max(1, rows // len(from_b))

    means: Table = {}
    for number, start in product(range(_BATCHES), range(0, batch, step)):
        block = levels[number, start : start + step]
        base = quantiles(block.reshape(-1, n_inputs))
        X = np.where(from_b[:, None], base[1::2], base[::2]).reshape(-1, n_inputs)
        Y = evaluate(X).reshape(len(X), -1)
        if not means:
            centre, extremes = Y.mean(axis=0), Y[[0, 0]]
            size = np.where(is_constant(Y), np.abs(centre) + (centre == 0), np.ptp(Y, axis=0))
        extremes = np.array([np.fmin(extremes[0], Y.min(0)), np.fmax(extremes[1], Y.max(0))])
        centred = ((Y - centre) / size).reshape(len(from_b), len(block), -1)
        for key, value in _sums(centred, len(units), second_order).items():
            if key not in means:
                means[key] = np.zeros((1 + _BATCHES, *value.shape))
            means[key][1 + number] += value / batch

    means = {key: batch_errors(values[1:]) for key, values in means.items()}
    m1, m2, m3, m4 = (means.pop(key) for key in ("mean", "square", "cube", "fourth"))
    means["total"] = (m2 - m1**2)[:, None]
    fourth = (m4 - 4 * m3 * m1 + 6 * m2 * m1**2 - 3 * m1**4)[0]
    carrying = (
        2 * _BATCHES * batch * means["total"][0, 0] ** 2 / np.where(fourth > 0, fourth, np.inf)
    )
    # Past these sizes the squares would not be floats, and shares do not depend on the unit.
    unit = np.clip(size, 1e-100, 1e100) ** 2 * ~is_constant(extremes)
    found = {
        key: (values * unit).reshape(*values.shape[:2], *shape) for key, values in means.items()
    }
    return Variances(found | {"index": found["S1"][:, :0]}, np.maximum(carrying, 1).reshape(shape))


def batch_errors(batches: Floats) -> Floats:
    """The mean of the batches, then each of them moved in to the distance of its standard error."""
    mean = batches.mean(axis=0, keepdims=True)
    return np.concatenate([mean, mean + (batches - mean) / np.sqrt(len(batches) - 1)])


def _base_levels(n_points: int, n_inputs: int, seed: int) -> Floats:
    rng = np.random.default_rng(seed)
    # Consecutive runs of the sequence share some of their error, which their spread would miss.
    # Random batches give the error of independent points, as SALib's bootstrap does.
    return rng.permutation(sobol_levels(n_points, 2 * n_inputs, rng))


def _sums(Y: Floats, n_units: int, second_order: bool) -> Table:
    A, B, AB, BA = Y[0], Y[1], Y[2 : 2 + n_units], Y[2 + n_units :]
    change = AB - A
    first = np.einsum("nk,unk->uk", B, change)
    sums = {
        "mean": Y[:2].sum(axis=(0, 1)) / 2,
        "square": np.einsum("snk,snk->k", Y[:2], Y[:2]) / 2,
        "cube": np.sum(Y[:2] ** 3, axis=(0, 1)) / 2,
        "fourth": np.sum(Y[:2] ** 4, axis=(0, 1)) / 2,
        "S1": first,
        "ST": np.einsum("unk,unk->uk", change, change) / 2,
    }
    if second_order:
        a, b = np.triu_indices(n_units, 1)
        closed = BA.transpose(2, 0, 1).copy() @ AB.transpose(2, 1, 0).copy()
        sums["S2"] = closed[:, a, b].T - np.einsum("nk,nk->k", A, B) - first[a] - first[b]
    return sums
