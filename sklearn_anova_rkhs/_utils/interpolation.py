"""Functions of time that are known on a grid."""

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator

from .typing import Floats

_UNEVEN = 5  # a cubic spline overshoots where a step is this many times the next


def at_times(grid: Floats, curves: Floats, times: Floats, rival: bool = False) -> Floats:
    """Interpolate the last axis smoothly, and hold the end values outside the grid.

    The `rival` is another fair guess: its distance from the first shows the doubt in either.
    """
    nearest = np.minimum(np.searchsorted(grid, times), len(grid) - 1)
    values, between = curves[..., nearest], grid[nearest] != times
    if len(grid) == 1 or not between.any():
        return values
    wanted = times[between]
    inside = np.clip(wanted, grid[0], grid[-1])
    is_even = np.abs(np.diff(np.log(np.diff(grid)))).max(initial=0) < np.log(_UNEVEN)
    spline = (CubicSpline if is_even != rival else PchipInterpolator)(grid, curves, axis=-1)
    values[..., between] = spline(inside)
    if rival:
        values[..., between] += spline(inside, 1) * (wanted - inside)
    return values


def linear_at_times(grid: Floats, curves: Floats, times: Floats) -> Floats:
    """Interpolate the last axis in straight lines, which keeps variances positive."""
    position = np.interp(times, grid, np.arange(len(grid)))
    before = position.astype(np.int64)
    after, share = np.ceil(position).astype(np.int64), position - before
    return curves[..., before] * (1 - share) + curves[..., after] * share
