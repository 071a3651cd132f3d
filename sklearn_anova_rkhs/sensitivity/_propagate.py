"""The spread of the outputs under a law of the inputs, with the metamodel's own error."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils import gen_batches

from .._core.queries import Query
from .._study.examine import examine
from .._study.model_error import ModelError, model_error
from .._study.scores import Proposal, from_scores
from .._study.subject import Model, Subject, Summaries
from .._study.warnings import describe_dependence, warn_if_law_outside, warn_of_poor_fit
from .._utils.messages import warn
from .._utils.options import read_levels, read_seed, require_count
from .._utils.tabular import Tabular
from .._utils.threads import blas_threads
from .._utils.typing import Bools, Floats, Problem, Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SAMPLES, _FEWEST_SAMPLES = 2**17, 2**11
_MOST_VALUES = 1e6
_N_CENTRES = 48
_PRECISE = 0.01  # relative sampling error, past which a probability is sampled again where it lies


@dataclass(frozen=True)
class _Sample:
    scores: Floats | None
    weights: Floats
    values: Floats  # (3, rows, responses): the estimate, and the ends of its 95% interval

    @cached_property
    def ordered(self) -> tuple[Floats, Floats]:
        """(3, responses, rows) values in rising order, and their cumulative weights."""
        values = np.ascontiguousarray(self.values.swapaxes(1, 2))
        weights = self.weights[values.argsort()]
        return np.sort(values), weights.cumsum(axis=2) - weights / 2

    def sampling_error(self, inside: Bools) -> Floats:
        """The half-width for the weight of the rows that each column marks."""
        squares = self.weights**2
        share, own = np.array([self.weights, squares]) @ inside
        return ndtri(0.975) * np.sqrt(
            np.maximum(own * (1 - 2 * share) + share**2 * squares.sum(), 0)
        )


class PropagationResult(Tabular):
    """The law of each response, as `propagate` returns it.

    Each figure comes with a 95% interval, which counts the metamodel's error and the sampling's.

    Examples
    --------
    >>> from sklearn_anova_rkhs.sensitivity import propagate
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> spread = propagate(lambda X: X[:, 0] + X[:, 1], problem)
    >>> float(spread.quantile(0.5)["estimate"].round(2))
    1.0
    """

    def __init__(
        self, subject: Subject, include_noise: bool, n_samples: int | None, seed: int
    ) -> None:
        self._subject, self._include_noise, self._seed = subject, include_noise, seed
        self.responses = subject.responses
        n_values = (
            len(subject.grid) * len(subject.posterior.outputs)
            if subject.posterior
            else prod(self.responses.shape)
        )
        n_points = len(subject.posterior.points) if subject.posterior else 1
        affordable = min(_MOST_VALUES / n_values, 4e9 / min(n_points, 1500) ** 2)
        self._n_samples = n_samples or 2 ** int(
            np.log2(np.clip(affordable, _FEWEST_SAMPLES, _MOST_SAMPLES))
        )
        self._error = model_error(subject)
        self._proposal = Proposal.wide(int(subject.law.varies.sum()))
        self._sample = self._draw(self._proposal)

    def quantile(self, q: ArrayLike) -> pd.Series | pd.DataFrame:
        """Quantiles of each response.

        Parameters
        ----------
        q : float or array of shape (n_quantiles,)
            Between 0 and 1.

        Returns
        -------
        Series or DataFrame
            "estimate", and the ends "low" and "high" of its 95% interval. A table has a row for
            each quantile, time and output.
        """
        levels, sample, found = read_levels("q", q), self._sample, []
        ordered, below = sample.ordered
        for level in np.atleast_1d(levels):
            estimate = _at_levels(ordered[0], below[0], np.full(ordered.shape[1], level))
            reach = sample.sampling_error(sample.values[0] <= estimate)
            found.append(
                [
                    estimate,
                    _at_levels(ordered[1], below[1], level - reach),
                    _at_levels(ordered[2], below[2], level + reach),
                ]
            )
        return self._table(np.hstack(found), {"quantile": levels} if levels.ndim else {})

    def probability(
        self, above: ArrayLike | None = None, below: ArrayLike | None = None
    ) -> pd.Series | pd.DataFrame:
        """The probability that each response is above a value, below one, or between the two.

        Parameters
        ----------
        above, below : float or array that broadcasts to one run's responses, optional

        Returns
        -------
        Series or DataFrame
            As from `quantile`.
        """
        if above is None and below is None:
            raise ValueError("Give `above`, `below` or both.")
        floor, cap = (
            np.broadcast_to(
                np.asarray(default if end is None else end, float), self.responses.shape
            ).ravel()
            for end, default in ((above, -np.inf), (below, np.inf))
        )
        if not (floor < cap).all():
            raise ValueError(f"`above` must be less than `below`, not {above!r} and {below!r}.")

        def weigh(sample: _Sample) -> tuple[Floats, Bools]:
            value, low, high = sample.values
            inside, surely, perhaps = (
                (value > floor) & (value < cap),
                (low > floor) & (high < cap),
                (high > floor) & (low < cap),
            )
            # With no sample inside, three of the lightest could still have been.
            least = 3 * np.median(sample.weights) * ~perhaps.any(axis=0)
            ends = (
                sample.weights @ surely - sample.sampling_error(surely),
                sample.weights @ perhaps + sample.sampling_error(perhaps) + least,
            )
            return np.clip([sample.weights @ inside, *ends], 0, 1), inside

        found, inside = weigh(sample := self._sample)
        rough = inside[:, sample.sampling_error(inside) > 2 * _PRECISE * found[0]].any(axis=1)
        if sample.scores is not None and rough.any() and "time" not in self.responses.axes:
            chance = sample.weights[rough] / sample.weights[rough].sum()
            centres = np.random.default_rng(self._seed).choice(
                sample.scores[rough], _N_CENTRES, p=chance
            )
            found = weigh(self._draw(self._proposal.around(centres)))[0]
        return self._table(found, {})

    def plot(self, ax: "Axes | None" = None, *, output: str | int | None = None) -> Any:
        """Draw a fan chart of curves, or the cumulative distribution of numbers.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
        output : str or int, optional
            The one output to draw.

        Returns
        -------
        Axes, or ndarray of Axes for several outputs
        """
        from ..plotting import PropagationDisplay

        return PropagationDisplay(self).plot(ax, output=output).ax_

    def to_df(self) -> pd.DataFrame:
        """The 2.5%, 50% and 97.5% quantiles."""
        return cast(pd.DataFrame, self.quantile([0.025, 0.5, 0.975]))

    def _draw(self, proposal: Proposal) -> _Sample:
        subject, rng, n = self._subject, np.random.default_rng(self._seed), self._n_samples
        if subject.law.draws is None:
            scores, weights = proposal.sample(n, rng)
            X = from_scores(subject.law, scores)
        else:  # a table has only so many rows, however often each is taken
            n_rows = len(subject.law.draws)
            is_whole = not np.isnan(subject.law.draws).any() and not (
                subject.posterior and self._include_noise
            )
            n = n_rows if is_whole or n_rows > n else n // n_rows * n_rows
            scores, weights, X = None, np.full(n, 1 / n), subject.law.sample(n, rng)
        with blas_threads(many=subject.posterior is None):
            blocks = [
                self._with_interval(X[rows], rng).reshape(3, len(X[rows]), -1)
                for rows in gen_batches(n, 8192)
            ]
        return _Sample(scores, weights, np.concatenate(blocks, axis=1))

    def _with_interval(self, X: Floats, rng: Generator) -> Floats:
        """Each row's error is taken to have the same sign, which no correlation can exceed."""
        subject, posterior = self._subject, self._subject.posterior
        if posterior is None:
            return np.array([subject.evaluate(X)] * 3)
        query = Query(subject.received(X), subject.grid)
        low, centre, high = np.moveaxis(
            posterior.quantiles(query, np.array([0.025, 0.5, 0.975]), False), -1, 0
        )
        runs = posterior.draw_each(query, rng) if self._include_noise else centre
        floor, cap = np.transpose(
            [(output.link.low, output.link.high) for output in posterior.outputs]
        )
        values = np.array(
            [
                subject.respond_to_runs(np.clip(runs + (end - centre), floor, cap))
                for end in (centre, low, high)
            ]
        )
        # A peak's time does not move with the curve's level, so a summary's own error is added.
        reach = (
            0
            if subject.of is None
            else ndtri(0.975) * np.sqrt(cast(ModelError, self._error).unresolved)
        )
        return np.array(
            [
                values[0],
                np.minimum(values.min(axis=0), values[0] - reach),
                np.maximum(values.max(axis=0), values[0] + reach),
            ]
        )

    def _table(self, found: Floats, first: dict[str, Any]) -> pd.Series | pd.DataFrame:
        axes = first | self.responses.axes
        if not axes:
            return pd.Series(found[:, 0], ["estimate", "low", "high"])
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        return pd.DataFrame(
            found.T,
            index if len(axes) > 1 else index.get_level_values(0),
            ["estimate", "low", "high"],
        )


