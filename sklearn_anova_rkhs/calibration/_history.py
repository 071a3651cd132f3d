"""History matching (Craig et al. 1997): rule out the inputs that cannot give the observations."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import chdtri, ndtr

from .._study.scores import from_scores, normal_scores
from .._study.subject import Model
from .._utils.messages import warn
from .._utils.options import read_seed, require_count
from .._utils.tabular import Tabular
from .._utils.threads import blas_threads
from .._utils.typing import Floats, Problem, Seed
from ._calibrate import n_walkers, prepare, prior_draws, warn_if_beyond_the_simulator
from ._likelihood import Likelihood, Size
from ._sampler import Walkers, refresh, temper

if TYPE_CHECKING:
    from ..plotting._panels import Panels

_RULED_OUT_BY_CHANCE = 0.0027  # three deviations, for one observation
_KEPT_SHARE = 0.15
_LEAST_SHARE = 1e-12
_N_POINTS = 2048


class HistoryMatch(Tabular):
    """The inputs that are not ruled out, as `history_match` returns them.

    Attributes
    ----------
    share : float
        Their probability under the prior; 0 if every input is ruled out.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> from sklearn_anova_rkhs.calibration import history_match
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> model = SpaceTimeGPRegressor(times=days).fit(X, Y)
    >>> observed = 1.3 * np.exp(-0.12 * days)
    >>> result = history_match(model, observed, noise=0.01, discrepancy=0)
    >>> result.sample(10).shape
    (10, 2)
    """

    def __init__(self, likelihood: Likelihood, scores: Floats, share: float) -> None:
        self._likelihood, self.share, self._scores = likelihood, share, np.unique(scores, axis=0)

    def sample(self, n_runs: int) -> pd.DataFrame:
        """A design for the next wave, spread over the inputs that are not ruled out.

        Parameters
        ----------
        n_runs : int

        Returns
        -------
        DataFrame of shape (n_runs, n_inputs)
        """
        require_count("n_runs", n_runs)
        if n_runs > len(self._scores):
            raise ValueError(
                f"Only {len(self._scores):,} points are known not to be ruled out, not {n_runs:,}."
            )
        # Each next run is the farthest from those before, among a few times as many as are needed.
        pool = np.random.default_rng(0).permutation(self._scores)[: 8 * n_runs]
        levels = ndtr(pool) / (ndtr(pool).std(axis=0) + 1e-12)
        chosen, distance = [], np.full(len(pool), np.inf)
        for _ in range(n_runs):
            chosen.append(int(distance.argmax()))
            distance = np.minimum(distance, np.sum((levels - levels[chosen[-1]]) ** 2, axis=1))
        return self._table(pool[chosen])

    def plot(self, ax: "Panels" = None) -> Any:
        """Draw the inputs that are not ruled out, in pairs, within the prior's ranges.

        Parameters
        ----------
        ax : array of Axes, optional

        Returns
        -------
        ndarray of Axes
        """
        from ..plotting import PairsDisplay

        return PairsDisplay(self._table(self._scores), prior_draws(self._likelihood)).plot(ax).ax_

    def to_df(self) -> pd.DataFrame:
        """The range that is left of each numeric input.

        Returns
        -------
        DataFrame
        """
        left = self._table(self._scores).select_dtypes("number")
        return pd.DataFrame({"low": left.min(), "high": left.max()}).rename_axis(
            index="input", columns=f"share {self.share:.3g}"
        )

    def _table(self, scores: Floats) -> pd.DataFrame:
        return self._likelihood.law.table(from_scores(self._likelihood.law, scores))


def history_match(
    model: Model,
    observed: ArrayLike | pd.DataFrame,
    problem: Problem | None = None,
    *,
    noise: Size = "auto",
    discrepancy: Size = "auto",
    times: ArrayLike | None = None,
    random_state: Seed = 0,
) -> HistoryMatch:
    """Rule out the inputs that cannot give the observations.

    An input is ruled out where its Mahalanobis distance from the observations, under the errors
    that `calibrate` counts, is one that chance exceeds 0.27% of the time: three deviations, for one
    number.

    Parameters
    ----------
    model : fitted regressor, Pipeline or search, or function
        A function takes a table of inputs and returns their runs, with NaN for one that fails.
    observed : array shaped as one run, or table of times by outputs
        NaN for what was not seen. A table may have other times than the model's.
    problem : mapping, optional
        The prior: a SALib problem, or SciPy distributions and lists by name. By default the law of
        the fit.
    noise : "auto", float, or one for each output or observation, default="auto"
        The deviation of the measurements, in the outputs' units. "auto" infers it.
    discrepancy : "auto", float, or one for each output or observation, default="auto"
        The deviation of the simulator's own error, which is smooth in time. 0 says that the
        simulator is right. For numbers, only one of the two is inferred.
    times : array of shape (n_times,), optional
        The times of the model's columns, as in `sobol_indices`.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the sampler.

    Returns
    -------
    HistoryMatch

    References
    ----------
    Craig et al. (1997), "Pressure matching for hydrocarbon reservoirs".

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> from sklearn_anova_rkhs.calibration import history_match
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> model = SpaceTimeGPRegressor(times=days).fit(X, Y)
    >>> observed = 1.3 * np.exp(-0.12 * days)
    >>> result = history_match(model, observed, noise=0.01, discrepancy=0)
    >>> result.share < 0.01
    True
    """
    rng = np.random.default_rng(read_seed(random_state))
    with blas_threads(many=False):
        likelihood = prepare(model, observed, problem, noise, discrepancy, times, rng)
        n_inputs, sizes = (
            likelihood.n_inputs,
            np.ones(likelihood.n_parameters - likelihood.n_inputs),
        )
        if any(size is None for size in likelihood.given):  # these are taken on the large side
            walkers = temper(likelihood, n_walkers(likelihood), rng)
            warn_if_beyond_the_simulator(likelihood, walkers)
            sizes = np.quantile(walkers.positions[:, n_inputs:], 0.75, axis=0)

        def implausibility(scores: Floats) -> Floats:
            """The Mahalanobis distance over that which chance seldom exceeds."""
            parameters = np.hstack([scores, np.tile(sizes, (len(scores), 1))])
            return likelihood.misfit(parameters, likelihood.residuals(parameters))[0] / chdtri(
                len(likelihood.seen), _RULED_OUT_BY_CHANCE
            )

        scores, share = _subset_simulation(likelihood, implausibility, rng)
    if not share:
        warn(
            "Every input is ruled out: the observations lie outside all that the simulator can do "
            "under the prior."
        )
    return HistoryMatch(likelihood, scores, share)


def _subset_simulation(
    likelihood: Likelihood, implausibility: Callable[[Floats], Floats], rng: Generator
) -> tuple[Floats, float]:
    """Close in on a region too small to sample, through nested larger ones (Au and Beck 2001)."""
    positions, share, level = normal_scores(2 * _N_POINTS, likelihood.n_inputs, rng), 1.0, np.inf
    while share > _LEAST_SHARE:
        likelihood.focus(positions)
        walkers = Walkers(positions, implausibility(positions))
        previous, level = level, max(np.quantile(np.minimum(walkers.values, 1e300), _KEPT_SHARE), 1)
        inside = np.flatnonzero(walkers.values <= level)
        if level > 1 and level > 0.99 * previous:
            break
        share *= len(inside) / len(positions)

        def within(values: Floats, level: float = level) -> Floats:
            return np.where(values <= level, 0, -np.inf)

        positions = refresh(
            walkers.take(np.resize(inside, max(_N_POINTS, len(inside)))),
            implausibility,
            within,
            rng,
        ).positions
        if level == 1:
            return positions, share
    return positions[:0], 0.0
