"""The size of one output's errors, as refitted folds show it.

A surface claims a variance M for its mean and a nugget N about it. Held-out errors give the factor
phi(x, t) that makes those claims true. Then, with R the variance between replicates,

    mean response:  phi (M + (1 - b) N) + what no fold can show
    one run adds:   R + phi b N

where b is the share of the nugget that is noise, and not detail that the surface has missed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from .._data.cells import Cells, Constants, fill_gaps, time_average
from .._data.design_points import distinct_rows
from .._data.inputs import Inputs
from .._data.runs import Runs
from .._utils.interpolation import linear_at_times
from .._utils.typing import Bools, Floats, Ints
from .held_out import HeldOut, Refit
from .noise_law import NoiseLaw, fit_noise_law
from .nugget import split_nugget
from .queries import at_cells
from .replicates import Replicates
from .spread import Spread, fit_spread
from .surface import Surface
from .unseen import Unseen, find_unseen, has_few_levels

_N_PROBES = 128
_N_SHAPES = 400
_LEVELS = np.linspace(0.92, 0.98, 7)


@dataclass(frozen=True)
class Errors:
    """On the fitted scale. Tables are (len(X), times), and curves are on `grid`."""

    grid: Floats
    misfit: Spread  # phi
    gain: Floats  # (T,) multiplies M
    credit: Floats  # (T,) under 1 where the whole fit claims far less error than the refits
    detail: Floats  # (T,) (1 - b) N
    nugget_noise: Floats  # (T,) b N
    waves: float  # the belief that the detail is a wave
    replicates: Replicates
    unseen: Unseen
    mean_shapes: (
        Floats  # (shapes, T), whose products give the correlation between times and outputs
    )
    noise_shapes: Floats
    noise_law: NoiseLaw | None
    held_out_variance: Floats  # (m, T) of each held-out run, with a scale from the other folds

    def of_mean(self, claimed: Floats, X: Floats, times: Floats) -> Floats:
        U = self.unseen.inputs.to_unit(X)
        gain, detail = linear_at_times(self.grid, np.array([self.gain, self.detail]), times)
        variance = self.misfit(U, times) * (claimed * gain + detail) + self.unseen.variance(
            X, times
        )
        return (
            variance + self.replicates.in_every_mean(U, times)
            if self.replicates.shared
            else variance
        )

    def of_noise(self, X: Floats, times: Floats) -> Floats:
        U = self.unseen.inputs.to_unit(X)
        if self.replicates.exist:
            return self.replicates.variance(U, times)
        return self.misfit(U, times) * linear_at_times(self.grid, self.nugget_noise, times)

    def between_rows(self, claimed: Floats, X: Floats) -> Floats:
        """The covariance of the mean's errors at distinct rows, but for the changes of phi."""
        level = self.misfit.level
        covariance = claimed * np.mean(level * self.gain) + self.unseen.covariance(X)
        covariance.flat[:: len(X) + 1] += np.mean(level * self.detail)
        return (
            covariance
            + self.replicates.in_every_mean(self.unseen.inputs.to_unit(X[:1]), self.grid).mean()
        )

    @property
    def pooled_noise(self) -> Floats:
        """(T,) the variance of one run about the mean response, averaged over the design."""
        return self.replicates.variance.level + self.misfit.level * self.nugget_noise


