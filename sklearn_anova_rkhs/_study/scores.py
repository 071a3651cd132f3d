"""Inputs as standard normal scores, in which any independent law is the same."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from .._data.laws import JointLaw, sobol_levels
from .._utils.typing import Floats


def from_scores(law: JointLaw, scores: Floats) -> Floats:
    """The (rows, inputs) values for scores of the inputs that vary."""
    levels = np.full((len(scores), len(law.names)), 0.5)
    levels[:, law.varies] = np.clip(ndtr(scores), 1e-15, 1 - 1e-15)
    return law.quantiles(levels)


def normal_scores(n_rows: int, n_columns: int, rng: Generator) -> Floats:
    return ndtri(sobol_levels(n_rows, n_columns, rng)) if n_columns else np.zeros((n_rows, 0))


@dataclass(frozen=True)
class Proposal:
    """A mixture of round normal laws, from which to sample the standard one's tails."""

    centres: Floats  # (components, columns)
    spreads: Floats
    shares: Floats

    @classmethod
    def wide(cls, n_columns: int) -> "Proposal":
        """Half the standard law, which bounds the weights by 2, and half wider ones."""
        return cls(
            np.zeros((3, n_columns)),
            1 + np.array([0, 1.2, 2.6]) / max(n_columns, 2) ** 0.5,
            np.array([0.5, 0.25, 0.25]),
        )

    def sample(self, n_rows: int, rng: Generator) -> tuple[Floats, Floats]:
        """Scores, and their weights under the standard law."""
        component = np.searchsorted(np.cumsum(self.shares), (np.arange(n_rows) + 0.5) / n_rows)
        scores = self.centres[component] + self.spreads[component, None] * normal_scores(
            n_rows, self.centres.shape[1], rng
        )
        squares, density = np.sum(scores**2, axis=1), np.zeros(n_rows)
        for centre, spread, share in zip(self.centres, self.spreads, self.shares, strict=True):
            distance = (squares - 2 * scores @ centre + centre @ centre) / spread**2
            density += share * np.exp(
                np.minimum((squares - distance) / 2 - len(centre) * np.log(spread), 600)
            )
        return scores, 1 / density / np.sum(1 / density)

    def around(self, scores: Floats) -> "Proposal":
        """Half of this one, and half standard laws about these points."""
        n = len(scores)
        return Proposal(
            np.vstack([self.centres, scores]),
            np.append(self.spreads, np.ones(n)),
            np.append(self.shares, np.full(n, 1 / n)) / 2,
        )
