"""What is known of a simulator after its runs. Every estimator gives one, and studies use no more.

The mean response's errors at cells i and j have the covariance s_i s_j r(x_i, x_j) c(i, j), with r
from the method, and c between times and outputs from the folds. A run's noise has its own c.
Blocks are (rows, times, outputs), on the original scale.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from joblib import delayed
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._data.design_points import distinct_rows
from .._data.inputs import Inputs
from .._data.responses import Layout
from .._data.runs import occurrences
from .._data.training import AfterEnd, TrainingData
from .._data.transforms import Link
from .._utils.arrays import cholesky_root
from .._utils.interpolation import linear_at_times
from .._utils.storage import Rebuilt
from .._utils.threads import Workers, blas_threads
from .._utils.typing import Floats, Ints
from .folds import Folds
from .marginals import Marginals
from .monotony import Monotony
from .output import FittedOutput
from .product_form import ProductSum
from .program import NotCompiledError, PointFunction, Program
from .queries import Query
from .regimes import Regimes, find_regimes
from .surface import Learner

MOST_JOINT = 5000
_N_DRAWS = 4000
_MOST_VALUES = 300_000_000


@dataclass(eq=False)
class Posterior(Rebuilt):
    inputs: Inputs
    layout: Layout
    points: Floats  # (n, inputs) the design
    outputs: list[FittedOutput]
    workers: Workers

    def validated(self) -> "Posterior":
        """Itself, once the folds are fitted."""
        self.refit([output for output in self.outputs if "errors" not in vars(output)])
        return self

    def refit(self, outputs: Sequence[FittedOutput]) -> None:
        """Fit all the folds of these outputs side by side, and measure their errors."""
        waiting = [output for output in outputs if "refits" not in vars(output)]
        found = iter(
            self.workers.run(
                [task for one in waiting for task in one.refit_tasks(one.folds.needed)]
            )
        )
        for output in waiting:
            output.refits = [one for _ in output.folds.needed if (one := next(found))]
        with blas_threads(many=False):
            for output in outputs:
                _ = output.errors

    def mean(self, query: Query) -> Floats:
        """The mean response; with a transform, the median."""
        return np.stack([one.link.back(query.evaluate(one.mean)) for one in self.outputs], axis=2)

    def fitted_mean(self, query: Query, refit: int | None = None) -> Floats:
        """On the fitted scale: of the whole fit, or of the fit to one of the needed folds."""
        surfaces = [one.surface if refit is None else one.surface_of(refit) for one in self.outputs]
        tables = (
            partial(one.mean, surface=own) for one, own in zip(self.outputs, surfaces, strict=True)
        )
        return np.stack([query.evaluate(table) for table in tables], axis=2)

    def product_sums(self, times: Floats, refit: int | None = None) -> list[ProductSum] | None:
        """The same for each output, in the form that is integrated; None if one lacks it."""
        parts = []
        for output in self.outputs:
            surface = output.surface if refit is None else output.surface_of(refit)
            if (part := surface.product_sum(times)) is None:
                return None
            parts.append(replace(part, loadings=part.loadings * output.constants.varies(times)))
        return parts

    def deviation(self, query: Query, include_noise: bool) -> Floats:
        return np.stack([law.deviation() for law in self.marginals(query, include_noise)], axis=2)

    def quantiles(self, query: Query, levels: Floats, include_noise: bool) -> Floats:
        return np.stack(
            [law.quantiles(levels) for law in self.marginals(query, include_noise)], axis=2
        )

    @cached_property
    def regimes(self) -> list[Regimes | None]:
        found: list[Regimes | None] = []
        with blas_threads(many=False):
            for output in self.outputs:
                found.append(find_regimes(output, next(filter(None, found), None)))
        return found

    def marginals(self, query: Query, include_noise: bool) -> list[Any]:
        """The law of each cell, for each output."""
        regimes = self.regimes if include_noise else [None] * len(self.outputs)
        return [
            own.marginals(query) if own else output.marginals(query, include_noise)
            for output, own in zip(self.validated().outputs, regimes, strict=True)
        ]

    def shapes(self, times: Floats, of_noise: bool) -> Floats:
        """(shapes, times, outputs), whose products are the correlations c."""
        errors = [output.errors for output in self.validated().outputs]
        tables = [
            linear_at_times(e.grid, e.noise_shapes if of_noise else e.mean_shapes, times)
            for e in errors
        ]
        shapes = np.zeros((max(map(len, tables)) + 1, len(times), len(tables)))
        for k, table in enumerate(tables):
            shapes[: len(table), :, k] = table
        shapes[-1] = ~shapes.any(axis=0)
        shapes = (shapes / np.linalg.norm(shapes, axis=0)).reshape(len(shapes), -1)
        return np.reshape(np.linalg.qr(shapes, mode="r"), (-1, len(times), len(tables)))

    def correlations(self, points: Floats) -> list[Floats]:
        """r between distinct points, for each output. Curves share one, which keeps c exact."""
        if len(points) > MOST_JOINT:
            raise ValueError(
                f"Draws and covariances are joint over no more than {MOST_JOINT:,} distinct "
                f"inputs, not {len(points):,}. Pass fewer rows of X at a time."
            )
        each = (output.correlation(points) for output in self.validated().outputs)
        return (
            [reduce(np.add, each) / len(self.outputs)] * len(self.outputs)
            if self.layout.has_times
            else list(each)
        )

    def covariance_within_rows(self, query: Query, include_noise: bool) -> Floats:
        """(rows, cells, cells), for the cells of each row in the order (times, outputs)."""
        n_rows, n_cells = len(query.X), len(query.times) * len(self.outputs)
        _require_size(n_rows * n_cells**2)
        if include_noise and any(self.regimes):
            return self._drawn_covariance(query, lambda block: block.reshape(n_rows, n_cells, -1))
        correlation = np.zeros((n_rows, n_cells, n_cells))
        for shares, shapes in self._parts(query, include_noise):
            shares, shapes = shares.reshape(n_rows, -1), shapes.reshape(-1, n_cells)
            correlation += shares[:, :, None] * (shapes.T @ shapes) * shares[:, None]
        return _on_original_scale(
            correlation, self.marginals(query, include_noise), (n_rows, n_cells)
        )

    def covariance_between_rows(self, query: Query, include_noise: bool) -> Floats:
        """(rows, rows, outputs), where each row is one cell of each output."""
        _require_size(len(query.X) ** 2 * len(self.outputs))
        if include_noise and any(self.regimes):
            return self._drawn_covariance(query, lambda block: block[:, 0].swapaxes(0, 1)).T
        points, design, run, column = _index(query)
        parts, between = self._parts(query, include_noise), self.correlations(points)
        found = []
        for k, law in enumerate(self.marginals(query, include_noise)):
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

    def draw(self, query: Query, n_draws: int, rng: Generator, include_noise: bool) -> Floats:
        """(rows, times, outputs, n_draws). Rows that repeat a point, and a time, are other runs."""
        _require_size(
            len(query.X) * (1 if query.paired else len(query.times)) * len(self.outputs) * n_draws
        )
        if include_noise and any(self.regimes):
            return self._draw_regimes(query, n_draws, rng)
        return self._draw_normal(query, n_draws, rng, include_noise)

    def draw_each(self, query: Query, rng: Generator) -> Floats:
        """(rows, times, outputs): one run at each row, taking the mean response as known."""
        shapes, found = self.shapes(query.times, of_noise=True), []
        scores = np.tensordot(rng.standard_normal((len(query.X), len(shapes))), shapes, 1)
        level = rng.random((len(query.X), 1))
        for k, (output, regimes) in enumerate(zip(self.outputs, self.regimes, strict=True)):
            sides = [
                Marginals(
                    query.evaluate(one.mean),
                    np.sqrt(query.evaluate(one.noise)),
                    one.link,
                    one.errors.noise_law,
                ).at(scores[:, :, k, None])[..., 0]
                for one in (regimes.members if regimes else [output])
            ]
            found.append(
                np.where(level < regimes.chance(query.X), sides[1], sides[0])
                if regimes
                else sides[0]
            )
        return np.stack(found, axis=2)

    def _draw_regimes(self, query: Query, n_draws: int, rng: Generator) -> Floats:
        run, draws = _index(query)[2], []
        for side in range(2):
            outputs = [
                own.members[side] if own else one
                for one, own in zip(self.outputs, self.regimes, strict=True)
            ]
            draws.append(replace(self, outputs=outputs)._draw_normal(query, n_draws, rng, True))
        # One level for all the outputs, so that a run dies out in all of them at once.
        level = rng.random((run.max() + 1, 1, 1, n_draws))[run]
        chance = np.stack(
            [own.chance(query.X) if own else 0 * query.X[:, :1] for own in self.regimes], axis=2
        )
        return np.where(level < chance[..., None], draws[1], draws[0])

    def _drawn_covariance(self, query: Query, as_blocks: Callable[[Floats], Floats]) -> Floats:
        """A mixture's correlations are taken from draws, and its deviations as they are."""
        draws = as_blocks(self.draw(query, _N_DRAWS, np.random.default_rng(0), True))
        draws -= draws.mean(axis=2, keepdims=True)
        draws *= as_blocks(self.deviation(query, True)[..., None]) / np.maximum(
            np.linalg.norm(draws, axis=2, keepdims=True), 1e-300
        )
        return draws @ draws.swapaxes(1, 2)

    def _draw_normal(
        self, query: Query, n_draws: int, rng: Generator, include_noise: bool
    ) -> Floats:
        points, design, run, column = _index(query)
        between, parts = self.correlations(points), self._parts(query, include_noise)
        scores = np.zeros((*parts[0][0].shape, n_draws))
        for is_noise, (shares, shapes) in enumerate(parts):
            rows = run if is_noise else design
            white = rng.standard_normal((rows.max() + 1, len(shapes), n_draws))
            for k in range(len(self.outputs)):
                if not is_noise and (k == 0 or between[k] is not between[0]):
                    root = cholesky_root(between[k])
                table = shapes[:, :, k].T @ white
                table = table if is_noise else np.tensordot(root, table, axes=1)
                scores[:, :, k] += table[rows[:, None], column] * shares[:, :, k, None]
        for k, output in enumerate(self.outputs):
            values = output.marginals(query, include_noise).at(scores[:, :, k])
            monotony = Monotony.of(output.runs)
            if query.paired:
                for rows in np.split(
                    np.argsort(run, stable=True), np.cumsum(np.bincount(run))[:-1]
                ):
                    values[rows, 0] = monotony.impose(values[None, rows, 0], query.times[rows])[0]
            scores[:, :, k] = values if query.paired else monotony.impose(values, query.times)
        return scores

    def function(self, times: Floats, new_times: bool) -> Callable[[ArrayLike], Floats]:
        """The prediction at one point, arranged as a row of `predict` is."""
        cells = np.arange(len(times) * len(self.outputs)).reshape(1, len(times), -1)
        order = np.atleast_1d(self.layout.arrange(cells, new_times)[0])
        places = np.full(cells.size, -1)
        places[order.ravel()] = np.arange(order.size)
        program = Program(len(self.inputs.names))
        target = program.reserve(order.size)
        try:
            for output, own in zip(self.outputs, places.reshape(len(times), -1).T, strict=True):
                output.emit(program, times, own, target)
        except NotCompiledError:
            return partial(self._at_point, times, order)
        return PointFunction(program, target, order.shape, self.inputs.law)

    def _at_point(self, times: Floats, order: Ints, point: ArrayLike) -> Floats:
        return self.mean(Query(self.inputs.law.encode(point)[None], times)).ravel()[order]

    def _parts(self, query: Query, include_noise: bool) -> list[tuple[Floats, Floats]]:
        """For the mean's error and the noise: its deviation over that of both, and its shapes."""
        outputs, times = (
            self.validated().outputs,
            np.unique(query.times) if query.paired else query.times,
        )
        kinds = [False, True][: 1 + include_noise]
        variances = [
            np.stack(
                [query.evaluate(one.noise if is_noise else one.variance) for one in outputs], axis=2
            )
            for is_noise in kinds
        ]
        whole = np.maximum(np.sum(variances, axis=0), 1e-300)
        return [
            (np.sqrt(part / whole), self.shapes(times, kind))
            for part, kind in zip(variances, kinds, strict=True)
        ]


def fit_posterior(
    data: TrainingData,
    after_end: AfterEnd,
    links: Sequence[Link],
    folds: Folds,
    learners: Sequence[Learner],
    workers: Workers,
) -> Posterior:
    """Every output's runs are read first, so that bad data fail before any slow work."""
    runs = [data.runs(output, after_end) for output in range(len(links))]
    each = list(zip(runs, links, learners, strict=True))
    surfaces = workers.run(
        [delayed(learner.fit)(own.linked_by(link)) for own, link, learner in each]
    )
    outputs = [
        FittedOutput(own, link, data.inputs, folds, learner, surface)
        for (own, link, learner), surface in zip(each, surfaces, strict=True)
    ]
    return Posterior(data.inputs, data.layout, data.points, outputs, workers)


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
