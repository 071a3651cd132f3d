"""What replicates show of the noise: its size, and whether the design points share it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from .._data.cells import Cells
from .._data.inputs import Inputs
from .._data.runs import Runs
from .._utils.typing import Floats
from .spread import Spread, replicate_variance

_SIGNIFICANCE = 1e-3


@dataclass(frozen=True)
class Replicates:
    """Everything is 0 if no design point has runs that differ."""

    variance: Spread  # between the runs at one point
    shared: float  # the share of that which comes from seeds used at every point
    count: float  # runs at a typical point

    @classmethod
    def of(cls, runs: Runs, cells: Cells, inputs: Inputs) -> "Replicates":
        unit = replace(cells, points=inputs.to_unit(cells.points))
        variance = replicate_variance(unit, inputs.n_levels > 0)
        shared = _shared_share(runs, cells) if variance.level.any() else 0.0
        return cls(variance, shared, float(np.median(cells.counts[cells.seen])))

    @property
    def exist(self) -> bool:
        return bool(self.variance.level.any())

    def in_means(self, U: Floats, cells: Cells) -> Floats:
        """The variance that the cells' means have independently of one another."""
        return self.variance(U, cells.times) * cells.inverse_counts * (1 - self.shared)

    def in_every_mean(self, U: Floats, times: Floats) -> Floats:
        """The error of the shared seeds, which no number of points averages away."""
        # Those few seeds are also all that measures it.
        student = (stdtrit(max(self.count - 1, 1), 0.975) / ndtri(0.975)) ** 2
        return self.variance(U, times) * (self.shared * student / self.count)


def _shared_share(runs: Runs, cells: Cells) -> float:
    """With shared seeds, the sorted runs depart from their mean alike at every point.

    Sorting makes this free of the order of the rows. Shuffled runs show what chance would give.
    """
    sizes = np.unique(runs.design, return_counts=True)[1]
    size = np.bincount(sizes, sizes > 1).argmax()
    columns = np.flatnonzero(cells.variance.any(axis=0))
    columns = columns[:: -(-len(columns) // 32)]
    blocks = runs.values[np.repeat(sizes == size, sizes)][:, columns].reshape(
        -1, max(size, 1), len(columns)
    )
    blocks = np.sort(blocks[~np.isnan(blocks).any(axis=(1, 2))], axis=1)
    if len(blocks) < 5:
        return 0.0
    blocks -= blocks.mean(axis=1, keepdims=True)
    if size > 2:  # the noise may change in size from point to point
        blocks /= np.maximum(blocks.std(axis=1, keepdims=True), 1e-300)
    mixed = np.random.default_rng(0).permuted(
        np.tile(blocks.reshape(-1, len(columns)), (4, 1)), axis=0
    )
    mixed = np.sort(mixed.reshape(-1, *blocks.shape[1:]), axis=1)
    mixed -= mixed.mean(axis=1, keepdims=True)
    if size > 2:
        mixed /= np.maximum(mixed.std(axis=1, keepdims=True), 1e-300)
    seen, chance = (
        np.sum(b.var(axis=0) / np.maximum(np.mean(b**2, axis=(0, 1)), 1e-300))
        for b in (blocks, mixed)
    )
    dof = (len(blocks) - 1) / 2
    return (
        float(1 - seen / chance)
        if seen < chance * min(0.5, chdtri(dof, 1 - _SIGNIFICANCE) / dof)
        else 0.0
    )
