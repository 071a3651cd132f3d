"""A fitted model's held-out error, in the terms of the responses under study."""

from dataclasses import dataclass

import numpy as np

from .._core.folds import Fold
from .._core.output import FittedOutput
from .._core.queries import Query
from .._data.cells import fill_gaps, time_average
from .._data.runs import is_grid
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats
from .subject import Subject

_N_SAMPLES, _MOST_TIMES = 2048, 32


@dataclass(frozen=True)
class ModelError:
    """Each array has the shape of the responses."""

    square: Floats  # mean square error at held-out design points
    unresolved: Floats  # the part of it that is not noise
    waves: Floats  # the belief that this part is a wave, which any input may drive
    credit: Floats  # multiplies these, for a whole fit that is far better than the refits
    n_points: Floats
    left_out: Floats  # the share of them that a refit lacks
    dof: Floats  # how many of the points carry the variance: few, if the response is skewed
    noise: Floats  # of one run; NaN where summaries or other steps hide it
    run_square: Floats  # mean square error in held-out runs
    run_variance: Floats  # of the runs about their mean
    overshoot: Floats  # see `_overshoot`
    known: Floats  # 0 at times that an output's runs do not reach

    @property
    def cv_r2(self) -> Floats:
        return 1 - self.run_square / np.where(self.run_variance > 0, self.run_variance, np.nan)

    def pooled(self, weights: Floats) -> "ModelError":
        """The mean over the first axis. `weights` multiply variances; counts go by their share."""
        shares = weights * self.run_variance
        shares = shares / np.maximum(shares.sum(axis=0), 1e-300)
        counts = ("waves", "credit", "n_points", "left_out", "dof", "known")
        means = {
            name: np.sum(
                np.where(weights > 0, values, 0) * (shares if name in counts else weights), axis=0
            )
            for name, values in vars(self).items()
        }
        return ModelError(**means)


def model_error(subject: Subject) -> ModelError | None:
    """None for a model of another package, which does not say."""
    if (posterior := subject.posterior) is None:
        return None
    posterior.refit(posterior.outputs)
    times, shape = subject.grid, subject.responses.shape
    sample = subject.received(subject.law.sample(_N_SAMPLES, np.random.default_rng(0)))
    by_output = [_at_times(output, times, sample) for output in posterior.outputs]
    own = ModelError(
        **{
            name: np.stack([vars(one)[name] for one in by_output], axis=1)
            for name in vars(by_output[0])
        }
    )
    if subject.is_linear:
        return ModelError(**{name: values.reshape(shape) for name, values in vars(own).items()})

    # Through summaries and transforms, held-out runs and their predictions go the same way.
    typical = own.pooled(own.known).pooled(1 / np.maximum(own.run_variance.mean(axis=0), 1e-300))
    folds = posterior.outputs[0].folds.needed
    blocks = [np.zeros((2, 0, len(times), len(by_output)))]
    for k, fold in enumerate(folds):
        predicted = posterior.fitted_mean(Query(posterior.points[fold.test], times), k)
        errors = np.stack([_errors_at(output, fold, times) for output in posterior.outputs], axis=2)
        blocks.append(np.array([predicted, predicted + errors]))
    predicted, observed = (
        subject.respond(block) if len(block) else np.full((1, *shape), np.nan)
        for block in np.concatenate(blocks, axis=1)
    )
    square, ones = np.mean((observed - predicted) ** 2, axis=0), np.ones(shape)
    return ModelError(
        square=square,
        unresolved=square * typical.unresolved / np.maximum(typical.square, 1e-300),
        waves=typical.waves * ones,
        credit=typical.credit * ones,
        n_points=len(posterior.points) * ones,
        left_out=typical.left_out * ones,
        dof=carrying_count(observed - observed.mean(axis=0))
        * len(posterior.points)
        / len(observed),
        noise=np.nan * ones,
        run_square=square,
        run_variance=observed.var(axis=0),
        overshoot=observed.var(axis=0)
        * typical.overshoot
        / np.maximum(typical.run_variance, 1e-300),
        known=own.known.reshape(shape) if subject.is_direct else ones,
    )


def carrying_count(deviations: Floats) -> Floats:
    """How many rows the sum of squares rests on, by Satterthwaite's rule: a third, if normal."""
    size = np.fmax.reduce(np.abs(deviations), axis=0)
    squares = np.nan_to_num(deviations / np.where(size > 0, size, 1)) ** 2
    return np.maximum(squares.sum(axis=0) ** 2 / np.maximum(np.sum(squares**2, axis=0), 1), 1)


def _at_times(output: FittedOutput, times: Floats, sample: Floats) -> ModelError:
    cells, held, errors, grid = output.cells, output.held_out, output.errors, output.runs.times
    square = time_average(held.errors**2, held.cells.seen) if len(held.fold) else np.nan * grid
    noise = errors.pooled_noise.copy()
    if errors.replicates.exist:
        noise *= time_average(cells.inverse_counts, cells.seen)
    independent = noise * (1 - errors.replicates.shared)
    n_points, dof = (
        cells.seen.sum(axis=0),
        carrying_count(cells.mean - time_average(cells.mean, cells.seen)),
    )
    if not is_grid(cells.seen):  # no time has many points, but each borrows from its neighbours
        n_points, dof = np.full(len(grid), len(cells.ids)), np.full(len(grid), len(cells.ids) / 3)
    beyond = np.abs(times - np.clip(times, grid[0], grid[-1])) > np.ptp(grid) / 20
    trained = [len(one.fold.train) / len(output.runs.points) for one in output.refits]

    def read(curve: Floats) -> Floats:
        return linear_at_times(grid, curve, times)

    def read_variance(curve: Floats) -> Floats:
        return read(curve) * output.constants.varies(times)

    return ModelError(
        square=read_variance(square),
        unresolved=read_variance(np.maximum(square - independent, 0)),
        waves=np.full(len(times), errors.waves),
        credit=read(errors.credit),
        n_points=read(n_points),
        left_out=np.full(len(times), 1 - np.mean(trained or [0])),
        dof=read(dof),
        noise=read_variance(errors.pooled_noise),
        run_square=read_variance(held.mean_square + 0 * square),
        run_variance=read_variance((held.cells if len(held.fold) else cells).total_variance),
        overshoot=_overshoot(output, times, sample),
        known=np.where(beyond, 0.0, 1.0),
    )


def _overshoot(output: FittedOutput, times: Floats, sample: Floats) -> Floats:
    """The covariance of the mean response with its error, where it passes all the runs' values.

    No fold tests such a corner, and its errors share one sign, so they do not average out.
    """
    some = np.unique(times)
    some = some[np.unique(np.linspace(0, len(some) - 1, _MOST_TIMES).astype(np.int64))]
    points = output.cells.points[: 4 * _N_SAMPLES]
    seen, values = (Query(X, some).evaluate(output.mean) for X in (points, sample))
    past = np.array([values > seen.max(axis=0), values < seen.min(axis=0)])
    if not (rows := past.any(axis=(0, 2))).any():
        return np.zeros(len(times))
    products = (values - values.mean(axis=0))[rows] * np.sqrt(output.variance(sample[rows], some))
    return np.interp(times, some, np.hypot(*np.sum(products * past[:, rows], axis=1)) / len(sample))


def _errors_at(output: FittedOutput, fold: Fold, times: Floats) -> Floats:
    held = output.held_out
    row = held.rows_of(fold.test)
    errors = np.zeros((len(row), len(output.runs.times)))
    errors[row >= 0] = fill_gaps(held.errors[row[row >= 0]], output.runs.times)
    return linear_at_times(output.runs.times, errors, times)
