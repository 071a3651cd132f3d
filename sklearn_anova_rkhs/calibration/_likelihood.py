"""The observations' law given the inputs (Kennedy and O'Hagan 2001; Higdon et al. 2008).

    observed = mean(x) + the emulator's error + a run's noise + discrepancy + measurement noise

The first three errors are correlated over times and outputs, and are held as a few leading shapes
plus a diagonal. So each evaluation solves a small system, by Woodbury's identity.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any, Literal, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.utils import gen_batches

from .._core.kernels import gram
from .._core.posterior import Posterior
from .._study.scores import from_scores, normal_scores
from .._study.subject import Subject
from .._utils.interpolation import linear_at_times
from .._utils.messages import position_of
from .._utils.options import is_auto, read_numbers
from .._utils.typing import Floats
from ._emulator import Emulator
from ._observed import Observations

Size: TypeAlias = Literal["auto"] | float | Sequence[float] | Mapping[str, float] | ArrayLike

_N_ANCHORS = 64
_MOST_SHAPES, _N_DISCREPANCY_SHAPES = 12, 16
_DISCREPANCY_LENGTH = 0.3  # of the span of the times
_MOST_OWN_SIZES = 4  # outputs that each get their own inferred sizes; more share theirs
# An inferred deviation is log-normal about this share of its output's spread under the prior.
_TYPICAL_SIZE, _LOG_SPREAD = 0.03, 1.8
_OWN_SPREAD = 0.4  # of the logarithm of the emulator's error at one point, about its typical size


@dataclass(frozen=True)
class Anchors:
    """The emulator's deviations cost far more than its mean, so a few are smoothed between."""

    centres: Floats  # (anchors, inputs) in whitened scores
    whiten: Floats
    log_deviations: Floats  # (2, anchors, cells)

    def at(self, scores: Floats, cells: Any) -> Floats:
        distances = cdist(scores @ self.whiten, self.centres, "sqeuclidean")
        return np.exp(softmax(-distances, axis=1) @ self.log_deviations[:, :, cells])


