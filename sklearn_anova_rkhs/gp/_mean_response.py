"""Which models of the mean response the settings and the data call for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from .._core.components import ComponentSettings, fit_components
from .._core.kernels import ProductKernel
from .._data.cells import Cells, fill_gaps
from .._data.runs import is_grid, last_seen
from .._utils.typing import Bools, Floats
from ._alignment.prospect import find_prospect
from ._alignment.surface import AlignedSurface, fit_aligned
from ._blend import Fit, UnitSurface, blend
from ._separable.likelihood import SeparableSettings, fit_separable
from ._tails import continue_tails

_GROUP_SIZES, _SCALED_GROUP_SIZES = (1, 2, 5), (2, 6)
_UNEQUAL = 3  # the ratio of two times' deviations past which scaling them changes the components
_ERRATIC = 0.3  # share of a time's variance that is left unexplained
_FEW = 0.2
_OBVIOUS_GAIN = 0.1  # over what components can be expected to do, at which they are not tried
_CLEAR_GAIN = 0.5  # aligned curves lose their exact indices, so they must halve the error
_MOST_FILLED = 1500  # design points, and times, up to which the separable model fills gaps


@dataclass(frozen=True)
class GPSettings:
    """The estimator's options, checked. `mu` is None when it is to be fitted."""

    nominal: Bools  # (inputs,)
    model: str = "auto"
    mu: float | None = None
    kernel: str = "auto"
    time_kernel: str = "auto"
    trend: str = "time"
    noise: str = "auto"
    align: bool | str = "auto"
    start: ProductKernel | None = None  # where the kernel search begins, if a like fit is known

    @property
    def separable(self) -> bool:
        return self.model == "separable" or (self.time_kernel, self.trend, self.noise) != (
            "auto",
            "time",
            "auto",
        )


def fit_surface(
    cells: Cells, run_variance: Floats, settings: GPSettings
) -> tuple[UnitSurface | AlignedSurface, Floats]:
    """Fit the candidates, and weigh them by their leave-one-out errors.

    `run_variance` is the smoothed (n, T) variance between replicates, or zeros.
    """
    seen, counts = cells.seen, 1 / cells.inverse_counts
    by_design, by_time = _noise_scales(run_variance)
    noise = np.outer(by_design, by_time) / counts
    if settings.noise == "white":
        noise = 1 / counts
    elif settings.noise == "sample":
        noise = np.where(cells.counts > 1, cells.variance, run_variance) / counts
    if settings.model == "components" and not is_grid(seen):
        raise ValueError(
            "model='components' needs runs that share their times, or have 12 values each. Use "
            "model='auto'."
        )
    if len(seen) > 2 and (settings.separable or not is_grid(seen)):
        return _best_separable(cells, noise, settings)

    weights = by_design * (seen / counts).sum(axis=1) / seen.sum(axis=1)
    weights *= (run_variance.any() or np.ptp(weights) > 1e-9) / weights.mean()

    @cache
    def aligned() -> tuple[AlignedSurface, Floats]:
        chosen = ComponentSettings(
            settings.kernel, settings.mu, settings.nominal, _GROUP_SIZES, is_response=True
        )
        return fit_aligned(cells, weights, chosen)

    if settings.align is True:
        return aligned()
    prospect = find_prospect(cells) if settings.align and settings.mu is None else None
    if (
        prospect
        and prospect.template < prospect.many
        and _error(aligned(), seen) < _OBVIOUS_GAIN * prospect.many
    ):
        return aligned()
    # The later views mend the quiet times, and so change the mean square error little.
    plain = _plain_fits(cells, noise, weights, settings)
    first = next(plain)
    if (
        prospect
        and prospect.may_beat(plain_error := _error(first, seen))
        and _error(aligned(), seen) < _CLEAR_GAIN * plain_error
    ):
        return aligned()
    return [first, *plain][-1]


def _error(fit: tuple[object, Floats], seen: Bools) -> float:
    """The mean square of a fit's leave-one-out errors."""
    return float(np.mean(fit[1][seen] ** 2))


def _plain_fits(
    cells: Cells, noise: Floats, weights: Floats, settings: GPSettings
) -> Iterator[Fit]:
    """Components of the curves once their gaps are filled: a blend of ever more views of them."""
    seen = cells.seen
    fits, table = [], fill_gaps(cells.mean, cells.times)
    if not seen.all() and len(seen) > 2 and max(seen.shape) <= _MOST_FILLED:
        kernel = "matern52" if settings.kernel == "auto" else settings.kernel
        filler = SeparableSettings(
            kernel, "matern52", "time", settings.mu, settings.nominal, True, rough=True
        )
        separable, table = fit_separable(cells, noise, filler)
        fits.append(separable)
    if last_seen(seen).mean() < 0.99 * (len(cells.times) - 1):
        _, left_out = blend([*_views(cells, table, weights, settings)], cells.times, seen)
        table = continue_tails(table, seen, table - left_out)
    for view in _views(cells, table, weights, settings):
        fits.append(view)
        yield blend(fits, cells.times, seen)


def _noise_scales(run_variance: Floats) -> tuple[Floats, Floats]:
    """A positive scale for each design point and for each time."""
    by_time = run_variance.mean(axis=0)
    varies = by_time > 0
    if not varies.any():
        return np.ones(len(run_variance)), np.ones(len(by_time))
    by_design = (run_variance[:, varies] / by_time[varies]).mean(axis=1)
    return by_design, np.maximum(by_time, 1e-6 * by_time.max())


def _views(cells: Cells, table: Floats, weights: Floats, settings: GPSettings) -> Iterator[Fit]:
    """Raw components serve the times that vary most; those of scaled times serve the others."""
    deviation = (table - table[0]).std(axis=0)
    varying = deviation[deviation > 0]

    def fit(scale: Floats, sizes: tuple[int, ...]) -> Fit:
        chosen = ComponentSettings(
            settings.kernel, settings.mu, settings.nominal, sizes, True, settings.start
        )
        return fit_components(cells.points, cells.times, table, weights, scale, chosen)

    fits = [fit(np.ones_like(deviation), _GROUP_SIZES)]
    yield fits[0]
    if len(varying) and varying.max() > _UNEQUAL * varying.min():
        fits.append(fit(np.where(deviation > 0, deviation, 1), _SCALED_GROUP_SIZES))
        yield fits[1]
    # A long stretch that is erratic, or that few runs reach, spoils the components of the rest.
    error = np.min([(left_out**2).mean(axis=0) for _, left_out in fits], axis=0)
    erratic = (error > _ERRATIC * deviation**2) | (cells.seen.mean(axis=0) < _FEW)
    clear = ~erratic & (deviation > 0)
    if erratic.mean() > _FEW and (error < _ERRATIC / 2 * deviation**2)[clear].any():
        yield fit(np.where(clear, deviation, np.inf), _SCALED_GROUP_SIZES)


def _best_separable(cells: Cells, noise: Floats, settings: GPSettings) -> Fit:
    names = settings.kernel, settings.time_kernel
    fits = []
    for auto in ["matern52", "gaussian"] if "auto" in names else [""]:
        kernel, time_kernel = (auto if name == "auto" else name for name in names)
        chosen = SeparableSettings(
            kernel,
            time_kernel,
            settings.trend,
            settings.mu,
            settings.nominal,
            settings.noise != "sample",
            rough=False,
        )
        fits.append(fit_separable(cells, noise, chosen)[0])
    return min(fits, key=lambda fit: _error(fit, cells.seen))
