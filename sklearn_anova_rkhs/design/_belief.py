"""One number's posterior at a set of candidates, which can be conditioned on runs not yet made."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from .._core.output import FittedOutput
from .._core.posterior import Posterior
from .._core.queries import Query
from .._data.design_points import distinct_rows
from .._study.model_error import ModelError, model_error
from .._study.subject import Subject
from .._utils.typing import Floats


@dataclass(frozen=True)
class Target:
    """The one number that a goal is about: an output on its fitted scale, or a summary."""

    subject: Subject
    response: int | None  # None stands for all of them, for accuracy

    @property
    def posterior(self) -> Posterior:
        return cast(Posterior, self.subject.posterior)

    def on_fitted_scale(self, value: float) -> float:
        if not self.subject.is_direct:
            return value
        link = self._outputs[0].link
        with np.errstate(invalid="ignore"):
            found = float(link.forward(np.array(value, dtype=np.float64)))
        if not np.isfinite(found):
            raise ValueError(
                f"threshold={value!r} is outside what transform={link.name!r} can give."
            )
        return found

    def mean(self, X: Floats, refit: int | None = None) -> Floats:
        """Not held to the output's range, which would hide where it is lowest."""
        if not self.subject.is_direct:
            return self.subject.evaluate(X, refit).reshape(len(X), -1)[:, self.response]
        output = self._outputs[0]
        surface = output.surface if refit is None else output.surface_of(refit)
        return Query(self.subject.received(X), self._times).evaluate(surface.mean)[:, 0]

    def variance(self, X: Floats, of_noise: bool = False) -> Floats:
        """Of several responses, the mean share of each output's own variance."""
        query = Query(self.subject.received(X), self._times)
        tables = [
            query.evaluate(one.noise if of_noise else one.variance).mean(axis=1)
            for one in self._outputs
        ]
        if self.response is not None and self.subject.is_direct:
            return tables[0]
        return np.mean(tables / self._sizes[:, None], axis=0) * self._summary_scale

    def disagreement(self, X: Floats) -> Floats:
        """The mean square distance of the refits from the whole fit, in the units of `variance`."""
        query, squares = Query(self.subject.received(X), self._times), np.zeros(len(X))
        for output, size in zip(self._outputs, self._sizes, strict=True):
            mean = query.evaluate(output.surface.mean)
            for one in output.refits:
                squares += (
                    np.mean((query.evaluate(one.surface.mean) - mean) ** 2, axis=1)
                    / size
                    / len(output.refits)
                )
        return squares * (
            self._sizes[0]
            if self.response is not None and self.subject.is_direct
            else self._summary_scale / len(self._outputs)
        )

    def correlation(self, X: Floats) -> Floats:
        points, row = distinct_rows(self.subject.received(X))
        return (sum(output.correlation(points) for output in self._outputs) / len(self._outputs))[
            np.ix_(row, row)
        ]  # type: ignore[index]

    @cached_property
    def _outputs(self) -> list[FittedOutput]:
        outputs = self.posterior.outputs
        self.posterior.refit(outputs)
        return (
            outputs
            if self.response is None or not self.subject.is_direct
            else [outputs[self.response % len(outputs)]]
        )

    @cached_property
    def _times(self) -> Floats:
        times = self.subject.grid
        if self.response is not None and self.subject.is_direct:
            return times[[self.response // len(self.posterior.outputs)]]
        return times[:: -(-len(times) // 16)]

    @cached_property
    def _sizes(self) -> Floats:
        return np.array([output.cells.total_variance.mean() or 1.0 for output in self._outputs])

    @cached_property
    def _summary_scale(self) -> float:
        """A summary's held-out error, over the curves' own."""
        if self.response is None:
            return 1.0
        curves = np.mean([one.held_out.mean_square.mean() for one in self._outputs] / self._sizes)
        return float(
            cast(ModelError, model_error(self.subject)).square.ravel()[self.response]
            / max(curves, 1e-300)
        )


@dataclass
class Belief:
    covariance: Floats
    noise: Floats

    @property
    def variance(self) -> Floats:
        return np.maximum(self.covariance.diagonal(), 1e-300)

    def condition(self, candidate: int) -> None:
        """As if a run there had been made. Its value does not change the variances."""
        column = self.covariance[candidate].copy()
        self.covariance -= np.outer(
            column, column / (column[candidate] + self.noise[candidate] + 1e-300)
        )

    def reductions(self, weights: Floats) -> Floats:
        """The weighted sum of what a run at each candidate takes off all the variances."""
        return weights @ self.covariance**2 / (self.variance + self.noise)
