"""The posterior of the inputs, given observations."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import chdtri
from sklearn.exceptions import ConvergenceWarning

from .._study.examine import examine
from .._study.model_error import model_error
from .._study.scores import from_scores
from .._study.subject import Model
from .._study.warnings import warn_if_law_outside, warn_of_poor_fit
from .._utils.messages import listed, warn
from .._utils.options import read_levels, read_seed, require_choice
from .._utils.tabular import Tabular
from .._utils.threads import blas_threads
from .._utils.typing import Floats, Problem, Seed
from ._likelihood import Likelihood, Size
from ._observed import read_observed
from ._sampler import Walkers, convergence, move, temper

if TYPE_CHECKING:
    from ..plotting._panels import Panels

_N_WALKERS, _N_WALKERS_OF_A_FUNCTION = 512, 256
_STEPS, _MOST_ROUNDS = 12, 6
_ENOUGH_DRAWS, _FEWEST_DRAWS, _MOST_R_HAT = 1000, 400, 1.05
_N_FORECASTS = 2000


class CalibrationResult(Tabular):
    """A posterior, as `calibrate` returns it.

    Attributes
    ----------
    draws : DataFrame of shape (n_draws, n_inputs)
        `propagate` and `shapley_effects` take it as a joint law.
    convergence : DataFrame
        The effective number of draws "ess", and "r_hat", of each input that varies.
    converged : bool
        Whether every "ess" is at least 400, and every "r_hat" at most 1.05.
    noise, discrepancy : Series
        The median deviation of each, for each output.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> from sklearn_anova_rkhs.calibration import calibrate
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> model = SpaceTimeGPRegressor(times=days).fit(X, Y)
    >>> observed = 1.3 * np.exp(-0.12 * days)
    >>> result = calibrate(model, observed, noise=0.01, discrepancy=0)
    >>> result.predict_quantiles([0.025, 0.975]).shape
    (12, 2)
    """

    def __init__(self, likelihood: Likelihood, chain: Floats, seed: int) -> None:
        self._likelihood, self._seed, law = likelihood, seed, likelihood.law
        self._parameters = np.random.default_rng(seed).permutation(
            chain.reshape(-1, chain.shape[2])
        )
        self.draws = law.table(from_scores(law, self._parameters[:, : likelihood.n_inputs]))
        found = np.transpose(convergence(chain))[: likelihood.n_inputs]
        self.convergence = pd.DataFrame(
            found, pd.Index(law.names, name="input")[law.varies], ["ess", "r_hat"]
        )
        self.converged = bool(
            found[:, 0].min() >= _FEWEST_DRAWS and found[:, 1].max() <= _MOST_R_HAT
        )
        sizes = (
            np.median(likelihood.sizes(self._parameters[:_N_FORECASTS]), axis=1) * likelihood.slopes
        )
        sizes = np.median(sizes.reshape(2, -1, len(likelihood.names)), axis=1)
        self.noise, self.discrepancy = (pd.Series(own, likelihood.names) for own in sizes)

    def to_df(self) -> pd.DataFrame:
        """A row for each input: its mean, deviation, 95% interval, and how well it was sampled.

        Returns
        -------
        DataFrame
            A category has NaN for its moments. Count its levels in `draws`.
        """
        numbers = self.draws.select_dtypes(["number", "bool"]).astype(float)
        table = pd.DataFrame(
            {
                "mean": numbers.mean(),
                "std": numbers.std(),
                "low": numbers.quantile(0.025),
                "high": numbers.quantile(0.975),
            }
        )
        return table.reindex(self.draws.columns).rename_axis("input").join(self.convergence)

    def predict_quantiles(self, quantiles: ArrayLike, *, include_noise: bool = True) -> Floats:
        """Quantiles of the real system, given the observations, at all the model's times.

        They count the inputs' posterior, the emulator's error and the discrepancy.

        Parameters
        ----------
        quantiles : float or array of shape (n_quantiles,)
        include_noise : bool, default=True
            Whether they are those of new measurements.

        Returns
        -------
        ndarray
            Shaped as one run, with a last axis for a list of `quantiles`.
        """
        levels, subject = read_levels("quantiles", quantiles), self._likelihood.emulator.subject
        found = self._quantiles(np.atleast_1d(levels), include_noise)[
            : self._likelihood.table.n_own
        ]
        found = found if levels.ndim else found[..., 0]
        if subject.posterior and subject.is_direct and subject.posterior.layout.pairs is not None:
            return subject.posterior.layout.arrange(found[None])[0]
        return found.reshape(subject.responses.shape + levels.shape)

    def plot(
        self,
        ax: "Panels" = None,
        *,
        kind: Literal["pairs", "forecast"] = "pairs",
        output: str | int | None = None,
    ) -> Any:
        """Draw the inputs in pairs, or the forecast with the observations.

        Parameters
        ----------
        ax : Axes or array of Axes, optional
        kind : {"pairs", "forecast"}, default="pairs"
        output : str or int, optional
            The one output of a forecast to draw.

        Returns
        -------
        Axes, or ndarray of Axes
        """
        from ..plotting import ForecastDisplay, PairsDisplay

        require_choice("kind", kind, ("pairs", "forecast"))
        likelihood = self._likelihood
        if kind == "pairs":
            return PairsDisplay(self.draws, prior_draws(likelihood)).plot(ax).ax_
        bands = self._quantiles(np.array([0.025, 0.25, 0.5, 0.75, 0.975]), True)
        return (
            ForecastDisplay(
                likelihood.table.labels, likelihood.names, bands, likelihood.table.values
            )
            .plot(ax, output=output)
            .ax_
        )

    def _quantiles(self, levels: Floats, include_noise: bool) -> Floats:
        with blas_threads(many=False):
            draws = self._likelihood.forecast(
                self._parameters[:_N_FORECASTS], np.random.default_rng(self._seed), include_noise
            )
        return np.moveaxis(np.quantile(draws, levels, axis=0), 0, -1)


def calibrate(
    model: Model,
    observed: ArrayLike | pd.DataFrame,
    problem: Problem | None = None,
    *,
    noise: Size = "auto",
    discrepancy: Size = "auto",
    times: ArrayLike | None = None,
    random_state: Seed = 0,
) -> CalibrationResult:
    """The posterior of the inputs, given observations.

    The likelihood counts the metamodel's error, correlated over times and outputs, a run's own
    noise, the measurements' noise and a discrepancy. It warns if the sampler has not converged, or
    if the observations lie outside all that the simulator can do.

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
    CalibrationResult

    References
    ----------
    Kennedy and O'Hagan (2001), "Bayesian calibration of computer models".

    Higdon et al. (2008), "Computer model calibration using high-dimensional output".

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> from sklearn_anova_rkhs.calibration import calibrate
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> model = SpaceTimeGPRegressor(times=days).fit(X, Y)
    >>> observed = 1.3 * np.exp(-0.12 * days)
    >>> result = calibrate(model, observed, noise=0.01, discrepancy=0)
    >>> result.draws.mean().round(1).tolist()
    [0.3, 0.6]
    """
    seed = read_seed(random_state)
    rng = np.random.default_rng(seed)
    with blas_threads(many=False):
        likelihood = prepare(model, observed, problem, noise, discrepancy, times, rng)
        walkers, steps = temper(likelihood, n_walkers(likelihood), rng), []
        for round_ in range(_MOST_ROUNDS):
            # A round that falls short was still settling, so the last half of them is kept.
            steps.append(move(walkers, likelihood, np.positive, _STEPS, rng)[0])
            walkers = steps[-1][-1]
            chain = np.array([step.positions for own in steps[(round_ + 1) // 3 :] for step in own])
            effective, r_hat = (own[: likelihood.n_inputs] for own in convergence(chain))
            if (
                effective.min() >= _ENOUGH_DRAWS * len(walkers.values) / _N_WALKERS
                and r_hat.max() <= _MOST_R_HAT
            ):
                break
        warn_if_beyond_the_simulator(likelihood, walkers)
    result = CalibrationResult(likelihood, chain, seed)
    if not result.converged:
        warn(
            f"The sampler has not converged: {effective.min():.0f} effective draws, and an R-hat "
            f"of {r_hat.max():.2f}. "
            "Narrow the prior, or allow more noise.",
            ConvergenceWarning,
        )
    return result


def n_walkers(likelihood: Likelihood) -> int:
    return _N_WALKERS if likelihood.emulator.subject.posterior else _N_WALKERS_OF_A_FUNCTION


def prepare(
    model: Model,
    observed: Any,
    problem: Problem | None,
    noise: Size,
    discrepancy: Size,
    times: Any,
    rng: Generator,
) -> Likelihood:
    subject = examine(model, problem, times=times)
    subject = replace(subject, law=subject.law.filled(), prefers_table=True, allows_failures=True)
    if not subject.law.varies.any():
        raise ValueError("No input varies under the prior, so there is nothing to calibrate.")
    table = read_observed(observed, subject)
    warn_if_law_outside(subject, refuse="prior")
    warn_of_poor_fit(model_error(subject), subject.responses)
    return Likelihood(subject, table, noise, discrepancy, rng)


def prior_draws(likelihood: Likelihood) -> pd.DataFrame:
    return likelihood.law.table(likelihood.law.sample(4096, np.random.default_rng(0)))


def warn_if_beyond_the_simulator(likelihood: Likelihood, walkers: Walkers) -> None:
    """Observations past the range of all runs, or that no input brings within the stated errors."""
    best, seen = walkers.positions[np.argsort(-walkers.values)[:64]], likelihood.seen
    residuals = likelihood.residuals(best)
    reach = np.vstack([likelihood.prior_means[:, seen], likelihood.observed - residuals])
    excess = np.maximum(
        likelihood.observed - np.nanmax(reach, axis=0),
        np.nanmin(reach, axis=0) - likelihood.observed,
    )
    # An inferred error would grow to excuse anything, so only the jitter of the residuals counts.
    jitter = np.zeros(likelihood.table.values.shape)
    jitter.flat[seen] = residuals[0]
    steps = [
        np.diff(own[known]) for own, known in zip(jitter.T, likelihood.table.seen.T, strict=True)
    ]
    jitter = np.array([np.median(np.abs(own)) if len(own) > 4 else 0 for own in steps])[
        likelihood.output[seen]
    ]
    given = [size[seen] for size in likelihood.given if size is not None]
    tolerance = 3 * np.linalg.norm(
        [*likelihood.anchors.at(best[:1, : likelihood.n_inputs], seen)[:, 0], *given, jitter],
        axis=0,
    )
    outside = np.bincount(
        likelihood.output[seen],
        excess > tolerance + 0.05 * likelihood.scale[likelihood.output[seen]],
        len(likelihood.names),
    )
    names = [
        repr(name)
        for name, count, total in zip(
            likelihood.names, outside, likelihood.table.seen.sum(axis=0), strict=True
        )
        if count > 0.2 * total
    ]
    misses = (
        np.sqrt(
            np.mean(
                (residuals / (likelihood.scale[likelihood.output[seen]] + tolerance)) ** 2, axis=1
            )
        ).min()
        > 0.5
    )
    if names or misses or likelihood.misfit(best, residuals)[0].min() > 2 * chdtri(len(seen), 1e-4):
        warn(
            f"The observations{' of ' * bool(names)}{listed(names)} lie outside all that the "
            "simulator can do under the prior, "
            "so the posterior only shows the least bad inputs. Check their units and times, and "
            "the prior."
        )
