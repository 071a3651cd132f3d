"""The candidates of a blend, each a method on some scale of the output, fitted in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol, cast

import numpy as np

from .._core.kernels import ProductKernel
from .._core.kriging import fit_kriging
from .._core.queries import at_cells
from .._core.surface import Learner, Surface
from .._data.cells import Constants, fill_gaps, summarise, time_average
from .._data.runs import Runs
from .._data.transforms import Link, share_link
from .._utils.arrays import is_constant
from .._utils.typing import Floats
from ..gp._alignment.surface import AlignedSurface
from ..gp._learner import GPLearner, GPSurface

_SHIFTS = (0.02, 0.1, 0.4, 1.5)  # of a logarithm's origin from the data, in ranges
_FARTHEST = 20  # ranges past the data, at which a member's predictions are held
_N_DIRECTIONS = 2
_MOST_GP_POINTS = 2000
_CLEAR_GAIN = 0.5  # of a logarithm's square error, at which the output is taken for a product

GP, GP_LINKED, GP_LOG, GP_OBLIQUE = "GP", "GP, transformed", "GP, logarithm", "GP, oblique"
ANOVA, ANOVA_LINKED, ANOVA_LOG = "ANOVA", "ANOVA, transformed", "ANOVA, logarithm"


@dataclass(frozen=True)
class Member:
    """A surface on the scale of its link."""

    given_link: Link
    link: Link  # the same, with the correction from a median to a mean
    surface: Surface
    gain: Floats  # (T,) mean square slope of the link at the runs
    grid: Floats

    @classmethod
    def fit(cls, learner: Learner, link: Link, runs: Runs) -> "Member":
        fitted, given = runs.linked_by(link), link
        surface, gain = learner.fit(fitted), np.full(len(runs.times), link.width**2)
        if link.kind == "identity":
            return cls(given, link, surface, gain, runs.times)
        if (
            link.kind == "log"
        ):  # the mean of a noisy run is above its median, by Duan's smearing factor
            some = slice(None, None, -(-len(runs.design) // 2000))
            centre = at_cells(
                surface.mean,
                runs.points[runs.design[some]],
                runs.times,
                ~np.isnan(runs.values[some]),
            )
            centre = np.where(np.isnan(runs.values[some]), np.nan, centre)
            link = replace(
                link,
                width=link.width
                * np.nansum(np.exp(fitted.values[some]))
                / np.nansum(np.exp(centre)),
            )
        return cls(
            given,
            link,
            surface,
            time_average(link.slope(fitted.values) ** 2, ~np.isnan(runs.values)),
            runs.times,
        )

    def mean(self, X: Floats, times: Floats) -> Floats:
        return self.link.back(self.surface.mean(X, times))


class Candidates(Protocol):
    @property
    def names(self) -> list[str]: ...

    def fit(self, runs: Runs, wanted: Sequence[str]) -> dict[str, Member]:
        """Those that are `wanted`. One that does not apply is the plain member again."""


@dataclass(frozen=True)
class GivenCandidates:
    """The user's regressors."""

    learners: dict[str, tuple[Learner, Link]]

    @property
    def names(self) -> list[str]:
        return list(self.learners)

    def fit(self, runs: Runs, wanted: Sequence[str]) -> dict[str, Member]:
        return {name: Member.fit(*self.learners[name], runs) for name in wanted}


