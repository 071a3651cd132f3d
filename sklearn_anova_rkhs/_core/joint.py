"""Covariances and joint draws.

The mean response's errors at cells i and j have the covariance s_i s_j r(x_i, x_j) c(i, j), with r
from the method, and c between times and outputs from the folds. A run's noise has its own c.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.random import Generator

from .._data.design_points import distinct_rows
from .._data.runs import occurrences
from .._utils.arrays import cholesky_root
from .._utils.typing import Floats, Ints
from .marginals import Marginals
from .monotony import Monotony
from .output import FittedOutput
from .posterior import Posterior
from .queries import Query

MOST_JOINT = 5000
_N_DRAWS = 4000
_MOST_VALUES = 300_000_000


@dataclass(frozen=True)
class JointCells:
    """The joint law of the cells that a query asks for, on the original scale."""

    posterior: Posterior
    query: Query
    include_noise: bool

    @property
    def _outputs(self) -> list[FittedOutput]:
        return self.posterior.outputs

    @property
    def _is_mixture(self) -> bool:
        return self.include_noise and any(self.posterior.regimes)

    def _correlations(self, points: Floats) -> list[Floats]:
        """r between distinct points, for each output. Curves share one, which keeps c exact."""
        if len(points) > MOST_JOINT:
            raise ValueError(
                f"Draws and covariances are joint over no more than {MOST_JOINT:,} distinct "
                f"inputs, not {len(points):,}. Pass fewer rows of X at a time."
            )
        each = (output.correlation(points) for output in self.posterior.validated().outputs)
        return (
            [reduce(np.add, each) / len(self._outputs)] * len(self._outputs)
            if self.posterior.layout.has_times
            else list(each)
        )

    def covariance_within_rows(self) -> Floats:
        """(rows, cells, cells), for the cells of each row in the order (times, outputs)."""
        n_rows, n_cells = len(self.query.X), len(self.query.times) * len(self._outputs)
        _require_size(n_rows * n_cells**2)
        if self._is_mixture:
            return self._drawn_covariance(lambda block: block.reshape(n_rows, n_cells, -1))
        correlation = np.zeros((n_rows, n_cells, n_cells))
        for shares, shapes in self._parts():
            shares, shapes = shares.reshape(n_rows, -1), shapes.reshape(-1, n_cells)
            correlation += shares[:, :, None] * (shapes.T @ shapes) * shares[:, None]
        return _on_original_scale(
            correlation, self.posterior.marginals(self.query, self.include_noise), (n_rows, n_cells)
        )

    def covariance_between_rows(self) -> Floats:
        """(rows, rows, outputs), where each row is one cell of each output."""
        _require_size(len(self.query.X) ** 2 * len(self._outputs))
        if self._is_mixture:
            return self._drawn_covariance(lambda block: block[:, 0].swapaxes(0, 1)).T
        points, design, run, column = _index(self.query)
        parts, between = self._parts(), self._correlations(points)
        found = []
        for k, law in enumerate(self.posterior.marginals(self.query, self.include_noise)):
            correlation = np.zeros((len(design), len(design)))
            for (shares, shapes), rows in zip(
                parts, [between[k][np.ix_(design, design)], run == run[:, None]], strict=False
            ):
                scaled = (
                    shapes[:, np.broadcast_to(column, (len(design), 1))[:, 0], k] * shares[:, 0, k]
                )
                correlation += rows * (scaled.T @ scaled)
            found.append(_on_original_scale(correlation[None], [law], (1, len(design)))[0])
        return np.stack(found, axis=2)

    def draw(self, n_draws: int, rng: Generator) -> Floats:
        """(rows, times, outputs, n_draws). Rows that repeat a point, and a time, are other runs."""
        _require_size(
            len(self.query.X)
            * (1 if self.query.paired else len(self.query.times))
            * len(self._outputs)
            * n_draws
        )
        if self._is_mixture:
            return self._draw_regimes(n_draws, rng)
        return self._draw_normal(n_draws, rng)

    def _draw_regimes(self, n_draws: int, rng: Generator) -> Floats:
        run, draws = _index(self.query)[2], []
        for side in range(2):
            outputs = [
                own.members[side] if own else one
                for one, own in zip(self._outputs, self.posterior.regimes, strict=True)
            ]
            one_side = replace(self, posterior=replace(self.posterior, outputs=outputs))
            draws.append(one_side._draw_normal(n_draws, rng))
        # One level for all the outputs, so that a run dies out in all of them at once.
        level = rng.random((run.max() + 1, 1, 1, n_draws))[run]
        chance = np.stack(
            [
                own.chance(self.query.X) if own else 0 * self.query.X[:, :1]
                for own in self.posterior.regimes
            ],
            axis=2,
        )
        return np.where(level < chance[..., None], draws[1], draws[0])

    def _drawn_covariance(self, as_blocks: Callable[[Floats], Floats]) -> Floats:
        """A mixture's correlations are taken from draws, and its deviations as they are."""
        draws = as_blocks(self.draw(_N_DRAWS, np.random.default_rng(0)))
        draws -= draws.mean(axis=2, keepdims=True)
        draws *= as_blocks(self.posterior.deviation(self.query, True)[..., None]) / np.maximum(
            np.linalg.norm(draws, axis=2, keepdims=True), 1e-300
        )
        return draws @ draws.swapaxes(1, 2)

    def _draw_normal(self, n_draws: int, rng: Generator) -> Floats:
        points, design, run, column = _index(self.query)
        between, parts = self._correlations(points), self._parts()
        scores = np.zeros((*parts[0][0].shape, n_draws))
        for is_noise, (shares, shapes) in enumerate(parts):
            rows = run if is_noise else design
            white = rng.standard_normal((rows.max() + 1, len(shapes), n_draws))
            for k in range(len(self._outputs)):
                if not is_noise and (k == 0 or between[k] is not between[0]):
                    root = cholesky_root(between[k])
                table = shapes[:, :, k].T @ white
                table = table if is_noise else np.tensordot(root, table, axes=1)
                scores[:, :, k] += table[rows[:, None], column] * shares[:, :, k, None]
        for k, output in enumerate(self._outputs):
            values = output.marginals(self.query, self.include_noise).at(scores[:, :, k])
            monotony = Monotony.of(output.runs)
            if self.query.paired:
                for rows in np.split(
                    np.argsort(run, stable=True), np.cumsum(np.bincount(run))[:-1]
                ):
                    values[rows, 0] = monotony.impose(
                        values[None, rows, 0], self.query.times[rows]
                    )[0]
            scores[:, :, k] = (
                values if self.query.paired else monotony.impose(values, self.query.times)
            )
        return scores

    def _parts(self) -> list[tuple[Floats, Floats]]:
        """For the mean's error and the noise: its deviation over that of both, and its shapes."""
        outputs, times = (
            self.posterior.validated().outputs,
            np.unique(self.query.times) if self.query.paired else self.query.times,
        )
        kinds = [False, True][: 1 + self.include_noise]
        variances = [
            np.stack(
                [self.query.evaluate(one.noise if is_noise else one.variance) for one in outputs],
                axis=2,
            )
            for is_noise in kinds
        ]
        whole = np.maximum(np.sum(variances, axis=0), 1e-300)
        return [
            (np.sqrt(part / whole), self.posterior.shapes(times, kind))
            for part, kind in zip(variances, kinds, strict=True)
        ]


