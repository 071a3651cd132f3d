"""The sampling method: the design and estimators of Saltelli et al. (2010), as SALib has them.

SALib holds the whole sample and takes one response at a time. Here its rows are made from
the base points a block at a time, and every response is summed at once.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from scipy.stats import qmc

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
    rng: np.random.Generator,
) -> Variances:
    """Variances from at least `n_samples` base points, with errors from batches of them."""
    n_inputs = sum(map(len, units))
    swaps = np.array([np.isin(np.arange(n_inputs), unit) for unit in units])
    # Rows are A, B, A with one unit from B, and for pairs B with one unit from A.
    ends = np.repeat([[False], [True]], n_inputs, axis=1)
    from_b = np.vstack([ends, swaps, ~swaps] if second_order else [ends, swaps])
    rows = min(_BLOCK_ROWS, _BLOCK_VALUES // max(n_inputs, int(np.prod(shape))))
    batch = -(-n_samples // _BATCHES)
    levels = _base_levels(_BATCHES * batch, n_inputs, rng).reshape(_BATCHES, batch, 2, n_inputs)
    step = max(1, rows // len(from_b))

    means: Table = {}
    for number, start in product(range(_BATCHES), range(0, batch, step)):
        block = levels[number, start : start + step]
        base = quantiles(block.reshape(-1, n_inputs))
        X = np.where(from_b[:, None], base[1::2], base[::2]).reshape(-1, n_inputs)
        Y = evaluate(X).reshape(len(X), -1)
        if not means:
            centre, extremes = Y.mean(axis=0), Y[[0, 0]]
        extremes = np.array([np.fmin(extremes[0], Y.min(0)), np.fmax(extremes[1], Y.max(0))])
        centred = (Y - centre).reshape(len(from_b), len(block), -1)
        for key, value in _sums(centred, len(units), second_order).items():
            if key not in means:
                means[key] = np.zeros((1 + _BATCHES, *value.shape))
            means[key][1 + number] += value / batch

    varies = ~is_constant(extremes)
    for key, values in means.items():
        values *= varies
        values[0] = values[1:].mean(axis=0)
        # Shrunk so that their distance from the mean is its standard error.
        values[1:] = values[0] + (values[1:] - values[0]) / np.sqrt(_BATCHES - 1)
        means[key] = values.reshape(*values.shape[:-1], *shape)
    total = means.pop("square") - means.pop("mean") ** 2
    return Variances(total, means | {"index": means["S1"][:, :0]})


def _base_levels(n_points: int, n_inputs: int, rng: np.random.Generator) -> Floats:
    sampler = qmc.Sobol(2 * n_inputs, seed=rng)
    levels = sampler.random_base2((n_points - 1).bit_length())[:n_points]
    levels += 2.0**-31  # the middle of a cell, and so never 0
    # Consecutive runs of the sequence share some of their error, which their spread would miss.
    # Random batches give the error of independent points, as SALib's bootstrap does.
    return levels[rng.permutation(n_points)]


def _sums(Y: Floats, n_units: int, second_order: bool) -> Table:
    A, B, AB, BA = Y[0], Y[1], Y[2 : 2 + n_units], Y[2 + n_units :]
    change = AB - A
    first = np.einsum("nk,unk->uk", B, change)
    sums = {
        "mean": Y[:2].sum(axis=(0, 1)) / 2,
        "square": np.einsum("snk,snk->k", Y[:2], Y[:2]) / 2,
        "S1": first,
        "ST": np.einsum("unk,unk->uk", change, change) / 2,
    }
    if second_order:
        a, b = np.triu_indices(n_units, 1)
        closed = BA.transpose(2, 0, 1).copy() @ AB.transpose(2, 1, 0).copy()
        sums["S2"] = closed[:, a, b].T - np.einsum("nk,nk->k", A, B) - first[a] - first[b]
    return sums
