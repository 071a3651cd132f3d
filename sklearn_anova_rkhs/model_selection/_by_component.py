"""A method for numbers, applied to curves through their principal components."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._core.product_form import ProductSum, add_product_sums
from .._core.program import Program
from .._core.surface import Learner, Surface
from .._data.cells import fill_gaps, summarise
from .._data.runs import Runs
from .._utils.interpolation import at_times, linear_at_times
from .._utils.typing import Floats

_MOST_COMPONENTS = 12
_LEAST_SHARE = 1e-7
_ONE_TIME = np.zeros(1)


@dataclass(frozen=True)
class ComponentwiseSurface:
    n_inputs: int
    grid: Floats
    curves: Floats  # (1 + components, T) the mean curve, then the loadings
    scores: list[Surface]
    rest: Floats  # (T,) the variance that the components leave out

    def mean(self, X: Floats, times: Floats) -> Floats:
        scores = [np.ones((len(X), 1)), *(score.mean(X, _ONE_TIME) for score in self.scores)]
        return np.hstack(scores) @ at_times(self.grid, self.curves, times)

    def variance(self, X: Floats, times: Floats) -> Floats:
        scores = [np.zeros((len(X), 1)), *(score.variance(X, _ONE_TIME) for score in self.scores)]
        return np.hstack(scores) @ at_times(self.grid, self.curves, times) ** 2

    def noise(self, times: Floats) -> Floats:
        noise = np.array([0, *(score.noise(_ONE_TIME)[0] for score in self.scores)])
        return linear_at_times(self.grid, self.rest + noise @ self.curves**2, times)

    def covariance(self, X: Floats) -> Floats:
        parts = (
            score.covariance(X) * np.mean(curve**2)
            for score, curve in zip(self.scores, self.curves[1:], strict=True)
        )
        return sum(parts, np.zeros((len(X), len(X))))

    def product_sum(self, times: Floats) -> ProductSum | None:
        parts = []
        for score, curve in zip(
            self.scores, at_times(self.grid, self.curves[1:], times), strict=True
        ):
            if (part := score.product_sum(_ONE_TIME)) is None:
                return None
            parts.append(replace(part, loadings=part.loadings * curve))
        return add_product_sums(parts, self.n_inputs, len(times))

    def emit(self, program: Program, times: Floats) -> int:
        mean, *loadings = at_times(self.grid, self.curves, times)
        target = program.add_linear(0, np.zeros((0, len(times))), mean, program.reserve(len(times)))
        for score, curve in zip(self.scores, loadings, strict=True):
            program.add_linear(score.emit(program, _ONE_TIME), curve[None], 0 * curve, target)
        return target


@dataclass(frozen=True)
class ComponentwiseLearner:
    learner: Learner

    def fit(self, runs: Runs) -> ComponentwiseSurface:
        cells = summarise(runs)
        table = fill_gaps(cells.mean, cells.times)
        mean = table.mean(axis=0)
        left, sizes, right = randomized_svd(table - mean, _MOST_COMPONENTS, random_state=0)
        weights, surfaces, rest = cells.counts.max(axis=1), [], table - mean
        for score, size, curve in zip(left.T, sizes, right, strict=True):
            if size**2 <= _LEAST_SHARE * sizes[0] ** 2:
                break
            surfaces.append(
                self.learner.fit(
                    Runs(runs.points, cells.ids, weights, _ONE_TIME, size * score[:, None])
                )
            )
            rest -= np.outer(size * score, curve)
            # After a component that is mostly noise, the smaller ones are too.
            if surfaces[-1].noise(_ONE_TIME)[0] > 0.8 * size**2 / len(score):
                break
        curves = np.vstack([mean, right[: len(surfaces)]])
        return ComponentwiseSurface(
            runs.points.shape[1], cells.times, curves, surfaces, np.mean(rest**2, axis=0)
        )
