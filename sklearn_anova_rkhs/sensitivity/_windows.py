"""The two-stage study of Chen et al. (2019): coarse windows of time, then fine ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._data.categories import encode_inputs
from .._data.design_points import distinct_rows, merge_replicates
from .._data.responses import Responses, read_responses
from .._data.tables import as_pandas, as_table
from .._study.examine import examine
from .._study.pipelines import unwrap
from .._utils.tabular import Tabular
from .._utils.typing import Floats, Ints, Problem, Regressor
from ..gp import SpaceTimeGPRegressor
from ._agreement import AgreementResult, trend_agreement
from ._prcc import PRCCResult, prcc
from ._results import SensitivityResult, SobolResult
from ._sobol import sobol_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Windows: TypeAlias = int | Sequence[tuple[Any, Any]]


@dataclass(frozen=True, repr=False)
class Stage(Tabular):
    """The analysis of one set of windows. In its results, a window's time is its mean time.

    Attributes
    ----------
    windows : list of (first, last)
        The first and last time in each window.
    model : estimator
        Fitted to each run's mean over each window.
    sobol : SobolResult
    X, means : array-like
        What the model was fitted to.
    names : list of str
        The name of each input.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import multiresolution_sobol
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> study = multiresolution_sobol(X, Y, times=days, zoom=1, fine_windows=2)
    >>> study.coarse.sobol["ST"].shape
    (2, 3)
    """

    windows: list[tuple[Any, Any]]
    model: Any
    sobol: SobolResult
    X: Any
    means: pd.DataFrame
    names: list[str]

    def to_df(self) -> pd.DataFrame:
        """The table of `sobol`."""
        return self.sobol.to_df()

    @property
    def prcc(self) -> PRCCResult:
        """PRCC in each window. Replicates are averaged first: they are one design point."""
        position = distinct_rows(encode_inputs(self.X)[0])[1]
        means = merge_replicates(position, self.means.to_numpy(), np.ones(len(position)))[0]
        result = prcc(
            as_table(self.X)
            .iloc[np.unique(position, return_index=True)[1]]
            .set_axis(self.names, axis=1),
            pd.DataFrame(means, None, self.means.columns),
        )
        result.edges = self.sobol.edges
        return result

    @property
    def agreement(self) -> AgreementResult:
        """`trend_agreement` of the two analyses."""
        return trend_agreement(self.sobol, self.prcc)


@dataclass(frozen=True, repr=False)
class MultiresolutionResult(Tabular):
    """Both stages, as `multiresolution_sobol` returns them.

    Attributes
    ----------
    coarse, fine : Stage
    zoom : int
        The position of the coarse window that the fine ones divide.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import multiresolution_sobol
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> study = multiresolution_sobol(X, Y, times=days, zoom=1, fine_windows=2)
    >>> study.sobol.times.tolist()
    [1.5, 4.5, 6.5, 9.5]
    """

    coarse: Stage
    fine: Stage
    zoom: int

    @property
    def sobol(self) -> SensitivityResult:
        """The indices of both stages on one axis of time, the fine windows in place of theirs."""
        coarse, fine, at = self.coarse.sobol, self.fine.sobol, self.zoom

        def spliced(outer: Any, inner: Any) -> pd.Index:
            return outer[:at].append([inner, outer[at + 1 :]])

        result = SensitivityResult(names=coarse["names"])
        for key in ("S1", "S1_conf", "ST", "ST_conf"):
            result[key] = np.hstack([coarse[key][:, :at], fine[key], coarse[key][:, at + 1 :]])
        times = spliced(coarse.times, fine.times)
        result.responses = Responses(result["ST"].shape[1:], times, coarse.output_names)
        outer, inner = cast(pd.Index, coarse.edges), cast(pd.Index, fine.edges)
        result.edges = spliced(outer, outer[at : at + 1].append(inner[1:-1]))
        result.scale = coarse.scale
        return result

    def to_df(self) -> pd.DataFrame:
        """The table of `sobol`."""
        return self.sobol.to_df()

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw one heatmap of both stages.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One for each panel. By default a new figure.
        **options
            Those of `SensitivityDisplay.plot`.
        """
        return self.sobol.plot(ax, **{"kind": "heatmap", **options})


