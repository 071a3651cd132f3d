"""The probability law of each input, and of them all."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import qmc

from .._utils.typing import Bools, Floats
from .categories import Categories

_MOST_NODES = 512
_NODES_PER_PANEL = 4
_INNER_PANELS = 64
# Panels shrink towards both ends, where the quantiles of an unbounded law diverge.
_TAIL_EDGES = 4.0 ** -np.arange(10, 0, -1) / _INNER_PANELS


class Distribution(Protocol):
    """A frozen SciPy distribution, or whatever has its quantile function."""

    def ppf(self, levels: Any) -> Any: ...


@dataclass(frozen=True)
class InputLaw:
    """E[f(X)] is ``weights @ f(nodes)``. Nodes increase, and are in the input's own units."""

    nodes: Floats
    weights: Floats
    distribution: Distribution | None = None  # None for a law that has no values but its nodes
    stated: bool = False  # by the user, and not read from the data

    def quantile(self, levels: Floats) -> Floats:
        if self.distribution is not None:
            return np.asarray(self.distribution.ppf(levels), dtype=np.float64)
        found = np.searchsorted(np.cumsum(self.weights), levels)
        return self.nodes[np.minimum(found, len(self.nodes) - 1)]

    def ppf(self, levels: Floats) -> Floats:
        """Quantiles with the gaps filled in, through knots too few to follow chance clumps."""
        middles = np.cumsum(self.weights) - self.weights / 2
        knots = (1 - np.cos(np.linspace(0, np.pi, round(len(self.nodes) ** 0.5 / 2) + 2))) / 2
        values = np.interp(middles[0] + knots * np.ptp(middles), middles, self.nodes)
        return np.interp(levels, knots, values)

    def filled(self) -> "InputLaw":
        """The data's law as one over their range, unless its values are whole numbers."""
        return self if self.stated or not (self.nodes % 1).any() else continuous_law(self)


@dataclass(frozen=True)
class JointLaw:
    """Independent inputs, or with `draws` the rows of a table. Categories are coded."""

    names: list[str]
    marginals: list[InputLaw]
    categories: list[Categories | None]
    groups: list[str]  # the row of a result that each input belongs to
    named: bool = True  # false for x0, x1, ... made up for a plain array
    draws: Floats | None = None  # (rows, inputs); NaN in the columns that the table lacks

    @property
    def source(self) -> str:
        return "problem" if any(law.stated for law in self.marginals) else "training data"

    @property
    def varies(self) -> Bools:
        return np.array([np.ptp(law.nodes) > 0 for law in self.marginals])

    @property
    def units(self) -> dict[str, tuple[int, ...]]:
        """The inputs behind each row of a result."""
        members: dict[str, tuple[int, ...]] = {}
        for a, label in enumerate(self.groups):
            members[label] = (*members.get(label, ()), a)
        return members

    def quantiles(self, levels: Floats) -> Floats:
        """The (rows, inputs) values at these quantile levels of the marginals."""
        return np.column_stack(
            [law.quantile(u) for law, u in zip(self.marginals, levels.T, strict=True)]
        )

    def sample(self, n_rows: int, rng: Generator) -> Floats:
        """Evenly spread rows; from `draws`, each of those in turn."""
        values = self.quantiles(sobol_levels(n_rows, len(self.names), rng))
        if self.draws is None:
            return values
        drawn = self.draws[np.resize(rng.permutation(len(self.draws)), n_rows)]
        return np.where(np.isnan(drawn), values, drawn)

    def filled(self) -> "JointLaw":
        return replace(self, marginals=[law.filled() for law in self.marginals])

    def encode(self, point: Any) -> Floats:
        """One point, with its categories coded."""
        if len(point) != len(self.names):
            raise ValueError("The point does not have one value for each input of the model.")
        sides = zip(point, self.categories, self.names, strict=True)
        return np.array([own.encode([x], name)[0] if own else x for x, own, name in sides], float)

    def table(self, X: Floats) -> pd.DataFrame:
        """`X` as users write it: with names, categories, and whole numbers as integers."""
        table = pd.DataFrame(X, columns=self.names)
        for a, (law, categories) in enumerate(zip(self.marginals, self.categories, strict=True)):
            if categories is not None:
                table.isetitem(a, categories.decode(X[:, a]))
            elif law.distribution is None and not (np.append(law.nodes, X[:, a]) % 1).any():
                table.isetitem(a, X[:, a].astype(np.int64))
        return table


def sobol_levels(n_rows: int, n_columns: int, rng: Generator) -> Floats:
    """The start of a scrambled Sobol' sequence, in the middles of its cells and so never 0."""
    return (
        qmc.Sobol(n_columns, seed=rng).random_base2((n_rows - 1).bit_length())[:n_rows] + 2.0**-31
    )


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


def continuous_law(distribution: Distribution) -> InputLaw:
    """A composite Gauss rule in the quantile levels."""
    inner = np.linspace(0, 1, _INNER_PANELS + 1)[1:-1]
    edges = np.concatenate([[0], _TAIL_EDGES, inner, 1 - _TAIL_EDGES[::-1], [1]])
    points, point_weights = np.polynomial.legendre.leggauss(_NODES_PER_PANEL)
    widths = np.diff(edges)[:, None]
    levels = (edges[:-1, None] + widths * (points + 1) / 2).ravel()
    weights = (widths * point_weights / 2).ravel()
    return InputLaw(np.asarray(distribution.ppf(levels), np.float64), weights, distribution, True)