def _at_levels(ordered: Floats, below: Floats, levels: Floats) -> Floats:
    return np.array([np.interp(*column) for column in zip(levels, below, ordered, strict=True)])


def propagate(
    model: Model,
    problem: Problem | pd.DataFrame | None = None,
    *,
    of: Summaries | None = None,
    times: ArrayLike | None = None,
    include_noise: bool = True,
    n_samples: int | None = None,
    random_state: Seed = 0,
) -> PropagationResult:
    """Quantiles and probabilities of the outputs, under a law of the inputs.

    Parameters
    ----------
    model : fitted regressor, Pipeline or search, or function
        A function takes a table or array of shape (n_rows, n_inputs), and returns one of shape
        (n_rows,), (n_rows, k) or (n_rows, n_times, n_outputs).
    problem : mapping or table of shape (n_draws, n_inputs), optional
        The inputs' law, as in `sobol_indices`, or draws from a joint law such as a posterior.
    of : function or mapping of named functions, optional
        Each takes one curve and gives one number, as ``np.max`` does. They are analysed in place of
        the curves.
    times : array of shape (n_times,), optional
        For a metamodel of curves, the times to analyse, by default those of the fit. For another
        model, the labels of its columns.
    include_noise : bool, default=True
        Whether the law is that of single runs, and not that of the mean response.
    n_samples : int, optional
        By default up to 131,072, and fewer for long curves. Tails are sampled more densely.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the sample.

    Returns
    -------
    PropagationResult

    Examples
    --------
    >>> from sklearn_anova_rkhs.sensitivity import propagate
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> spread = propagate(lambda X: X[:, 0] + X[:, 1], problem)
    >>> float(spread.probability(above=1.8)["estimate"].round(3))
    0.02
    """
    if n_samples is not None:
        require_count("n_samples", n_samples, 16)
    subject = examine(model, problem, times=times, of=of, joint=True)
    result = PropagationResult(subject, include_noise, n_samples, read_seed(random_state))
    warn_of_poor_fit(result._error, subject.responses)
    warn_if_law_outside(subject)
    if problem is None and (dependence := describe_dependence(subject)):
        warn(
            f"The inputs are taken as independent, but the training data {dependence}. Pass them "
            "as `problem` to keep that."
        )
    return result
