"""Partial variances, and the indices and intervals that follow from them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import stdtrit

from .._utils.typing import Floats

Table: TypeAlias = dict[str, Floats]

WEIGHTS = ("variance", "equal")
_JUST_UNDER_ONE = 1 - 1e-14  # so that round-off cannot lift a sum of indices over 1


@dataclass(frozen=True)
class Variances:
    """Along the first axis: the estimate, then draws whose distance from it is its error.

    The keys of `partial` are "S1", "ST", "S2" (pairs in the order of `numpy.triu_indices`) and
    "index" (a model's own groups). A constant response has a `total` of 0.
    """

    total: Floats  # (1 + draws, *responses)
    partial: Table  # each (1 + draws, rows, *responses)

    def indices(self) -> Table:
        """Each kind of index, and the half-width of its 95% interval under `*_conf`."""
        estimate = self._shares(0)
        squares = {key: np.zeros_like(value) for key, value in estimate.items()}
        n_draws = len(self.total) - 1
        for draw in range(1, n_draws + 1):
            for key, value in self._shares(draw).items():
                squares[key] += (value - estimate[key]) ** 2
        # Distance from the estimate and not spread, since draws of a variance are biased upward.
        reach = stdtrit(n_draws, 0.975)
        widths = {
            f"{key}_conf": np.minimum(reach * np.sqrt(sums / n_draws), 1)
            for key, sums in squares.items()
        }
        return _within_bounds(estimate) | widths

    def pooled(self, weights: str) -> "Variances":
        """The mean over the first axis of the responses, leaving out those that are constant."""
        varies = self.total[0] > 0
        count = np.maximum(varies.sum(axis=0), 1)
        total = (self.total * varies).sum(axis=1) / count
        scale = np.broadcast_to(varies / count, self.total.shape)
        if weights == "equal":
            scale = scale * total[:, None] / np.where(self.total > 0, self.total, np.inf)
        return Variances(
            total,
            {key: np.einsum("drt...,dt...->dr...", v, scale) for key, v in self.partial.items()},
        )

    def _shares(self, draw: int) -> Table:
        total = np.where((self.total[0] > 0) & (self.total[draw] > 0), self.total[draw], np.nan)
        return {key: value[draw] / total for key, value in self.partial.items()}


def _within_bounds(shares: Table) -> Table:
    """Remove the sampling error or round-off that breaks a bound which true indices obey."""
    total = np.clip(shares["ST"], 0, 1)
    first = np.clip(shares["S1"], 0, total)
    first /= np.maximum(first.sum(axis=0) / _JUST_UNDER_ONE, 1)
    bounded = {"S1": first, "ST": total, "index": np.clip(shares["index"], 0, 1)}
    if "S2" in shares:
        a, b = np.triu_indices(len(first), 1)
        spare = total - first
        bounded["S2"] = np.clip(shares["S2"], 0, np.minimum(spare[a], spare[b]))
    return bounded
