"""Partial variances, and the indices and intervals that follow from them.

Independent errors of mean square H at n design points give a share S of a variance V the sampling
variance 4 S (1 - S) H / (n V). That is the effect of noise. The errors of a fit are not
independent, so for those the refits' distances from the estimate count, and the formula counts as
one more refit. To that come the unexplained variance, which may belong to any input or be
interactions that the fit smoothed away, the corners where the response passes all the runs, and
what the design does not show.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np
from scipy.special import ndtri, stdtrit

from .._study.model_error import ModelError
from .._utils.typing import Floats

Table: TypeAlias = dict[str, Floats]

_OF_UNITS = ("S1", "ST", "Shapley")
WEIGHTS = ("variance", "equal")
_JUST_UNDER_ONE = 1 - 1e-14  # so that round-off cannot lift a sum of indices over 1
# These are set so that the intervals hold on the development families of the honesty benchmark.
_CORNERS = 2.7  # the change in an input's variance, in units of `overshoot`
_FEW_RUNS = 5  # if so few carry the variance, what they show of the error is doubled
_MISPLACED = 0.2  # times the unexplained share, the part of that share which the fit misplaces
_MISPLACED_WAVE = 0.6  # that part, if the share is a wave


@dataclass(frozen=True)
class Variances:
    """Tables hold (versions, rows, *responses): "total", and the parts of it under their keys.

    Pairs come in the order of `numpy.triu_indices`. A constant response has a total of 0.
    """

    found: Table  # the estimate, then draws of its sampling error if it was sampled
    carrying: Floats | None = None  # (*responses) how many of those samples carry the variance
    refits: Table | None = None  # the whole fit, then each fold's, all by one method
    error: ModelError | None = None
    unseen: Floats | None = (
        None  # (units, *responses) root mean square error in each one's variance
    )
    fixed: tuple[int, ...] = ()  # the units that the law holds constant

    @property
    def total(self) -> Floats:
        return self.found["total"][0, 0]

    def indices(self) -> Table:
        """Each kind of index, and the half-width of its 95% interval under `*_conf`."""
        shares = _shares(self.found)
        estimate = _within_bounds({key: values[0] for key, values in shares.items()})
        refits = _shares(self.refits) if self.refits else {}
        for key, share in list(estimate.items()):
            squares = self._model_square(
                key, share, refits.get(key), _in_interactions(key, estimate)
            ) + self._unseen_square(key, share)
            if self.carrying is not None:
                # As in the rule of three: what a few samples carry, the next few could change.
                squares += (
                    stdtrit(len(shares[key]) - 1, 0.975) ** 2 * _distance(shares[key])
                    + (3 / self.carrying) ** 2
                )
            if key in _OF_UNITS:
                squares[list(self.fixed)] *= 0
            estimate[f"{key}_conf"] = np.minimum(np.sqrt(squares), 1)
        return estimate

    def pooled(self, weights: str) -> "Variances":
        """The mean over the first axis of the responses, leaving out those that are constant."""
        varies = self.total > 0
        scale = varies / np.maximum(varies.sum(axis=0), 1)
        if weights == "equal":
            scale = scale * np.sum(self.total * scale, axis=0) / np.where(varies, self.total, 1)

        def pool(table: Table) -> Table:
            return {key: np.sum(values * scale, axis=2) for key, values in table.items()}

        # A model that found nothing still has an error to report.
        by_error = np.where(varies.any(axis=0), scale, 1 / len(scale))
        return Variances(
            pool(self.found),
            None
            if self.carrying is None
            else np.maximum(
                np.sum(self.carrying * self.total * scale, axis=0)
                / np.maximum(np.sum(self.total * scale, axis=0), 1e-300),
                1,
            ),
            self.refits and pool(self.refits),
            self.error and self.error.pooled(by_error),
            None if self.unseen is None else np.sum(self.unseen * scale, axis=1),
            self.fixed,
        )

    def unseen_widths(self) -> Floats:
        """What each unit's unseen stretches alone add to the half-width of its index."""
        return (
            ndtri(0.975) * cast(Floats, self.unseen) / np.where(self.total > 0, self.total, np.inf)
        )

    def _model_square(
        self, key: str, share: Floats, refits: Floats | None, in_interactions: Floats | float
    ) -> Floats:
        if (error := self.error) is None:
            return 0 * share
        total, spread = np.where(self.total > 0, self.total, np.nan), share * (1 - share)
        unresolved = np.nan_to_num(error.unresolved) / total
        chance = np.nan_to_num(error.square, nan=np.inf) / total / error.n_points
        of_fit = 4 * spread * np.minimum(unresolved / error.n_points, 1)
        if refits is not None:
            # As in the jackknife, refits that lack less than a fifth of the runs move less.
            scale = np.maximum((1 / np.maximum(error.left_out, 1e-6) - 1) / 4, 1)
            of_fit = (of_fit + (len(refits) - 1) * scale * _distance(refits)) / len(refits)
        of_fit *= error.credit
        of_fit += (_CORNERS * spread * error.overshoot / total) ** 2
        of_fit *= 1 + _FEW_RUNS / np.maximum(error.dof, 1)
        # The refits already show a quarter of the noise's part.
        of_noise = 3 * spread * np.clip(chance - unresolved / error.n_points, 0, 1)
        missed = unresolved * error.credit / (1 + unresolved * error.credit)
        smoothed = (in_interactions - share) * missed
        misplaced = np.maximum(_MISPLACED * missed, _MISPLACED_WAVE * error.waves) * missed
        deviation, z = np.sqrt(of_fit + of_noise + smoothed**2 + misplaced**2), ndtri(0.975)
        # It is the root of a share that errs evenly, which leaves an index of 0 some doubt too.
        return (z * deviation + z**2 * np.minimum(chance * error.credit, 1)) ** 2

    def _unseen_square(self, key: str, share: Floats) -> Floats:
        if self.unseen is None:
            return 0 * share
        widths = self.unseen_widths() ** 2
        own = (1 - 2 * share) * widths if key in _OF_UNITS else 0
        if key == "S2":
            own = widths[np.array(np.triu_indices(len(widths), 1))].min(axis=0)
        return np.maximum(share**2 * widths.sum(axis=0) + own, 0)


