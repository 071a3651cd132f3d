"""What is known of a simulator after its runs. Every estimator gives one, and studies use no more.

Blocks are (rows, times, outputs), on the original scale.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from joblib import delayed
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._data.inputs import Inputs
from .._data.responses import Layout
from .._data.training import AfterEnd, TrainingData
from .._data.transforms import Link
from .._utils.interpolation import linear_at_times
from .._utils.storage import Rebuilt
from .._utils.threads import Workers, blas_threads
from .._utils.typing import Floats, Ints
from .folds import Folds
from .marginals import Marginals
from .output import FittedOutput
from .product_form import ProductSum
from .program import NotCompiledError, PointFunction, Program
from .queries import Query
from .regimes import Regimes, find_regimes
from .surface import Learner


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
