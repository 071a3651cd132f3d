"""Fit the separable model by maximum likelihood, with the solver that suits its cells."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._core.kernels import ProductKernel
from ..._core.likelihood import JITTER
from ..._core.optimiser import minimise
from ..._data.cells import Cells, fill_gaps
from ..._data.runs import is_grid
from ..._data.scales import InputScale, choose_scale
from ..._utils.limits import require_separable_times
from ..._utils.typing import Bools, Floats
from .._blend import Fit
from .dense import DenseSolver
from .kronecker import IterativeSolver, KroneckerSolver, product_noise
from .solvers import System
from .surface import Hyperparameters, SeparableSurface, Trend

_MOST_SPLINES = 20
_MOST_SEARCHED = 400  # design points, and times
_MOST_SEARCHED_SCATTERED = 800
_MOST_STARTS = 4
_LEAST_NOISE = 1e-8


@dataclass(frozen=True)
class SeparableSettings:
    kernel: str
    time_kernel: str
    trend: str
    mu: float | None
    nominal: Bools  # (inputs,)
    fits_noise: bool  # false if the noise given is the noise itself, and not a pattern
    rough: bool  # a quick fit, with times scaled to a similar variance, that is to fill gaps

    @property
    def dense_cells(self) -> int:
        """The most that the dense solver takes when the iterative one could."""
        return 500 if self.rough else 1500


@dataclass(frozen=True)
class SeparableData:
    """The standardised data of the separable model."""

    points: Floats  # (n, inputs)
    times: Floats  # (T, 1) on the unit scale
    values: Floats  # (n, T)
    seen: Bools
    noise: Floats  # (n, T)
    trend: Trend

    def system(self, parameters: Hyperparameters) -> System:
        inputs = parameters.kernel(self.points, self.points)
        inputs.flat[:: len(inputs) + 1] += parameters.mu + JITTER
        return System(
            parameters.variance * inputs,
            parameters.time_kernel(self.times, self.times),
            parameters.noise * self.noise,
            self.trend(self.times[:, 0]),
            self.values,
            self.seen,
        )


def fit_separable(cells: Cells, noise: Floats, settings: SeparableSettings) -> tuple[Fit, Floats]:
    """The model, its leave-one-out errors, and the table with its missing cells predicted."""
    require_separable_times(len(cells.times))
    seen, grid = cells.seen, cells.times
    on_grid = is_grid(seen)
    guess = fill_gaps(cells.mean, grid)
    offset = np.full(len(grid), cells.mean[seen].mean())
    if on_grid and settings.trend == "time":
        offset = guess.mean(axis=0)
    scale = np.full(len(grid), (cells.mean - offset)[seen].std() or 1.0)
    if on_grid and settings.rough:
        scale = guess.std(axis=0) + scale / 20
    noise = noise / scale**2
    noise = np.maximum(noise / noise[seen].mean() if settings.fits_noise else noise, _LEAST_NOISE)
    time_scale = choose_scale(grid) if len(grid) > 1 else InputScale(grid[0], np.inf)
    unit = time_scale(grid)
    trend = _choose_trend(unit, seen, settings.trend)
    table = SeparableData(cells.points, unit[:, None], (guess - offset) / scale, seen, noise, trend)

    kind = choose_solver(table, settings.dense_cells)
    parameters = _maximise(table, kind, settings, _first_guess(table, settings))
    solver = kind(table.system(parameters))
    if isinstance(solver, IterativeSolver) and not seen.all():
        table = replace(table, values=np.where(seen, table.values, solver.completed))
        parameters = _maximise(table, kind, settings, parameters)
        solver = kind(table.system(parameters))
    if isinstance(solver, IterativeSolver) and not solver.converged and not settings.rough:
        warnings.warn(
            "The iterative solver ran out of steps, so the mean near missing or noiseless cells "
            "is approximate. The default time_kernel, trend and noise do not rely on it.",
            ConvergenceWarning,
            stacklevel=2,
        )

    noise = parameters.noise * np.where(seen, noise, np.outer(*product_noise(noise, seen)))
    surface = SeparableSurface(
        parameters, solver, cells.points, grid, time_scale, trend, offset, scale, noise
    )
    filled = cells.mean
    if on_grid and not seen.all():
        own = solver.weights @ parameters.time_kernel(table.times, table.times)
        own *= parameters.variance * parameters.mu * scale
        filled = np.where(seen, cells.mean, surface.mean(cells.points, grid) + own)
    return (surface, solver.leave_one_out() * scale), filled


def choose_solver(table: SeparableData, dense_cells: int) -> type:
    """Kronecker where it is exact; else dense for few or scattered cells; else iterative."""
    product = np.outer(*product_noise(table.noise, table.seen))
    if table.seen.all() and np.allclose(table.noise, product, rtol=1e-9, atol=0):
        return KroneckerSolver
    if table.seen.sum() <= dense_cells or not is_grid(table.seen):
        return DenseSolver
    return IterativeSolver


def loss_and_gradient(
    table: SeparableData, parameters: Hyperparameters, kind: type
) -> tuple[float, Floats]:
    """Minus the log-likelihood, and its derivatives for the logarithms that `_pack` lists."""
    system = table.system(parameters)
    solver = kind(system)
    by_inputs, by_times, by_noise = solver.gradients()
    return solver.loss, np.hstack(
        [
            _by_lengths(parameters.kernel, table.points, system.input_covariance, by_inputs),
            _by_lengths(parameters.time_kernel, table.times, system.time_covariance, by_times),
            np.sum(by_inputs * system.input_covariance),
            np.trace(by_inputs) * parameters.variance * parameters.mu,
            np.sum(by_noise * system.noise),
        ]
    )


def _by_lengths(kernel: ProductKernel, U: Floats, covariance: Floats, slope: Floats) -> Floats:
    return 2 * kernel.derivatives(U, covariance, slope, np.zeros(len(U)))[0][: len(kernel.inputs)]


def _choose_trend(unit: Floats, seen: Bools, trend: str) -> Trend:
    """A free value at each time that runs share, else a few splines. Left-out fits need spares."""
    shared = seen.sum(axis=0) >= min(3, len(seen))
    if trend == "constant":
        return Trend.through(unit[:1])
    if shared.all():
        return Trend.through(unit)
    if is_grid(seen) and shared.any():
        return Trend.through(unit[shared])
    n_splines = int(np.clip(min(seen.sum() ** 0.5, len(unit) / 4), 1, _MOST_SPLINES))
    return Trend.through(np.quantile(unit, np.linspace(0, 1, n_splines)))


def _first_guess(table: SeparableData, settings: SeparableSettings) -> Hyperparameters:
    inputs = np.flatnonzero(np.ptp(table.points, axis=0) > 0)
    return Hyperparameters(
        ProductKernel.plain(
            settings.kernel,
            inputs,
            np.full(len(inputs), len(inputs) ** 0.5 / 2),
            settings.nominal[inputs],
        ),
        ProductKernel.plain(settings.time_kernel, np.array([0]), np.array([0.2])),
        1.0,
        0.02 if settings.mu is None else settings.mu,
        0.02 if settings.fits_noise else 1.0,
    )


def _pack(parameters: Hyperparameters) -> Floats:
    scalars = [parameters.variance, max(parameters.mu, JITTER), parameters.noise]
    return np.log(np.hstack([parameters.kernel.lengths, parameters.time_kernel.lengths, scalars]))


def _maximise(
    table: SeparableData, kind: type, settings: SeparableSettings, start: Hyperparameters
) -> Hyperparameters:
    table = _searched_part(table, kind, settings)
    kind = KroneckerSolver if kind is IterativeSolver else kind
    logs, n_lengths = _pack(start), len(start.kernel.inputs) + 1
    free = np.array([True] * (n_lengths + 1) + [settings.mu is None, settings.fits_noise])
    low = np.log([5e-3] * n_lengths + [1e-6, JITTER, _LEAST_NOISE])
    high = np.log([1e3] * n_lengths + [1e3, 1e3, 1e2])

    def unpack(logs: Floats) -> Hyperparameters:
        *lengths, time_length, variance, mu, noise = np.exp(logs)
        return Hyperparameters(
            replace(start.kernel, lengths=np.array(lengths)),
            replace(start.time_kernel, lengths=np.array([time_length])),
            variance,
            mu if settings.mu is None else settings.mu,
            noise,
        )

    def objective(logs: Floats) -> tuple[float, Floats]:
        try:
            return loss_and_gradient(table, unpack(logs), kind)
        except np.linalg.LinAlgError:
            return 1e30, np.zeros(len(logs))

    tolerance = (1e-3 if settings.rough else 1e-5) * np.sqrt(table.seen.sum())
    # Along the likelihood's narrow valleys the search can stall, and a fresh start moves it on.
    loss = np.inf
    for _ in range(1 if settings.rough else _MOST_STARTS):
        before = loss
        logs, loss = minimise(objective, logs, free, (low, high), tolerance)
        if before - loss < 0.1:
            break
    return unpack(logs)


def _searched_part(table: SeparableData, kind: type, settings: SeparableSettings) -> SeparableData:
    """An evenly thinned table, on which the likelihood is cheap enough to be maximised."""
    seen = table.seen
    if kind is DenseSolver:
        most = settings.dense_cells if is_grid(seen) else _MOST_SEARCHED_SCATTERED
        kept = np.random.default_rng(0).permutation(np.flatnonzero(seen))[:most]
        seen = np.zeros_like(seen)
        seen.flat[kept] = True
        rows, columns = np.flatnonzero(seen.any(axis=1)), np.flatnonzero(seen.any(axis=0))
    else:
        rows, columns = (
            np.linspace(0, size - 1, min(size, _MOST_SEARCHED)).astype(np.int64)
            for size in seen.shape
        )
    block = np.ix_(rows, columns)
    trend = _choose_trend(table.times[columns, 0], seen[block], settings.trend)
    parts = table.values[block], seen[block], table.noise[block]
    return SeparableData(table.points[rows], table.times[columns], *parts, trend)
