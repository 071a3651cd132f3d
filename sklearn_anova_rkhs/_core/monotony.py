"""Drawn curves rise where all the runs do, and fall where they all fall."""

from dataclasses import dataclass

import numpy as np

from .._data.runs import Runs
from .._utils.typing import Floats, Ints

_FEWEST_RUNS = 10
_FEWEST_STEPS = 10  # noise can spare a shorter stretch by chance


@dataclass(frozen=True)
class Monotony:
    grid: Floats
    breaks: Ints  # (2, T): the steps so far in which some run falls; and in which some run rises

    @classmethod
    def of(cls, runs: Runs) -> "Monotony":
        steps, slack = np.diff(runs.values, axis=1), 1e-12 * np.nanmax(np.abs(runs.values))
        unknown = ((~np.isnan(steps)).sum(axis=0) < _FEWEST_RUNS) | (not runs.linked)
        broken = np.array([(steps < -slack).any(axis=0), (steps > slack).any(axis=0)]) | unknown
        for row in broken:
            stretch = np.cumsum(row)
            row |= np.bincount(stretch, ~row)[stretch] < min(_FEWEST_STEPS, len(row))
        return cls(runs.times, np.pad(np.cumsum(broken, axis=1), ((0, 0), (1, 0))))

    def impose(self, draws: Floats, times: Floats) -> Floats:
        """Sort each stretch of the (curves, times, draws) array.

        That brings it no farther from any curve that is monotone there (Chernozhukov et al. 2009).
        """
        order = np.argsort(times)
        first = np.maximum(np.searchsorted(self.grid, times[order][:-1], side="right") - 1, 0)
        last = np.minimum(np.searchsorted(self.grid, times[order][1:]), len(self.grid) - 1)
        for sign, breaks in zip((1, -1), self.breaks, strict=True):
            for stretch in np.split(order, np.flatnonzero(breaks[first] != breaks[last]) + 1):
                if len(stretch) > 1:
                    draws[:, stretch] = sign * np.sort(sign * draws[:, stretch], axis=1)
        return draws
