"""Values that are normal on the fitted scale, seen on the original one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import factorial, ndtri

from .._data.transforms import Link
from .._utils.typing import Bools, Floats, Ints
from .noise_law import NoiseLaw

# An even rule, since a range puts kinks into the map that would slow a Gauss rule.
_SCORES = np.linspace(-7, 7, 71)
_WEIGHTS = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()
_N_TERMS = 16


@dataclass(frozen=True)
class Marginals:
    """Each cell is ``link.back(centre + spread * law(z))`` for a standard normal z."""

    centre: Floats
    spread: Floats
    link: Link
    law: NoiseLaw | None = None

    def at(self, scores: Floats) -> Floats:
        """The values at `scores`, whose last axis becomes a last axis of the cells."""
        errors = scores if self.law is None else self.law(scores)
        return self.link.back(self.centre[..., None] + self.spread[..., None] * errors)

    def quantiles(self, levels: Floats) -> Floats:
        return self.at(ndtri(levels) * np.sign(self.link.width))

    def deviation(self) -> Floats:
        deviation, bent = self.spread * abs(self.link.width), self._bent
        for cells, values in self._tables(bent):
            size = np.abs(values).max(axis=1, keepdims=True) + 1e-300
            deviation.flat[cells] = size[:, 0] * np.sqrt((values / size) ** 2 @ _WEIGHTS)
        return deviation

    def hermite_terms(self) -> Floats:
        """(*cells, terms) of length 1: with correlation r in z, two cells have sum_k a_k b_k r^k.

        This is Mehler's formula. A cell that is linear in z has the first term alone.
        """
        bent = self._bent
        terms = np.zeros((bent.size, _N_TERMS if bent.any() else 1))
        terms[:, 0] = np.sign(self.link.width)
        basis = hermevander(_SCORES, _N_TERMS)[:, 1:] / np.sqrt(
            factorial(np.arange(1, _N_TERMS + 1))
        )
        for cells, values in self._tables(bent):
            found = values * _WEIGHTS @ basis
            terms[cells] = found / np.maximum(np.linalg.norm(found, axis=1, keepdims=True), 1e-300)
        return terms.reshape(*bent.shape, -1)

    @property
    def _bent(self) -> Bools:
        """Whether each cell is other than linear in z."""
        if self.link.kind != "identity" or self.law is not None:
            return self.spread > 0
        low, high = (self.centre + reach * self.spread for reach in _SCORES[[0, -1]])
        return (self.link.hold(low) != low) | (self.link.hold(high) != high)

    def _tables(self, bent: Bools) -> Iterator[tuple[Ints, Floats]]:
        """Blocks of the bent cells, with their centred values at the scores."""
        positions = np.flatnonzero(bent)
        for start in range(0, len(positions), 4096):
            cells = positions[start : start + 4096]
            values = replace(
                self, centre=self.centre.flat[cells], spread=self.spread.flat[cells]
            ).at(_SCORES)
            yield cells, values - values @ _WEIGHTS[:, None]
