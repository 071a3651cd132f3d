"""One fitted output: its mean response at once, and its folds and errors at first need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from .._data.cells import Cells, Constants, summarise
from .._data.inputs import Inputs
from .._data.runs import Runs
from .._data.transforms import Link
from .._utils.interpolation import linear_at_times
from .._utils.storage import Rebuilt
from .._utils.typing import Floats, Ints
from .errors import Errors, measure_errors
from .folds import Fold, Folds
from .held_out import HeldOut, Refit, refit
from .marginals import Marginals
from .program import Program
from .queries import Query
from .surface import Learner, Surface


@dataclass(eq=False)
class FittedOutput(Rebuilt):
    """`runs` are on the original scale, and all the rest on the fitted one."""

    runs: Runs
    link: Link
    inputs: Inputs
    folds: Folds
    learner: Learner
    surface: Surface
    fold_learners: Sequence[Learner] = ()  # where a fold's differs from the whole fit's

    _stored = ("errors",)

    @cached_property
    def fitted_runs(self) -> Runs:
        return self.runs.linked_by(self.link)

    @cached_property
    def cells(self) -> Cells:
        return summarise(self.fitted_runs)

    @cached_property
    def constants(self) -> Constants:
        return Constants.of(self.fitted_runs)

    def refit_tasks(self, folds: Sequence[Fold]) -> list[Any]:
        """The fits to the folds, as tasks for joblib."""
        learners = chain(self.fold_learners, repeat(self.learner))
        return [
            delayed(refit)(learner, self.fitted_runs, fold)
            for fold, learner in zip(folds, learners, strict=False)
        ]

    @cached_property
    def refits(self) -> list[Refit]:
        return list(filter(None, Parallel(1)(self.refit_tasks(self.folds.needed))))

    @cached_property
    def later_refits(self) -> list[Refit]:
        """Those of the folds that the errors do not need."""
        later = self.folds.every[len(self.folds.needed) :]
        return [one for fold in later if (one := refit(self.learner, self.fitted_runs, fold))]

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.of(self.cells, self.refits, self.link)

    @cached_property
    def errors(self) -> Errors:
        return measure_errors(
            self.fitted_runs, self.cells, self.held_out, self.surface, self.refits, self.inputs
        )

    def surface_of(self, k: int) -> Surface:
        """The fit to the k-th needed fold; the whole fit if that fold holds none of these runs."""
        fold = self.folds.needed[k]
        return next(
            (one.surface for one in self.refits if np.array_equal(one.fold.test, fold.test)),
            self.surface,
        )

    def mean(self, X: Floats, times: Floats, surface: Surface | None = None) -> Floats:
        """That of the whole fit, or of a refit's `surface`."""
        mean, constants = (
            self.link.hold((surface or self.surface).mean(X, times)),
            self.constants(times),
        )
        return mean if np.isnan(constants).all() else np.where(np.isnan(constants), mean, constants)

    def variance(self, X: Floats, times: Floats) -> Floats:
        """Of the mean response."""
        claimed = self.surface.variance(X, times)
        return self.errors.of_mean(claimed, X, times) * self.constants.varies(times)

    def noise(self, X: Floats, times: Floats) -> Floats:
        """The variance of one run about the mean response."""
        return self.errors.of_noise(X, times) * self.constants.varies(times)

    def refit_variance(self, X: Floats, times: Floats, surface: Surface) -> Floats:
        """Of one run about a refit's `surface`."""
        variance = self.errors.of_mean(surface.variance(X, times), X, times)
        return variance * self.constants.varies(times) + self.noise(X, times)

    def pooled_noise(self, times: Floats) -> Floats:
        """That variance, averaged over the design."""
        return linear_at_times(
            self.errors.grid, self.errors.pooled_noise, times
        ) * self.constants.varies(times)

    def correlation(self, X: Floats) -> Floats:
        """Of the mean's errors between distinct rows."""
        covariance = self.errors.between_rows(self.surface.covariance(X), X)
        deviation = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        correlation = np.clip(covariance / deviation / deviation[:, None], -1, 1)
        np.fill_diagonal(correlation, 1)
        return correlation

    def marginals(self, query: Query, include_noise: bool) -> Marginals:
        variance = query.evaluate(self.variance)
        if include_noise:
            variance += query.evaluate(self.noise)
        law = self.errors.noise_law if include_noise else None
        return Marginals(query.evaluate(self.mean), np.sqrt(variance), self.link, law)

    def emit(self, program: Program, times: Floats, places: Ints, target: int) -> None:
        """Add steps that write the prediction at each time to its place in `target`."""
        constants = self.link.back(self.constants(times))
        varies = np.isnan(constants)
        program.add_linked(
            self.surface.emit(program, times), self.link, varies * 1.0, places, target
        )
        if not varies.all():
            fixed = program.add_linear(
                0, np.zeros((0, len(times))), np.nan_to_num(constants), program.reserve(len(times))
            )
            program.add_linked(fixed, Link(), np.ones(len(times)), places, target)