class Likelihood:
    """Its parameters are the normal scores of the inputs that vary, then those of the inferred
    sizes, and last that of the emulator's own error.
    """

    def __init__(
        self, subject: Subject, table: Observations, noise: Size, discrepancy: Size, rng: Generator
    ) -> None:
        self.law, self.table, self.emulator = subject.law, table, Emulator(subject, table)
        self.names, links = subject.responses.output_names, self.emulator.links
        self.n_inputs, self.seen = int(self.law.varies.sum()), np.flatnonzero(table.seen)
        self.output = np.tile(np.arange(len(links)), len(table.times))
        with np.errstate(invalid="ignore", divide="ignore"):
            fitted = np.column_stack(
                [link.forward(column) for link, column in zip(links, table.values.T, strict=True)]
            )
        if (outside := table.seen & ~np.isfinite(fitted)).any():
            raise ValueError(
                f"`observed` has values that transform={links[0].name!r} cannot take, such as "
                f"{table.values[outside][0]:g}."
            )
        self.observed = fitted.ravel()[self.seen]

        self.prior_scores = normal_scores(512, self.n_inputs, rng)
        self.prior_means = self.emulator.mean(from_scores(self.law, self.prior_scores))
        if np.isnan(self.prior_means).any(axis=1).mean() > 0.95:
            raise ValueError("The model fails, with NaN, nearly everywhere under the prior.")
        spread = np.nanstd(self.prior_means, axis=0).reshape(table.values.shape)
        counted = table.seen | ~table.seen.any(axis=0)
        self.scale = np.sqrt(np.sum(spread**2 * counted, axis=0) / counted.sum(axis=0))
        self.scale = np.where(
            self.scale > 0,
            self.scale,
            np.nan_to_num(np.fmax.reduce(np.abs(fitted), axis=0)) + 1e-100,
        )

        # Sizes are given in the outputs' units, and so are divided by the link's slope.
        typical = np.where(
            table.seen, fitted, np.nanmedian(self.prior_means, axis=0).reshape(fitted.shape)
        )
        self.slopes = np.abs(
            np.column_stack(
                [link.slope(column) for link, column in zip(links, typical.T, strict=True)]
            )
        ).ravel()
        self.given = [
            self._read_size(name, size)
            for name, size in (("noise", noise), ("discrepancy", discrepancy))
        ]
        if table.labels is None and self.given[0] is None and self.given[1] is None:
            self.given[1] = np.zeros(len(self.output))  # for numbers the two cannot be told apart
        self.n_sizes = (
            len(links) if table.labels is not None and len(links) <= _MOST_OWN_SIZES else 1
        )
        self.n_parameters = (
            self.n_inputs
            + self.n_sizes * sum(size is None for size in self.given)
            + (subject.posterior is not None)
        )
        self.shapes = [self._leading(self.emulator.shapes(noisy)) for noisy in (False, True)]
        # Shapes fit the errors that they were drawn from better than they fit new ones.
        n_points = len(subject.posterior.points) if subject.posterior else 1
        self.inflation = np.sqrt(1 + 2 * self.shapes[0].shape[1] / n_points)
        self.smooth = self._discrepancy_shapes()
        self.focus(self.prior_scores)

    def focus(self, parameters: Floats) -> None:
        """Take the emulator's deviations near these points."""
        scores = parameters[:, : self.n_inputs]
        some = scores[:: -(-len(scores) // _N_ANCHORS)]
        whiten = np.linalg.inv(
            np.linalg.cholesky(np.atleast_2d(np.cov(scores.T)) + 1e-12 * np.eye(self.n_inputs))
        ).T
        deviations = self.emulator.deviations(from_scores(self.law, some))
        self.anchors = Anchors(
            some @ whiten, whiten, np.log(deviations + 1e-9 * self.scale[self.output])
        )

    def sizes(self, parameters: Floats) -> Floats:
        """(2, rows, cells): the deviations of the measurement noise and of the discrepancy."""
        found, at = [], self.n_inputs
        for given in self.given:
            if given is None:
                inferred = (
                    self.scale
                    * _TYPICAL_SIZE
                    * np.exp(_LOG_SPREAD * parameters[:, at : at + self.n_sizes])
                )
                at += self.n_sizes
            found.append(
                inferred[:, self.output]
                if given is None
                else np.broadcast_to(given, (len(parameters), len(given)))
            )
        return np.array(found)

    def errors(self, parameters: Floats, cells: Any) -> tuple[Floats, Floats]:
        """The covariance at some cells: a (rows, cells, shapes) factor, and a diagonal."""
        noise, discrepancy = self.sizes(parameters)[:, :, cells]
        mean, run = self.inflation * self.anchors.at(parameters[:, : self.n_inputs], cells)
        if self.emulator.subject.posterior:  # a run's noise is of a known size, unlike this
            mean = mean * np.exp(_OWN_SPREAD * parameters[:, -1:])
        deviations = mean, run, discrepancy
        tables = [table[cells] for table in (*self.shapes, self.smooth)]
        diagonal = noise**2 + (1e-6 * self.scale[self.output[cells]]) ** 2
        for deviation, table in zip(deviations, tables, strict=True):
            diagonal += deviation**2 * np.maximum(1 - np.sum(table**2, axis=1), 0)
        return np.concatenate(
            [
                deviation[..., None] * table
                for deviation, table in zip(deviations, tables, strict=True)
            ],
            axis=2,
        ), diagonal

    def residuals(self, parameters: Floats) -> Floats:
        return (
            self.observed
            - self.emulator.mean(from_scores(self.law, parameters[:, : self.n_inputs]))[
                :, self.seen
            ]
        )

    def misfit(self, parameters: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """The squared Mahalanobis distance, infinite for a failed run, and the log determinant."""
        squares, log_det = np.empty((2, len(parameters)))
        for rows in gen_batches(len(parameters), max(1, 20_000 // len(self.seen))):
            factor, diagonal = self.errors(parameters[rows], self.seen)
            # One more column carries the residual, whose distance is then the last pivot.
            white = (
                np.concatenate([factor, np.nan_to_num(residuals[rows, :, None])], axis=2)
                / np.sqrt(diagonal)[..., None]
            )
            pivots = np.linalg.cholesky(
                white.swapaxes(1, 2) @ white * (1 + 1e-13 * np.eye(white.shape[2]))
                + np.eye(white.shape[2])
            ).diagonal(0, 1, 2)
            squares[rows], log_det[rows] = (
                pivots[:, -1] ** 2 - 1,
                2 * np.log(pivots[:, :-1]).sum(axis=1) + np.log(diagonal).sum(axis=1),
            )
        return np.where(np.isnan(residuals).any(axis=1), np.inf, squares), log_det

    def __call__(self, parameters: Floats) -> Floats:
        return -np.add(*self.misfit(parameters, self.residuals(parameters))) / 2

    def forecast(self, parameters: Floats, rng: Generator, include_noise: bool) -> Floats:
        """(rows, times, outputs) draws of the real system, given the observations."""
        mean = self.emulator.mean(from_scores(self.law, parameters[:, : self.n_inputs]))
        for rows in gen_batches(len(parameters), 64):
            factor, diagonal = self.errors(parameters[rows], slice(None))
            weighted = (factor[:, self.seen] / diagonal[:, self.seen, None]).swapaxes(1, 2)
            precision = weighted @ factor[:, self.seen] + np.eye(factor.shape[2])
            centre = np.linalg.solve(
                precision, weighted @ (self.observed - mean[rows][:, self.seen])[..., None]
            )
            spread = np.linalg.solve(
                np.linalg.cholesky(precision).swapaxes(1, 2), rng.standard_normal(centre.shape)
            )
            diagonal -= 0 if include_noise else self.sizes(parameters[rows])[0] ** 2
            mean[rows] += (factor @ (centre + spread))[..., 0] + rng.normal(
                0, np.sqrt(np.maximum(diagonal, 0))
            )
        block = mean.reshape(len(mean), *self.table.values.shape)
        return np.stack(
            [link.back(block[..., k]) for k, link in enumerate(self.emulator.links)], axis=2
        )

    def _read_size(self, name: str, size: Any) -> Floats | None:
        if is_auto(size):
            return None
        if isinstance(size, Mapping | pd.Series):
            by_name = {
                self.names[position_of(key, self.names, "output")]: value
                for key, value in size.items()
            }
            size = [
                by_name.get(own, np.nan if seen else 0)
                for own, seen in zip(self.names, self.table.seen.sum(axis=0), strict=True)
            ]
        own_shape, values = (self.table.n_own, len(self.names)), np.asarray(size)
        if values.ndim and values.size == prod(own_shape) and self.table.labels is not None:
            order = np.argsort(self.table.times[: own_shape[0]])
            table = read_numbers(name, values.ravel(), values.size, "deviations >= 0").reshape(
                own_shape
            )
            return (
                linear_at_times(self.table.times[order], table[order].T, self.table.times).T.ravel()
                / self.slopes
            )
        expected = (
            "'auto', or a deviation >= 0: one, one for each output, or one for each value of a run"
        )
        return read_numbers(name, size, len(self.names), expected)[self.output] / self.slopes

    def _leading(self, shapes: Floats) -> Floats:
        """Folds show only the leading shapes, so some of each cell's variance stays its own."""
        if not shapes.size or len(shapes) == 1:
            return shapes[:, :0]
        left, sizes, _ = np.linalg.svd(shapes, full_matrices=False)
        rank = min(_MOST_SHAPES, int(np.sum(sizes > 0.03 * sizes[0])))
        n_points = len(cast(Posterior, self.emulator.subject.posterior).points)
        return left[:, :rank] * sizes[:rank] * np.sqrt(max(1 - 2 / n_points, 0))

    def _discrepancy_shapes(self) -> Floats:
        times, given = self.table.times, self.given[1]
        if len(times) == 1 or (given is not None and not given.any()):
            return np.zeros((len(self.output), 0))
        knots = np.linspace(times.min(), times.max(), 64)
        correlation = partial(gram, "matern32", v=knots, length=_DISCREPANCY_LENGTH * np.ptp(times))
        sizes, vectors = (
            part[..., -_N_DISCREPANCY_SHAPES:] for part in np.linalg.eigh(correlation(knots))
        )
        shapes = correlation(times) @ vectors / np.sqrt(sizes)
        return np.kron(
            shapes / np.linalg.norm(shapes, axis=1, keepdims=True), np.eye(len(self.names))
        )