def _index(query: Query) -> tuple[Floats, Ints, Ints, Ints]:
    """The distinct points, each row's point and run, and its times' columns among the shapes."""
    points, design = distinct_rows(query.X)
    if not query.paired:
        return points, design, np.arange(len(design)), np.arange(len(query.times))
    run = distinct_rows(np.column_stack([design, occurrences(design, query.times)]))[1]
    return points, design, run, np.unique(query.times, return_inverse=True)[1][:, None]


def _on_original_scale(
    correlation: Floats, laws: Sequence[Marginals], shape: tuple[int, int]
) -> Floats:
    """The values' covariance, from their normal scores' (blocks, cells, cells) correlation."""
    own = [law.hermite_terms() for law in laws]
    terms = np.zeros((*own[0].shape[:2], len(own), max(one.shape[-1] for one in own)))
    for k, (one, law) in enumerate(zip(own, laws, strict=True)):
        terms[:, :, k, : one.shape[-1]] = one * law.deviation()[..., None]
    covariance = np.zeros_like(correlation)
    for term in np.moveaxis(terms.reshape(*shape, -1), -1, 0)[::-1]:
        covariance += term[:, :, None] * term[:, None]
        covariance *= correlation
    return covariance


def _require_size(n_values: int) -> None:
    if n_values > _MOST_VALUES:
        raise ValueError(
            f"The result would hold {n_values:,} values, past the limit of {_MOST_VALUES:,}. Pass "
            "fewer rows of X, times or samples at once."
        )
