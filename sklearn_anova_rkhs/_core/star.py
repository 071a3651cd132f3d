"""Doubt about pairs of inputs that no run moves together, as in a one-at-a-time design.

Such runs lie on a star through a base point, where every interaction is 0. Each pair's is taken
as the product of their distances from the base, with an unknown coefficient.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import mode

from .._data.cells import Cells, time_average
from .._data.inputs import Inputs
from .._data.laws import InputLaw
from .._utils.typing import Floats

_MOST_POINTS = 5000


@dataclass(frozen=True)
class Star:
    """Variances are in multiples of the runs' own."""

    inputs: Inputs
    base: Floats  # (inputs,) on the unit scale
    sizes: Floats  # (inputs, inputs) the variance of each pair's coefficient; symmetric

    def variance(self, X: Floats) -> Floats:
        squares = _distances(self.inputs, self.base, X) ** 2
        return np.sum(squares @ self.sizes * squares, axis=1) / 2

    def covariance(self, X: Floats) -> Floats:
        distances, covariance = _distances(self.inputs, self.base, X), np.zeros((len(X), len(X)))
        for own, sizes in zip(distances.T, self.sizes, strict=True):
            products = distances * own[:, None]
            covariance += products * sizes @ products.T / 2
        return covariance

    def variance_errors(self, laws: Sequence[InputLaw]) -> Floats:
        """(inputs,) root mean square of the variance that each one's unseen interactions have."""
        squares = np.zeros(len(laws))
        for a, law in enumerate(laws):
            X = np.tile(self.inputs.low, (len(law.nodes), 1))
            X[:, a] = law.nodes
            squares[a] = law.weights @ _distances(self.inputs, self.base, X)[:, a] ** 2
        return 3**0.5 * squares * (self.sizes @ squares)


def is_one_at_a_time(X: Floats) -> bool:
    """Whether no run moves two inputs from the base."""
    if (X[:64] != X[0]).sum(axis=1).max() > 2:  # which spares most designs the sorting
        return False
    return (mode(X[:_MOST_POINTS]).mode != X).sum(axis=1).max() <= 1


def find_star(inputs: Inputs, cells: Cells) -> Star | None:
    """None if the runs move every pair. Otherwise all interactions may double the variance."""
    rows = slice(None, None, -(-len(cells.points) // _MOST_POINTS))
    base = mode(inputs.to_unit(cells.points[rows])).mode
    distances = _distances(inputs, base, cells.points[rows])
    moved = (np.abs(distances) > 1e-6).astype(float)
    counts = moved.sum(axis=0)
    apart = (moved.T @ moved == 0) & np.outer(counts > 0, counts > 0)
    if not apart.any():
        return None
    departures = np.nansum((cells.mean - time_average(cells.mean, cells.seen))[rows] ** 2, axis=1)
    effects = departures @ moved / np.maximum(counts, 1)
    # An input with no effect at the base may have one elsewhere.
    shares = (effects / (effects.sum() or 1) + 1 / np.count_nonzero(counts)) / 2
    shares *= counts / np.maximum(np.sum(distances**2, axis=0), 1e-300)
    # Each run shows only the variance of the inputs that it moves.
    return Star(inputs, base, 2 * apart * np.outer(shares, shares) / moved[:, counts > 0].mean())


def _distances(inputs: Inputs, base: Floats, X: Floats) -> Floats:
    distances = inputs.to_unit(X) - base
    return np.where(inputs.n_levels > 0, distances != 0, distances)
