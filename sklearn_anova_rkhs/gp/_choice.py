"""Which models of the mean response the settings and the data call for."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from .._typing import Floats
from ._cells import Cells, fill_gaps
from ._components import ComponentSettings, fit_components
from ._likelihood import SeparableSettings, fit_separable
from ._limits import SPARSE
from ._surface import LeftOut, Surface, blend

_GROUP_SIZES = (1, 1, 2, 6)
_UNEQUAL = 3  # the ratio of two times' deviations past which scaling them changes the components
_MOST_FILLED = 1500  # design points, and times, up to which the separable model fills gaps


@dataclass(frozen=True)
class Settings:
    """The estimator's options, checked. `mu` is None when it is to be fitted."""

    mu: float | None
    kernel: str
    time_kernel: str
    trend: str
    noise: str

    @property
    def separable(self) -> bool:
        return (self.time_kernel, self.trend, self.noise) != ("auto", "time", "auto")


def fit_surface(cells: Cells, run_variance: Floats, settings: Settings) -> tuple[Surface, LeftOut]:
    """Fit the candidates, and weigh them by their leave-one-out errors.

    `run_variance` is the smoothed (n, T) variance between replicates, or zeros.
    """
    seen, counts = cells.seen, np.maximum(cells.counts, 1)
    by_time = run_variance.mean(axis=0)
    varies = by_time > 0
    by_design = np.ones(len(seen))
    if varies.any():
        by_design = (run_variance[:, varies] / by_time[varies]).mean(axis=1)
        by_time = np.maximum(by_time, 1e-6 * by_time.max())
    noise = np.outer(by_design, by_time if varies.any() else by_time + 1) / counts
    if settings.noise == "white":
        noise = 1 / counts
    elif settings.noise == "sample":
        noise = np.where(cells.counts > 1, cells.variance, run_variance) / counts

    if len(seen) > 2 and (settings.separable or seen.mean() < SPARSE):
        return _best_separable(cells, noise, settings)
    fits: list[tuple[Surface, LeftOut]] = []
    table = fill_gaps(cells.mean, cells.times)
    if not seen.all() and len(seen) > 2 and max(seen.shape) <= _MOST_FILLED:
        filler = SeparableSettings("matern52", "matern52", "time", settings.mu, True, True, 500)
        if settings.kernel != "auto":
            filler = replace(filler, kernel=settings.kernel)
        surface, left_out, table = fit_separable(cells, noise, filler)
        fits.append((surface, left_out))

    weights = by_design * (seen / counts).sum(axis=1) / seen.sum(axis=1)
    weights *= varies.any() / weights.mean()
    chosen = ComponentSettings(
        settings.kernel, settings.mu, settings.kernel == "auto", _GROUP_SIZES
    )
    for scale in _time_scales(table):
        components, left_out = fit_components(
            cells.points, cells.times, table, weights, scale, chosen
        )
        fits.append((components, replace(left_out, errors=np.where(seen, left_out.errors, np.nan))))
    return blend(fits, cells.times)


def _time_scales(table: Floats) -> list[Floats]:
    """Raw components serve the times that vary most; those of scaled times serve the others."""
    deviation = (table - table[0]).std(axis=0)
    varying = deviation[deviation > 0]
    scales = [np.ones_like(deviation)]
    if len(varying) and varying.max() > _UNEQUAL * varying.min():
        scales.append(np.where(deviation > 0, deviation, 1))
    return scales


def _best_separable(cells: Cells, noise: Floats, settings: Settings) -> tuple[Surface, LeftOut]:
    kernels = [
        ["matern52", "gaussian"] if name == "auto" else [name]
        for name in (settings.kernel, settings.time_kernel)
    ]
    pairs = list(product(*kernels))
    fits = [
        fit_separable(
            cells,
            noise,
            SeparableSettings(
                *pair,
                settings.trend,
                settings.mu,
                settings.noise != "sample",
                False,
                1500 if settings.separable else 800,
            ),
        )[:2]
        for pair in dict.fromkeys([pairs[0], pairs[-1]])
    ]
    return min(fits, key=lambda fit: np.nanmean(fit[1].errors ** 2))