@dataclass(frozen=True)
class AutoCandidates:
    """Both estimators, on the output and its likeliest logarithm, and a GP along oblique lines.

    The plain GP's kernel picks the logarithm and the lines, and starts the other GPs' searches.
    """

    gp: GPLearner
    anova: Learner
    has_times: bool

    @property
    def names(self) -> list[str]:
        names = [GP, GP_LINKED, GP_LOG, GP_OBLIQUE, ANOVA, ANOVA_LINKED, ANOVA_LOG]
        return [name for name in names if not (self.has_times and name in (GP_LOG, ANOVA_LOG))]

    def fit(self, runs: Runs, wanted: Sequence[str]) -> dict[str, Member]:
        if list(wanted) == [ANOVA]:
            return {ANOVA: Member.fit(self.anova, Link(), runs)}
        stride = -(-len(runs.points) // _MOST_GP_POINTS)
        few = runs if stride == 1 else runs.select((runs.design - runs.design[0]) % stride == 0)
        found = {GP: Member.fit(self.gp, Link(), few)}
        plain = cast(GPSurface, found[GP].surface)
        start = None if self.has_times else plain.leading_kernel
        warm = replace(self.gp, settings=replace(self.gp.settings, start=start))
        if set(wanted) - {GP, ANOVA}:
            links = _likeliest_links(plain, few, runs.values)[: 2 - self.has_times]
            for name, link in zip((GP_LINKED, GP_LOG), links, strict=False):
                found[name] = found[GP] if link is None else Member.fit(warm, link, few)
        errors = {name: _box_cox_error(few, member) for name, member in found.items()}
        best = found[min(errors, key=errors.__getitem__)]
        # The GP does as well on a shifted logarithm, but only the plain one makes a product a sum.
        products = (
            member
            for name, member in found.items()
            if (member.link.kind, member.link.shift) == ("log", 0)
            and errors[name] < _CLEAR_GAIN * errors[GP]
        )
        scales = {ANOVA: found[GP], ANOVA_LINKED: best, ANOVA_LOG: next(products, best)}
        if GP_OBLIQUE in wanted:
            found[GP_OBLIQUE] = self._oblique(best, few)
        on_scale = cache(lambda link: Member.fit(self.anova, link, runs))
        found |= {name: on_scale(gp.given_link) for name, gp in scales.items() if name in wanted}
        return {name: found[name] for name in wanted}

    def _oblique(self, parent: Member, runs: Runs) -> Member:
        """Add as inputs the leading directions of the mean outer product of the parent's gradients
        (Constantine 2015; Radhakrishnan et al. 2024).
        """
        fitted, inputs = cast(GPSurface, parent.surface), self.gp.inputs
        kernel, U = fitted.leading_kernel, inputs.to_unit(runs.points[np.unique(runs.design)])
        moving = np.flatnonzero(inputs.varies & (inputs.n_levels == 0))
        if kernel is None or len(moving) < 2:
            return parent
        at, times = U[:128], runs.times[:: -(-len(runs.times) // 16)]
        moved = (at + 1e-3 * np.eye(U.shape[1])[moving, None]).reshape(-1, U.shape[1])
        gradients = (
            fitted.surface.mean(moved, times).reshape(len(moving), -1)
            - fitted.surface.mean(at, times).ravel()
        )
        slopes = np.zeros((U.shape[1], min(_N_DIRECTIONS, len(moving))))
        slopes[moving] = np.linalg.eigh(gradients @ gradients.T)[1][:, : -slopes.shape[1] - 1 : -1]
        slopes /= np.maximum(np.ptp(U @ slopes, axis=0), 1e-6)
        n = slopes.shape[1]
        more = (
            U.shape[1] + np.arange(n),
            np.ones(n),
            np.full(n, 0.5),
            np.zeros(n),
            np.zeros(n, bool),
        )
        own = kernel.inputs, kernel.lengths, kernel.shares / 2, kernel.warps, kernel.nominal
        start = ProductKernel(
            kernel.name, *(np.append(*pair) for pair in zip(own, more, strict=True))
        )
        align = isinstance(fitted.surface, AlignedSurface)
        settings = replace(self.gp.settings, align=align, start=None if self.has_times else start)
        learner = GPLearner(inputs, settings, np.vstack([-(U @ slopes).min(axis=0), slopes]))
        return Member.fit(learner, parent.given_link, runs)


def _box_cox_error(runs: Runs, member: Member) -> float:
    """A GP's square error with its kernels held, in units common to all links (Box-Cox)."""
    fitted, link = cast(GPSurface, member.surface), member.given_link
    slopes = np.exp(np.nanmean(np.log(np.abs(link.slope(link.forward(runs.values)))), axis=0))
    return float(np.sum((fitted.error * np.interp(fitted.grid, runs.times, slopes)) ** 2))


def _likeliest_links(
    plain: GPSurface, runs: Runs, values: Floats
) -> tuple[Link | None, Link | None]:
    """The likeliest link under the plain GP's kernel; and the plain logarithm, or else the next."""
    low, high, kernel = np.nanmin(values), np.nanmax(values), plain.leading_kernel
    # To an output of two values a link does no more than a change of units.
    if kernel is None or not ((low < values) & (values < high)).any():
        return None, None
    span = high - low
    held = Link(low=low - _FARTHEST * span, high=high + _FARTHEST * span)
    logs = [replace(held, kind="log", width=np.sign(low))] if low * high > 0 else []
    links = logs + [
        replace(held, kind="log", shift=end - side * c * span, width=side)
        for c in _SHIFTS
        for end, side in ((low, 1.0), (high, -1.0))
    ]
    if low == 0:
        links.append(replace(held, kind="log", shift=-span / 1000))
    if low >= 0 and high <= 1:
        links.append(share_link(values[~np.isnan(values)], 0.0, 1.0, held))

    cells = summarise(runs)
    varies = np.flatnonzero(Constants.of(runs).varies(runs.times))
    table = fill_gaps(cells.mean, cells.times)[:400, varies[:: -(-len(varies) // 16)]]
    table = table[:, ~is_constant(table)]
    if not table.size or len(table) < 3:
        return None, None
    tables = np.array([link.forward(table) for link in links])
    U = plain.inputs.to_unit(cells.points[:400])
    loss = (
        fit_kriging(kernel, U, np.ones(len(U)), np.hstack(list(tables)), False)
        .loss.reshape(len(tables), -1)
        .sum(axis=1)
    )
    # The Jacobian makes the likelihoods of different scales comparable.
    loss += [
        np.log(np.abs(link.slope(own))).sum() * (1 - 1 / len(U))
        for link, own in zip(links, tables, strict=False)
    ]
    best, second = np.argsort(loss)[:2]
    return links[best], links[second if best == 0 else 0] if logs else None
