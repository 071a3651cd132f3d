"""Fit each curve as a shifted, stretched and scaled copy of one template.

y_i(t) = base_i + height_i g((t - centre_i) / width_i),    t in [0, 1]
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import rankdata

from ..._data.runs import last_seen
from ..._utils.typing import Bools, Floats

_N_KNOTS = 256
_N_SHIFTS, _STRETCHES = 61, 2.0 ** (np.sinh(np.linspace(-2.3, 2.3, 41)) / 2)
_LEAST_ERROR = 1e-6


@dataclass(frozen=True)
class Registration:
    knots: Floats  # on the curves' own time
    template: Floats
    centres: Floats  # (n,)
    widths: Floats
    heights: Floats
    bases: Floats
    variances: Floats  # (n, 3) of the centres, the log widths and the log heights
    error: float  # the sum of the squared residuals


def register(times: Floats, table: Floats, seen: Bools, n_rounds: int) -> Registration:
    """Search a grid against the most typical curve, then refine warps and template in turn."""
    activity = np.diff(table, axis=1) ** 2 + 1e-300
    middles = activity @ (times[1:] + times[:-1]) / 2 / activity.sum(axis=1)
    spreads = np.sqrt(
        activity @ (times[1:] + times[:-1]) ** 2 / 4 / activity.sum(axis=1) - middles**2 + 1e-6
    )
    ranks = rankdata([middles, spreads, np.ptp(table, axis=1)], axis=1) / len(table)
    typical = np.argmin(np.sum((ranks.T - [0.5, 0.5, 0.65]) ** 2, axis=1) + ~seen.all(axis=1))
    knots, template = times - middles[typical], table[typical] - table[typical, 0]
    for round_ in range(n_rounds):
        if round_ in (0, 2):
            start = _best_on_grid(times, table, knots, template, -middles[typical])
        found = refine(times, table, seen, knots, template, start)
        start = np.array([found.centres, np.log(found.widths)])
        knots = _knots(times, found)
        template = _mean_shape(times, table, seen, knots, found)
    return refine(times, table, seen, knots, template, start)


def refine(
    times: Floats, table: Floats, seen: Bools, knots: Floats, template: Floats, start: Floats
) -> Registration:
    """Damped Gauss-Newton steps from the (2, n) centres and log widths, for all curves at once."""
    slope, mask = np.gradient(template, knots), seen.astype(float)
    shares = mask / mask.sum(axis=1, keepdims=True)
    level = np.vecdot(shares, table)
    centred = (table - level[:, None]) * mask

    def fit(warps: Floats) -> list[Floats]:
        """Each curve's own times, shape, residuals, height, base and error."""
        own = (times - warps[0][:, None]) * np.exp(-warps[1][:, None])
        shape = np.interp(own, knots, template)
        mean = np.vecdot(shares, shape)
        shape = (shape - mean[:, None]) * mask
        height = np.maximum(np.vecdot(shape, centred) / (np.vecdot(shape, shape) + 1e-300), 1e-300)
        residual = centred - height[:, None] * shape
        return [own, shape, residual, height, level - height * mean, np.vecdot(residual, residual)]

    warps, damping = start.copy(), np.full(len(table), 1e-3)
    own, shape, residual, height, base, errors = state = fit(warps)
    for _ in range(5):
        steep = np.interp(own, knots, slope, 0, 0) * mask * -height[:, None]
        jacobian = np.stack(
            [steep * np.exp(-warps[1][:, None]), steep * own, shape * height[:, None], mask], axis=1
        )
        normal = jacobian @ jacobian.swapaxes(1, 2)
        scale = normal.diagonal(0, 1, 2) + 1e-200
        step = np.linalg.solve(
            normal + (damping[:, None] * scale)[..., None] * np.eye(4),
            jacobian @ residual[..., None],
        )
        trial = warps + np.clip(step[:, :2, 0].T, -0.25, 0.25)
        tried = fit(trial)
        gains = tried[-1] < errors
        for kept, new in zip(state, tried, strict=True):
            kept[gains] = new[gains]
        warps, damping = np.where(gains, trial, warps), damping * np.where(gains, 0.2, 20)
    # A curve that is cut short may fit closely and still say little: what counts is its curvature.
    inverse = np.linalg.inv(normal + (1e-9 * scale)[..., None] * np.eye(4)).diagonal(0, 1, 2)[:, :3]
    variances = (
        inverse * (errors + np.median(errors) + _LEAST_ERROR * table.var() * len(times))[:, None]
    )
    return Registration(
        knots, template, warps[0], np.exp(warps[1]), height, base, variances, float(errors.sum())
    )


