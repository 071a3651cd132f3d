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
from scipy.special import chdtri

from .._data.cells import Cells, Constants, fill_gaps, time_average
from .._data.inputs import Inputs
from .._data.runs import Runs
from .._utils.interpolation import linear_at_times
from .._utils.typing import Floats, Ints
from .held_out import HeldOut, Refit
from .noise_law import NoiseLaw, fit_noise_law
from .queries import at_cells
from .replicates import Replicates
from .spread import Spread, fit_spread
from .surface import Surface
from .unseen import Unseen, find_unseen

_N_PROBES = 128
_N_SHAPES = 400
_LEVELS = np.linspace(0.92, 0.98, 7)


@dataclass(frozen=True)
class Errors:
    """On the fitted scale. Tables are (len(U), times), and curves are on `grid`."""

    grid: Floats
    misfit: Spread  # phi
    gain: Floats  # (T,) multiplies M
    credit: Floats  # (T,) under 1 where the whole fit claims far less error than the refits
    detail: Floats  # (T,) (1 - b) N
    nugget_noise: Floats  # (T,) b N
    replicates: Replicates
    unseen: Unseen
    mean_shapes: (
        Floats  # (shapes, T), whose products give the correlation between times and outputs
    )
    noise_shapes: Floats
    noise_law: NoiseLaw | None
    held_out_variance: Floats  # (m, T) of each held-out run, with a scale from the other folds

    def of_mean(self, claimed: Floats, U: Floats, times: Floats) -> Floats:
        gain, detail = linear_at_times(self.grid, np.array([self.gain, self.detail]), times)
        variance = self.misfit(U, times) * (claimed * gain + detail) + self.unseen.variance(
            U, times
        )
        return (
            variance + self.replicates.in_every_mean(U, times)
            if self.replicates.shared
            else variance
        )

    def of_noise(self, U: Floats, times: Floats) -> Floats:
        if self.replicates.exist:
            return self.replicates.variance(U, times)
        return self.misfit(U, times) * linear_at_times(self.grid, self.nugget_noise, times)

    def between_rows(self, claimed: Floats, U: Floats) -> Floats:
        """The covariance of the mean's errors at distinct rows, but for the changes of phi."""
        level = self.misfit.level
        covariance = claimed * np.mean(level * self.gain) + self.unseen.covariance(U)
        covariance.flat[:: len(U) + 1] += np.mean(level * self.detail)
        return covariance + self.replicates.in_every_mean(U[:1], self.grid).mean()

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
    misfit = misfit.scaled(_tail_factor(squares[usable]))

    # Only the refits' claims were tested, so the whole fit's stay from half to all of theirs.
    ratio = _claim_ratio(surfaces, nuggets, cells, inputs)
    gain = np.clip(ratio, 0.5, 1) / np.maximum(ratio, 1e-100)
    noise_share = 0.0 if replicates.exist else _noise_share(nuggets, held, cells, refits)
    nugget = nuggets[0] * gain
    # Where noise makes up most of an error, a small phi says little about the mean, and the
    # part of a large one that falls on the replicates' known noise belongs to the mean.
    noisy = (scatter + noise_share * nugget) / (time_average(claimed, usable) + scatter + least)
    level = np.maximum(misfit.level, 1e-300)
    lift = 1 + np.minimum(noisy, 1) * np.maximum(1 / level - 1, 0)
    excess = np.maximum(1 - 1 / level, 0) * scatter

    others = [_tail_factor(squares[usable & (held.fold != k)[:, None]]) for k in range(len(refits))]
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
        credit=np.minimum(2 * ratio, 1),
        detail=detail + excess,
        nugget_noise=noise_share * nugget,
        replicates=replicates,
        unseen=find_unseen(surface, inputs, cells),
        mean_shapes=_sketch((fitted - held.mean + missed) / deviation, held.cells.ids, grid),
        noise_shapes=_sketch(*noise_shapes, grid),
        noise_law=fit_noise_law(runs, held, deviation)
        if noisy.mean() > 0.5 or replicates.exist
        else None,
        held_out_variance=run_variance.astype(np.float32),
    )


def _tail_factor(squares: Floats) -> float:
    """What makes normal intervals near 95% hold that share of these squared standard errors."""
    if len(squares) < 2:
        return 1.0
    return float(
        np.mean(np.sqrt(np.quantile(squares, _LEVELS, method="weibull") / chdtri(1, 1 - _LEVELS)))
        ** 2
    )


def _claim_ratio(surfaces: list[Surface], nuggets: Floats, cells: Cells, inputs: Inputs) -> Floats:
    """The whole fit's typical claim over a refit's."""
    if len(surfaces) == 1:
        return np.ones(len(cells.times))
    rng, times = np.random.default_rng(0), cells.times[:: -(-len(cells.times) // 64)]
    # Between the design points, since at them a claim says nothing.
    probes = cells.points[rng.integers(len(cells.points), size=(2, _N_PROBES))]
    numeric = np.array([own is None for own in inputs.law.categories])
    probes = probes[0] + numeric * rng.random((_N_PROBES, 1)) / 2 * (probes[1] - probes[0])
    claims = nuggets + [
        np.interp(cells.times, times, one.variance(probes, times).mean(axis=0)) for one in surfaces
    ]
    return claims[0] / np.median(claims[1:], axis=0)


def _noise_share(nuggets: Floats, held: HeldOut, cells: Cells, refits: Sequence[Refit]) -> float:
    """The share of the nugget that would be left with endless runs, by the jackknife."""
    if not refits:
        return 1.0
    odds = np.mean([len(one.fold.train) / len(one.fold.test) for one in refits])
    return float(np.clip(1 - odds * (nuggets[1:].mean(axis=0).sum() / nuggets[0].sum() - 1), 0, 1))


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