def measure_errors(
    runs: Runs,
    cells: Cells,
    held: HeldOut,
    surface: Surface,
    refits: Sequence[Refit],
    inputs: Inputs,
) -> Errors:
    """Scale the claims of `surface` by how those of its refits held up."""
    grid, varies = cells.times, Constants.of(runs).varies(cells.times)
    replicates, U = Replicates.of(runs, cells, inputs), inputs.to_unit(held.cells.points)
    in_means = replicates.in_means(U, held.cells)
    usable = held.cells.seen & varies
    scatter = time_average(in_means, usable)

    surfaces = [surface, *(one.surface for one in refits)]
    least = 1e-24 * cells.total_variance + 1e-300
    nuggets = np.array([np.maximum(one.noise(grid) - scatter, 0) + least for one in surfaces])
    claimed = held.evaluate([one.variance for one in surfaces[1:]]) + nuggets[1:][held.fold]
    squares = np.where(usable, held.errors**2 / (claimed + in_means), 0)
    misfit, factor = fit_spread(U, inputs.n_levels > 0, grid, squares, usable.astype(float))
    if not usable.any():  # one design point
        misfit = Spread(grid, np.ones(len(grid)))
    squares /= np.where(factor > 0, factor, 1)
    misfit = misfit.scaled(_tail_factor(squares, usable))

    # Only the refits' claims were tested. A slightly lower one from the whole fit is their chance,
    # and a far lower one is half believed. A higher one stands, up to the output's variance: the
    # whole search may have ended worse than theirs did.
    ratio, n_inputs = _claim_ratio(surfaces, nuggets, cells, inputs), int(inputs.varies.sum())
    unexplained = np.clip(held.mean_square.sum() / (cells.total_variance.sum() + 1e-300), 1e-12, 1)
    credit = np.minimum(2 * ratio, 1)
    # Several components share each of a curve's kernels, so its claims are less overfitted.
    believed = np.sqrt(credit) if len(grid) == 1 else np.minimum(1.5 * ratio, 1)
    gain = np.clip(ratio, believed, 1 / unexplained) / np.maximum(ratio, 1e-100)
    noise_share, waves = split_nugget(
        squares[usable], len(held.fold), cells, n_inputs, float(unexplained), nuggets[0].mean()
    )
    noise_share *= not replicates.exist
    nugget = nuggets[0] * gain
    # Where noise makes up most of an error, a small phi says little about the mean, and the
    # part of a large one that falls on the replicates' known noise belongs to the mean.
    noisy = (scatter + noise_share * nugget) / (time_average(claimed, usable) + scatter + least)
    level = np.maximum(misfit.level, 1e-300)
    # Nor does a small phi speak for what the whole fit claims beyond the refits.
    tested = (1 - np.minimum(noisy, 1)) / np.maximum(ratio, 1)
    lift = 1 + (1 - tested) * np.maximum(1 / level - 1, 0)
    excess = np.maximum(1 - (1 + np.sqrt(2 / len(cells.ids))) / level, 0) * scatter

    others = [_tail_factor(squares, usable & (held.fold != k)[:, None]) for k in range(len(refits))]
    factor *= np.array(others)[held.fold, None]
    run_variance = (
        factor * claimed + np.maximum(factor - 1, 0) * in_means + replicates.variance(U, grid)
    )
    run_variance = np.where(usable, run_variance, np.nan)

    # A refit's departure from the whole fit is a draw of the mean's error.
    deviation = np.sqrt(np.where(run_variance > 0, run_variance, np.nan))
    fitted = (
        at_cells(surface.mean, held.cells.points, grid, held.cells.seen) if refits else held.mean
    )
    detail = (1 - noise_share) * nugget
    missed = (held.cells.mean - fitted) * np.sqrt(detail / (nugget + scatter))
    noise_shapes = held.errors / deviation, held.cells.ids
    if replicates.exist and runs.linked:
        noise_shapes = _replicate_departures(
            runs, cells, replicates.variance(inputs.to_unit(cells.points), grid)
        )
    return Errors(
        grid=grid,
        misfit=misfit,
        gain=gain * lift,
        credit=credit,
        detail=detail + excess,
        nugget_noise=noise_share * nugget,
        waves=waves,
        replicates=replicates,
        unseen=find_unseen(surface, inputs, cells),
        mean_shapes=_sketch((fitted - held.mean + missed) / deviation, held.cells.ids, grid),
        noise_shapes=_sketch(*noise_shapes, grid),
        noise_law=fit_noise_law(runs, held, deviation)
        if noisy.mean() > 0.5 or replicates.exist
        else None,
        held_out_variance=run_variance.astype(np.float32),
    )


def _tail_factor(squares: Floats, usable: Bools) -> float:
    """What makes normal intervals near 95% hold that share of these squared standard errors.

    Their mean is 1, which stands unless their quantiles differ from it by more than chance.
    """
    n = usable.any(axis=1).sum()
    if n < 2 or not squares[usable].any():
        return 1.0
    ratios = np.quantile(squares[usable], _LEVELS) / chdtri(1, 1 - _LEVELS)
    log = 2 * np.log(np.mean(np.sqrt(ratios)) + 1e-3)
    return float(
        np.exp(log - np.clip(log, -(n**-0.5), n**-0.5)) * (stdtrit(n, 0.975) / ndtri(0.975)) ** 2
    )


def _claim_ratio(surfaces: list[Surface], nuggets: Floats, cells: Cells, inputs: Inputs) -> Floats:
    """The whole fit's typical claim over a refit's."""
    if len(surfaces) == 1:
        return np.ones(len(cells.times))
    probes, times = _probes(cells.points, inputs), cells.times[:: -(-len(cells.times) // 64)]
    claims = nuggets + [
        np.interp(cells.times, times, one.variance(probes, times).mean(axis=0)) for one in surfaces
    ]
    return claims[0] / np.median(claims[1:], axis=0)


def _probes(points: Floats, inputs: Inputs) -> Floats:
    """New points like the held-out ones, where claims were tested: on the levels, if there are few.

    At the design points a claim says nothing, so a full factorial is probed between its levels.
    """
    rng = np.random.default_rng(0)
    first, second = points[rng.integers(len(points), size=(2, _N_PROBES))]
    numeric = np.array([own is None for own in inputs.law.categories])
    between = first + numeric * rng.random((_N_PROBES, 1)) / 2 * (second - first)
    on_levels = ~numeric | [has_few_levels(column) for column in points.T]
    crossed = np.where(on_levels, np.where(rng.random(first.shape) < 0.5, first, second), between)
    if not on_levels.all():
        return crossed
    row = distinct_rows(np.vstack([crossed, points]))[1]
    is_new = ~np.isin(row[:_N_PROBES], row[_N_PROBES:])
    return crossed[is_new] if is_new.sum() >= _N_PROBES / 16 else between


def _replicate_departures(runs: Runs, cells: Cells, variance: Floats) -> tuple[Floats, Ints]:
    """Each run's standardised distance from its replicates' mean, and a number for the run."""
    row = np.searchsorted(cells.ids, runs.design)
    departures = (runs.values - cells.mean[row]) / np.sqrt(
        np.where(variance > 0, variance, np.inf)
    )[row]
    return departures, runs.design + len(runs.points) * (
        np.arange(len(row)) - np.searchsorted(row, row)
    )


def _sketch(table: Floats, ids: Ints, grid: Floats) -> Floats:
    """Fewer rows with nearly the same products. A row's place follows its id, in every output."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], 4099)[ids % 4099]
    sums = np.zeros((min(_N_SHAPES, ids.max(initial=0) + 1), len(grid)))
    np.add.at(sums, ids % _N_SHAPES, fill_gaps(table, grid) * signs[:, None])
    return sums.astype(np.float32)