def on_own_time(
    times: Floats, table: Floats, seen: Bools, knots: Floats, centres: Floats, widths: Floats
) -> Floats:
    """(n, knots) values of each curve; NaN outside the times that it has."""
    wanted = centres[:, None] + widths[:, None] * knots
    spline = CubicSpline(times, table, axis=1)
    piece = np.clip(np.searchsorted(times, wanted) - 1, 0, len(times) - 2)
    offset, values = wanted - times[piece], np.zeros(wanted.shape)
    for coef in spline.c:
        values = values * offset + coef[piece, np.arange(len(table))[:, None]]
    inside = (wanted >= times[seen.argmax(axis=1), None]) & (wanted <= times[last_seen(seen), None])
    return np.where(inside, values, np.nan)


def _best_on_grid(
    times: Floats, table: Floats, knots: Floats, template: Floats, zero: float
) -> Floats:
    """The (2, n) centre and log width at which the template best matches each curve."""
    centres, widths = (
        grid.ravel() for grid in np.meshgrid(np.linspace(-0.1, 1.1, _N_SHIFTS), _STRETCHES)
    )
    columns = slice(None, None, -(-len(times) // 128))
    copies = times[columns] - centres[:, None]
    copies = np.interp(np.divide(copies, widths[:, None], out=copies), knots, template)
    copies -= copies.mean(axis=1, keepdims=True)
    norms = np.sqrt(np.vecdot(copies, copies))
    curves = table[:, columns] - table[:, columns].mean(axis=1, keepdims=True)
    match = curves / (np.linalg.norm(curves, axis=1, keepdims=True) + 1e-300) @ copies.T
    match /= norms + 1e-3 * norms.max()
    # Among copies that fit alike, as a period apart, the one that starts as the typical curve
    # does, at its own time `zero`, is taken.
    match -= 0.5 * np.minimum(np.abs(centres + zero * widths), 0.2)
    best = match.argmax(axis=1)
    return np.array([centres[best], np.log(widths[best])])


def _knots(times: Floats, found: Registration) -> Floats:
    """Over the own times that the curves reach, and closer where the template is steep."""
    own = np.sort(
        ((times[:: -(-len(times) // 64)] - found.centres[:, None]) / found.widths[:, None]).ravel()
    )
    ends = np.min(-found.centres / found.widths), np.max((1 - found.centres) / found.widths)
    fine = np.unique(np.concatenate([ends, own[:: -(-len(own) // 1024)], found.knots.clip(*ends)]))
    climb = np.append(0, np.cumsum(np.abs(np.diff(np.interp(fine, found.knots, found.template)))))
    share = (
        np.searchsorted(own, fine) / len(own)
        + climb / (climb[-1] or 1)
        + (fine - fine[0]) / np.ptp(fine) / 4
    )
    return np.interp(np.linspace(share[0], share[-1], min(2 * len(times), _N_KNOTS)), share, fine)


def _mean_shape(
    times: Floats, table: Floats, seen: Bools, knots: Floats, found: Registration
) -> Floats:
    values = (
        on_own_time(times, table, seen, knots, found.centres, found.widths) - found.bases[:, None]
    )
    weights = ~np.isnan(values) / (found.variances[:, 2:] + np.median(found.variances[:, 2]))
    mass = weights.sum(axis=0)
    known = mass > 0
    shape = (
        np.sum(np.nan_to_num(values) / found.heights[:, None].clip(1e-100) * weights, axis=0)[known]
        / mass[known]
    )
    return np.interp(knots, knots[known], shape)