def _in_interactions(key: str, shares: Table) -> Floats | float:
    """What an index would be for the interactions that the fit missed; 0 where that is not known.

    They are of a higher order than those it found, so each input has a part in more of them.
    """
    if key != "ST":
        return 0.0
    seen = (shares["ST"] - shares["S1"]) / np.fmax(1 - shares["S1"].sum(axis=0), 1e-9)
    return np.sqrt(np.clip(seen, 0, 1))


def _shares(table: Table) -> Table:
    total = table["total"]
    total = np.where(total[:1] > 0, np.where(total > 0, total, np.inf), np.nan)
    return {key: values / total for key, values in table.items() if key != "total"}


def _distance(shares: Floats) -> Floats:
    """The mean square distance of the later versions from the first."""
    return np.sum((shares[1:] - shares[0]) ** 2, axis=0) / max(len(shares) - 1, 1)


def _within_bounds(shares: Table) -> Table:
    """Remove the sampling error or round-off that breaks a bound which true indices obey."""
    bounded = {key: np.clip(values, 0, 1) for key, values in shares.items()}
    if "S1" in shares:
        first = bounded["S1"] = np.minimum(bounded["S1"], bounded["ST"])
        first /= np.maximum(first.sum(axis=0) / _JUST_UNDER_ONE, 1)
    if "S2" in shares:
        a, b = np.triu_indices(len(first), 1)
        spare = bounded["ST"] - first
        bounded["S2"] = np.minimum(bounded["S2"], np.minimum(spare[a], spare[b]))
    return bounded


def stack_tables(tables: Sequence[Table]) -> Table:
    return {key: np.stack([table[key] for table in tables]) for key in tables[0]}
