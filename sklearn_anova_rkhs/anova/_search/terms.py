"""Choose terms, their prior variances and the noise by marginal likelihood."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from ..._utils.typing import Bools, Floats, Ints
from .._basis.bases import SHAPE
from .._basis.dictionary import largest
from .._basis.rows import BLOCK_ROWS, NormalEquations, Rows
from .candidates import CandidateTerms, blind_candidates, neighbours
from .prior import INTERCEPT_VARIANCE, Prior, restrained
from .regression import Regression, through_rows, through_terms
from .screening import expected_terms, significant_terms

_MOST_TERMS = 1400
_MOST_ROUNDS = 30
_LARGER_SAMPLES = (4 * BLOCK_ROWS, 16 * BLOCK_ROWS)
_GRAM_ROWS = 32 * BLOCK_ROWS
_WORTH = 0.05  # a term is worth having above this ratio of prior to sampling variance
_COSTLY_TERMS = 550
_SETTLED_ERROR = 1e-10


class TermSearch:
    """The state of one output's search. The first term is always the intercept."""

    def __init__(self, rows: Rows, max_order: int) -> None:
        self.all_rows, self.rows = rows, rows.head(BLOCK_ROWS)
        self.dictionary = rows.dictionary
        self.terms = np.zeros((1, max_order), dtype=np.int64)
        self.variance = np.array([INTERCEPT_VARIANCE])
        self.noise = 1.0
        self.omitted = 0.0  # prior variance of the candidates that were left out
        self._least_noise = 0.0
        self._prior = Prior(self.dictionary, max_order)
        self._usable = self.dictionary.family != SHAPE
        self._peaks = np.concatenate(
            [[1.0], *(np.abs(basis.table).max(axis=0) for basis in self.dictionary.bases)]
        )
        self._equations: NormalEquations | None = None
        self._alternate(self._solver(), 1)

    def run(self) -> Self:
        """Grow on the first block of rows until the likelihood stalls."""
        blind = blind_candidates(self.dictionary, self.terms.shape[1])
        history: list[float] = []
        for _ in range(_MOST_ROUNDS):
            stalled = self._has_stalled(history)
            if stalled and not len(self._residual_matches(blind)[0]):
                break
            self._grow(blind if stalled or not history else [])
            history.append(self.posterior.log_evidence)
            if self._resolution * len(self.rows) < _SETTLED_ERROR:
                break
        return self

    def widen(self) -> Self:
        """Grow a little more on larger samples, which show finer detail."""
        blind = blind_candidates(self.dictionary, self.terms.shape[1])
        for size in _LARGER_SAMPLES:
            if len(self.all_rows) > len(self.rows):
                self.rows = self.all_rows.head(size if len(self.all_rows) > 2 * size else 2 * size)
                self._alternate(self._solver(), 2)
                self._grow(blind)
                blind = []
                self._grow(blind)
        return self

    def settle(self) -> NormalEquations:
        """Finish on all the rows, and return their normal equations."""
        if len(self.rows) < len(self.all_rows):
            self._equations = self._refined_equations() or self.all_rows.equations(self.terms)
            self.rows = self.all_rows
            self._alternate(partial(through_terms, self.rows, self.terms, self._equations), 3)
        self._equations = self._equations or self.rows.equations(self.terms)
        return self._equations

    def restrict(self, kept: Ints) -> NormalEquations:
        """Finish again, with only some of the terms."""
        self._equations = self.settle().take(kept)
        self._keep(kept)
        self._alternate(partial(through_terms, self.rows, self.terms, self._equations), 6)
        return self._equations

    @property
    def _resolution(self) -> float:
        """The sampling variance of the coefficient of a new term."""
        return self.noise / self.posterior.residual_dof

    def _has_stalled(self, history: list[float]) -> bool:
        """Rounds that cost more must gain more. A gain of n / 2 divides the error by e."""
        if len(history) < 3:
            return False
        if len(history) > 4 and max(history[-4:]) < max(history[:-4]) + 1:
            return True
        if len(self.terms) > _COSTLY_TERMS:
            return abs(history[-1] - history[-2]) < 0.06 * len(self.rows)
        return np.ptp(history[-3:]) < max(1.0, 0.02 * len(self.rows))

    def _refined_equations(self) -> NormalEquations | None:
        """Two Newton steps on all the rows with a sample's Gram matrix, for far less work.

        None if the second is not far shorter than the first, as if the sample lacks a rare region.
        """
        rows, coef, steps = self.all_rows, self.posterior.mean, []
        if len(rows) < 4 * _GRAM_ROWS:
            return None
        gram = rows.head(_GRAM_ROWS).equations(self.terms).gram * (len(rows) / _GRAM_ROWS)
        for _ in range(2):
            equations = rows.equations_about(self.terms, coef, gram)
            step = through_terms(rows, self.terms, equations, self.variance, self.noise).mean - coef
            coef = coef + step
            steps.append(step @ gram @ step)
        return equations if steps[1] < 0.1 * steps[0] + self.noise else None

    def _keep(self, which: Bools | Ints) -> None:
        self.terms, self.variance = self.terms[which], self.variance[which]

    def _solver(self) -> Callable[[Floats, float], Regression]:
        """(prior variances, noise variance) -> posterior, by whichever system is cheaper."""
        if 1.7 * len(self.rows) < len(self.terms):
            self._equations = None
            return partial(through_rows, *next(self.rows.designs(self.terms)))
        self._equations = self.rows.equations(self.terms)
        return partial(through_terms, self.rows, self.terms, self._equations)

    def _alternate(
        self, solver: Callable[[Floats, float], Regression], steps: int, regain: float = -np.inf
    ) -> None:
        """Update posterior and prior in turn, and a little longer while below `regain`."""
        for step in range(steps + 4):
            if step >= steps and self.posterior.log_evidence > regain:
                break
            if step:
                self._learn()
            # Below this, round-off in the Gram matrix would outweigh the noise.
            self.noise = max(self.noise, 1e-11, 2e-15 * len(self.rows) * self.variance.sum())
            self.posterior: Regression = solver(self.variance, self.noise)

    def _learn(self) -> None:
        posterior = self.posterior
        self.variance = self._prior.update(self.terms, posterior.mean, posterior.determined)
        peaks = np.prod(self._peaks[self.terms[1:]], axis=1) / np.abs(self.rows.y).max()
        self.variance[1:] = restrained(self.variance[1:], peaks)
        self.noise = max(posterior.residual_square / posterior.residual_dof, self._least_noise)

    def _residual_matches(self, tables: list[CandidateTerms]) -> tuple[Ints, Floats]:
        """New terms that the residual asks for, with the variance that it asks for."""
        found, z_square = significant_terms(self.rows, self.terms, self.posterior.mean, tables)
        return self.dictionary.distinct(found, z_square * self._resolution, self.terms)

    def _grow(self, blind: list[CandidateTerms]) -> None:
        """Swap negligible terms for promising ones."""
        dictionary, posterior, n_rows = self.dictionary, self.posterior, len(self.rows)
        tables = neighbours(dictionary, self.terms, self.variance, self._usable)
        found, found_variance = self._residual_matches(tables + blind)
        unexplained = self._resolution * n_rows
        least = _WORTH * unexplained / len(self.all_rows)
        # Where most rows are easy, the likelihood alone would let the fit swing between the rest.
        error = min(posterior.leave_one_out_error(), 1.0)
        self._least_noise = 0.1 * error * posterior.residual_dof / n_rows
        self._learn()
        self._reshape()

        budget = min(300 + 3 * n_rows, 600 + n_rows // 5, _MOST_TERMS)
        new, variance = dictionary.distinct(
            *expected_terms(dictionary, self._prior, tables, least / 30, 6 * budget),
            np.vstack([self.terms, found]),
        )
        room = 30 + 3 * len(dictionary.bases) + len(self.terms) // 2
        chosen = largest(variance * (variance > least), room)
        variance = np.minimum(variance, unexplained)
        total = variance.sum() + self.variance.sum() + found_variance.sum()

        self._keep(self.variance > min(least / 2, 1.0))
        self.terms = np.vstack([self.terms, found, new[chosen]])
        self.variance = np.concatenate([self.variance, found_variance, variance[chosen]])
        self._keep(np.union1d(0, largest(self.variance, budget)))
        self.omitted = max(total - self.variance.sum(), 0.0)
        # New terms can come in with far too much variance, which takes more steps to undo.
        self._alternate(self._solver(), 2, regain=posterior.log_evidence - 0.05 * n_rows)

    def _reshape(self) -> None:
        """Offer each main effect to the interactions as one more factor.

        Where inputs act by multiplying one another, one product of these replaces a whole grid
        of terms.
        """
        dictionary, X = self.dictionary, self.rows.X[:BLOCK_ROWS]
        shapes = np.flatnonzero(dictionary.family == SHAPE)
        for factor, a in zip(shapes, dictionary.input[shapes], strict=True):
            basis = dictionary.bases[a]
            effect = dictionary.main_effect(a, self.terms, self.posterior.mean)
            size = np.sqrt(np.mean(basis.grid.evaluate(effect[:, None], X[:, a]) ** 2))
            if size > 1e-12:
                basis.table[:, 0] = effect / size
                self._usable[factor], self._peaks[factor] = True, np.abs(effect).max() / size
        self.rows.refresh(shapes)