def multiresolution_sobol(
    X: ArrayLike,
    Y: ArrayLike,
    problem: Problem | None = None,
    *,
    windows: Windows = 3,
    zoom: int | None = None,
    fine_windows: Windows = 10,
    times: ArrayLike | None = None,
    estimator: Regressor | None = None,
) -> MultiresolutionResult:
    """Sobol' indices of each run's mean over coarse windows, then over fine ones inside one.

    Parameters
    ----------
    X : array-like of shape (runs, inputs)
        Rows with equal inputs are replicates.
    Y : array-like of shape (runs, times) or (runs, times, outputs)
        Or a DataFrame whose columns are times or (output, time) pairs. No cell may be missing.
    problem : mapping, optional
        The inputs' law. The default is the design's own, which for an orthogonal array is
        its few levels and not the range between them.
    windows, fine_windows : int or sequence of (first, last)
        A number of windows with equal numbers of times, or each window's times, ends included.
    zoom : int, optional
        The position, from 0, of the coarse window to refine. By default the one that holds
        `fine_windows` if those are listed, else the one with the largest share of variance.
    times : array-like of shape (times,), optional
        By default the column labels, or 0, 1, 2, ...
    estimator : regressor, optional
        Cloned for each stage. The default is `SpaceTimeGPRegressor`; several outputs need one,
        alone or in a Pipeline or search.

    Returns
    -------
    MultiresolutionResult

    References
    ----------
    Chen et al. (2019), doi:10.3389/fams.2019.00004.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import multiresolution_sobol
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> study = multiresolution_sobol(X, Y, times=days, zoom=1, fine_windows=2)
    >>> study.fine.windows
    [(4, 5), (6, 7)]
    """
    estimator = SpaceTimeGPRegressor() if estimator is None else clone(estimator)
    if getattr(estimator, "times", None) is not None:  # those of Y, and not of its windows
        times = estimator.times if times is None else times
        estimator.set_params(times=None)
    Y = as_pandas(Y)
    values, responses = read_responses(Y, times)
    if values.ndim == 3 and not isinstance(
        unwrap(getattr(estimator, "estimator", estimator)).final, SpaceTimeGPRegressor
    ):
        raise ValueError("With several outputs, `estimator` must be a SpaceTimeGPRegressor.")
    if values.ndim < 2 or (responses.times is None and isinstance(Y, pd.DataFrame)):
        raise ValueError("Y needs a column for each time, labelled by it or listed in `times`.")
    labels = pd.RangeIndex(values.shape[1]) if responses.times is None else responses.times
    order = labels.argsort()
    values, labels = values[:, order], labels[order]
    outputs = responses.output_names if values.ndim == 3 else None

    def stage(members: list[Ints]) -> Stage:
        means = _window_means(values, labels, members, outputs)
        model = clone(estimator).fit(X, means)
        centres = means.columns.unique(-1)
        sobol = sobol_indices(model, problem, times=centres)
        bounds = [
            [members[0][0]],
            *([a[-1], b[0]] for a, b in pairwise(members)),
            [members[-1][-1]],
        ]
        sobol.edges = _mean_times(labels, bounds)
        spans = [tuple(labels[[member[0], member[-1]]].tolist()) for member in members]
        names = examine(model, problem).law.names
        return Stage(spans, model, sobol, X, means, names)

    members = _split(labels, np.arange(len(labels)), windows, "windows")
    if zoom is not None and not (isinstance(zoom, Integral) and 0 <= zoom < len(members)):
        raise ValueError(f"zoom must be a position from 0 to {len(members) - 1}, not {zoom!r}.")
    coarse = stage(members)
    if zoom is None:
        zoom = _default_zoom(coarse, labels, members, fine_windows)
    fine = stage(_split(labels, members[zoom], fine_windows, "fine_windows"))
    return MultiresolutionResult(coarse, fine, zoom)


def _split(labels: pd.Index, within: Ints, windows: Any, name: str) -> list[Ints]:
    """The positions, among `within`, of the times in each window."""
    if isinstance(windows, Integral) and int(windows) >= 1:
        return np.array_split(within, min(int(windows), len(within)))
    if np.ndim(windows) != 2 or np.shape(windows)[1] != 2:
        raise ValueError(f"{name} must be a positive number or (first, last) pairs, not {windows}.")
    members = [np.flatnonzero((labels >= first) & (labels <= last)) for first, last in windows]
    for window, member in zip(windows, members, strict=True):
        if not len(member) or not np.isin(member, within).all():
            raise ValueError(
                f"Each of {name} must hold some of the times from {labels[within[0]]} to "
                f"{labels[within[-1]]} and no others, but one is {tuple(window)}."
            )
    if (np.diff([member[[0, -1]] for member in members], axis=0) <= 0).any():
        raise ValueError(f"Each of {name} must start and end later than the one before it.")
    return members


def _mean_times(labels: pd.Index, members: Sequence[Any]) -> pd.Index:
    return pd.Index([labels[member].to_series().mean() for member in members])


def _window_means(
    values: Floats, labels: pd.Index, members: list[Ints], outputs: list[str] | None
) -> pd.DataFrame:
    means = np.stack([values[:, member].mean(axis=1) for member in members], axis=-1)
    centres = _mean_times(labels, members)
    columns = centres if outputs is None else pd.MultiIndex.from_product([outputs, centres])
    return pd.DataFrame(means.reshape(len(means), -1), columns=columns)


def _default_zoom(coarse: Stage, labels: pd.Index, members: list[Ints], fine: Windows) -> int:
    if not isinstance(fine, Integral):
        wanted = np.concatenate(_split(labels, np.arange(len(labels)), fine, "fine_windows"))
        return int(np.argmax([np.isin(wanted, member).sum() for member in members]))
    variance = coarse.sobol.variance.reshape(len(members), -1)
    shares = variance / np.where(variance.any(axis=0), variance.sum(axis=0), 1)
    return int(shares.sum(axis=1).argmax())
