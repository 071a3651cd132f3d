"""The probability law of each input, as a quadrature rule."""

from dataclasses import dataclass

import numpy as np

from .._utils.typing import Floats, Problem
from .problems import check_problem, quantiles

_MOST_NODES = 512
_NODES_PER_PANEL = 4
_INNER_PANELS = 64
# Panels shrink towards both ends, where the quantiles of an unbounded law diverge.
_TAIL_EDGES = 4.0 ** -np.arange(10, 0, -1) / _INNER_PANELS


@dataclass(frozen=True)
class InputLaw:
    """E[f(X)] is ``weights @ f(nodes)``. Nodes increase, and are in the input's own units."""

    nodes: Floats
    weights: Floats

    def quantile(self, levels: Floats) -> Floats:
        """The first node at which the cumulative weight reaches each level."""
        found = np.searchsorted(np.cumsum(self.weights), levels)
        return self.nodes[np.minimum(found, len(self.nodes) - 1)]


def empirical_law(values: Floats, weights: Floats) -> InputLaw:
    """The law of weighted values: exact for a few, else with each slice's mean and variance."""
    nodes, position = np.unique(values, return_inverse=True)
    mass = np.bincount(position, weights) / weights.sum()
    if len(nodes) <= _MOST_NODES:
        return InputLaw(nodes, mass)
    starts = np.linspace(0, len(nodes), _MOST_NODES // 2, endpoint=False).astype(np.int64)
    sizes = np.diff(starts, append=len(nodes))
    slice_mass = np.add.reduceat(mass, starts)
    mean = np.add.reduceat(mass * nodes, starts) / slice_mass
    gap = nodes - np.repeat(mean, sizes)
    variance = np.add.reduceat(mass * gap**2, starts) / slice_mass
    skew = np.add.reduceat(mass * gap**3, starts) / slice_mass / variance / 2
    # The two-point Gauss rule of each slice, whose nodes stay inside it.
    reach = np.sqrt(skew**2 + variance)
    upper_share = (reach - skew) / (2 * reach)
    return InputLaw(
        np.column_stack([mean + skew - reach, mean + skew + reach]).ravel(),
        (np.column_stack([1 - upper_share, upper_share]) * slice_mass[:, None]).ravel(),
    )


def problem_laws(problem: Problem) -> list[InputLaw]:
    """The law of each input of a SALib problem, through SALib's own quantile maps."""
    problem = check_problem(problem)
    inner = np.linspace(0, 1, _INNER_PANELS + 1)[1:-1]
    edges = np.concatenate([[0], _TAIL_EDGES, inner, 1 - _TAIL_EDGES[::-1], [1]])
    points, point_weights = np.polynomial.legendre.leggauss(_NODES_PER_PANEL)
    widths = np.diff(edges)[:, None]
    levels = (edges[:-1, None] + widths * (points + 1) / 2).ravel()
    weights = (widths * point_weights / 2).ravel()
    nodes = quantiles(problem, np.tile(levels[:, None], problem["num_vars"]))
    return [InputLaw(column.copy(), weights) for column in nodes.T]
