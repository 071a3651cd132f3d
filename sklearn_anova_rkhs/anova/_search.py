"""Choose terms, their prior variances and the noise by marginal likelihood."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._typing import Bools, Floats, Ints
from ._bases import SHAPE
from ._dictionary import orders
from ._posterior import Posterior,  posterior_solver, through_terms
from ._prior import INTERCEPT_VARIANCE, P, Prior
from ._rows import BLOCK_ROWS, Moments, Rows
from ._screening import (
    blind_candidates,
    distinct_terms,
    expected_terms,
    largest,
    neighbours,
    surprising_terms,
)

P.update(worth=0.05, rounds=30, inner=2, tol=0.01, budget=1000, per_row=3, ramp=0.5, shape=1, verbose=0, final=2, gain=-1e9, K=10, V=3, tame=0.3, eg=0.05, et=0.01)
_SECOND_SAMPLE = 16 * BLOCK_ROWS


class Search:
    """The state of one output's search. The first term is always the intercept."""

    def __init__(self, rows: Rows, max_order: int) -> None:
        self.all_rows, self.rows = rows, rows.head(BLOCK_ROWS)
        self.dictionary = rows.dictionary
        self.prior = Prior(self.dictionary, max_order)
        self.terms = np.zeros((1, max_order), dtype=np.int64)
        self.variance = np.array([INTERCEPT_VARIANCE])
        self.noise = 1.0
        self.floor = 0.0
        self.omitted = 0.0  # prior variance of the candidates that were left out
        self.usable = self.dictionary.family != SHAPE
        self.budget = int(min(300 + P["per_row"] * len(rows), max(P["budget"], len(rows) / 3), 1500))
        self.posterior = self.solve(1)

    def run(self) -> "Search":
        history = [-np.inf, -np.inf]
        blind = True
        for _ in range(P["rounds"]):
            surprised = self.grow(blind)
            self.solve(P["inner"])
            evidence = self.posterior.log_evidence
            if P["verbose"]:
                print(len(self.terms), np.bincount(orders(self.terms)), f"ev {evidence:.1f} noise {self.noise:.2e} spare {self.posterior.spare_rows:.1f} om {self.omitted:.1e}", surprised, blind)
            stalled = evidence < max(history[:-1]) + max(1.0, 2 * P["tol"] * len(self.rows))
            if stalled and blind and not surprised:
                break
            blind = stalled
            history.append(evidence)
        if len(self.all_rows) > len(self.rows):
            self.rows = self.all_rows.head(_SECOND_SAMPLE)
            self.solve(2)
            for _ in range(3):
                self.grow(blind=False)
                self.solve(2)
        return self

    def settle(self, moments: Moments, steps: int) -> None:
        """Finish on all the rows, given their moments for the present terms."""
        self.rows = self.all_rows
        self._alternate(partial(through_terms, self.rows, self.terms, moments), steps)

    def keep(self, which: Bools | Ints) -> None:
        self.terms, self.variance = self.terms[which], self.variance[which]

    def solve(self, steps: int) -> Posterior:
        """Alternate between posterior and prior, on the present terms."""
        return self._alternate(posterior_solver(self.rows, self.terms), steps)

    def _alternate(self, solver: Callable[[Floats, float], Posterior], steps: int) -> Posterior:
        for step in range(steps):
            if step:
                self._learn()
            self.posterior = solver(self.variance, self._safe_noise())
        return self.posterior

    def _learn(self) -> None:
        posterior = self.posterior
        self.variance = self.prior.update(self.terms, posterior.mean, posterior.determined)
        self.noise = max(posterior.residual_square / posterior.spare_rows, self.floor)
        if P.get("V"):
            self.variance[1:] *= min(1, P["V"] / (1e-9 + self.variance[1:].sum()))

    def _safe_noise(self) -> float:
        # Below this, round-off in the Gram matrix would outweigh the noise.
        self.noise = max(self.noise, 1e-11, 2e-15 * len(self.rows) * self.variance.sum())
        return self.noise

    def grow(self, blind: bool) -> bool:
        """Swap negligible terms for promising ones. True if the residual showed an unforeseen one."""
        dictionary, posterior = self.dictionary, self.posterior
        # The sampling variance of the coefficient of a new term.
        resolution = self.noise / posterior.spare_rows
        tables = neighbours(dictionary, self.terms, self.variance, self.usable)
        extra = blind_candidates(dictionary, self.terms.shape[1]) if blind else []
        found, z_square = surprising_terms(self.rows, self.terms, posterior.mean, tables + extra)
        error = min(posterior.leave_one_out_error(), 1.0)
        self.floor = error * posterior.spare_rows / len(self.rows) / P["K"]
        self._learn()

        least = P["worth"] * resolution * len(self.rows) / len(self.all_rows)
        expected = [expected_terms(dictionary, self.prior, table, least / 30, 6 * self.budget) for table in tables]
        new, variance = distinct_terms(
            dictionary,
            np.vstack([found, *(terms for terms, _ in expected)]),
            np.concatenate([z_square * resolution, *(variance for _, variance in expected)]),
        )
        is_new = ~np.isin(dictionary.term_keys(new), dictionary.term_keys(self.terms))
        new, variance = new[is_new], variance[is_new]
        surprising = np.isin(dictionary.term_keys(new), dictionary.term_keys(found))
        room = int(30 + 3 * len(dictionary.bases) + P["ramp"] * len(self.terms))
        chosen = largest(np.where(surprising, np.inf, variance * (variance > least)), room + surprising.sum())
        # No new term can explain more than is left unexplained.
        variance = np.minimum(variance, resolution * len(self.rows))
        total = variance.sum() + self.variance.sum()

        if P["shape"]:
            self._reshape()
        self.keep(self.variance > min(least / 2, 1.0))
        self.terms = np.vstack([self.terms, new[chosen]])
        self.variance = np.append(self.variance, variance[chosen])
        self.keep(np.union1d(0, largest(self.variance, self.budget)))
        self.omitted = max(total - self.variance.sum(), 0.0)
        return bool(surprising.any())

    def _reshape(self) -> None:
        """Offer each main effect to the interactions as one more factor.

        Where inputs act by multiplying one another, one product of these replaces a whole grid
        of terms.
        """
        dictionary = self.dictionary
        shapes = np.flatnonzero(dictionary.family == SHAPE)
        for factor in shapes:
            a = dictionary.input[factor]
            basis = dictionary.bases[a]
            effect = dictionary.main_effect(a, self.terms, self.posterior.mean)
            size = np.sqrt(np.mean(basis.grid.evaluate(effect[:, None], self.rows.X[:BLOCK_ROWS, a]) ** 2))
            if size > 1e-12:
                basis.table[:, 0] = effect / size
                self.usable[factor] = True
        self.rows.refresh(shapes)
