"""Results that SALib reads as its own, with times and diagnostics beside the keys."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from SALib.util import ResultDict

from .._data.responses import Responses
from .._utils.options import require_choice
from .._utils.tabular import Tabular
from ._variances import WEIGHTS, Table, Variances

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SensitivityResult(Tabular, ResultDict):
    """Arrays with a row for each input. Only those are keys, as SALib plots every key."""

    responses: Responses
    scale: str = "original"
    edges: pd.Index | None = None  # the bounds between times that stand for stretches of time

    @property
    def times(self) -> pd.Index | None:
        """The labels of the time axis, if there is one."""
        return self.responses.times

    @property
    def output_names(self) -> list[str]:
        """The name of each output."""
        return self.responses.output_names

    def to_df(self) -> pd.DataFrame:
        """A table with a row for each input, and for each time and output if there are any."""
        keys = [key for key in self if key != "names" and not key.startswith("S2")]
        return self._table("input", self["names"], {key: self[key] for key in keys})

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw bars, or curves over time.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One for each panel. By default a new figure.
        **options
            Those of `SensitivityDisplay.plot`.
        """
        from ..plotting import SensitivityDisplay

        return SensitivityDisplay(self).plot(ax, **options).ax_

    def _table(self, level: str, rows: Sequence[Any], columns: Table) -> pd.DataFrame:
        index = pd.Index(rows, name=level, tupleize_cols=False)
        if axes := self.responses.axes:
            index = pd.MultiIndex.from_product([index, *axes.values()], names=[level, *axes])
        table = pd.DataFrame({key: values.ravel() for key, values in columns.items()}, index=index)
        return (
            table if self.scale == "original" else table.rename_axis(columns=f"{self.scale} scale")
        )


@dataclass(frozen=True)
class Origin:
    method: str
    law: str
    scale: str


class VarianceResult(SensitivityResult):
    """Shares of a variance, with what is known of the model behind them."""

    def __init__(
        self, names: list[str], variances: Variances, responses: Responses, origin: Origin
    ) -> None:
        self.method, self.law, self.scale = origin.method, origin.law, origin.scale
        self["names"] = names
        self._fill(variances, responses)

    def _fill(self, variances: Variances, responses: Responses) -> None:
        self._variances, self.responses, self.variance = (
            variances,
            responses,
            variances.total.copy(),
        )
        found, error = variances.indices(), variances.error
        self.cv_r2 = self.noise_share = np.full(responses.shape, np.nan)
        if error is not None:
            whole = self.variance + error.noise
            self.cv_r2, self.noise_share = (
                error.cv_r2,
                error.noise / np.where(whole > 0, whole, np.nan),
            )
            # A model that found nothing in runs that vary gives no share, and no certainty.
            nothing = (self.variance == 0) & (error.run_variance > 0) & (error.known > 0)
            found = {
                key: np.where(nothing, float(key.endswith("_conf")), values)
                for key, values in found.items()
            }
        self._store(found)

    def _store(self, found: Table) -> None:
        self.update(found)

    def aggregate(self, weights: Literal["variance", "equal"] = "variance") -> Self:
        """Sum up each output over time or, where there is no time, the outputs together.

        Parameters
        ----------
        weights : {"variance", "equal"}
            Weights in proportion to variance give the generalised indices of Gamboa et al.
            (2014). A constant response has no weight either way.

        Returns
        -------
        result
            Of the same class, with one axis fewer.
        """
        require_choice("weights", weights, WEIGHTS)
        if not self.responses.shape:
            return self
        result = copy(self)
        result.edges = None
        result._fill(self._variances.pooled(weights), self.responses.pooled())
        return result


class SobolResult(VarianceResult):
    """Sobol' indices, as `sobol_indices` returns them.

    The keys are "names", then "S1", "ST" and "S2", each with the half-width of its 95% interval
    under "S1_conf" and so on. "S1" and "ST" have shape ``(inputs, *shape)``, where `shape` is (),
    (outputs,), (times,) or (times, outputs). "S2" has shape ``(inputs, inputs, *shape)`` and, as in
    SALib, is NaN except above the diagonal.

    Attributes
    ----------
    times : pandas.Index or None
    output_names : list of str
    edges : pandas.Index or None
        For windows of time, the bounds between them.
    variance : ndarray of `shape`
        The variance of the mean response, which the indices divide among the inputs.
    noise_share : ndarray of `shape`
        The share of one run's variance that is noise. NaN if the model does not say.
    cv_r2 : ndarray of `shape`
        The model's cross-validated R^2. NaN if the model does not say.
    method : {"exact", "saltelli"}
    law : {"problem", "training data"}
        Where the inputs' law came from.
    scale : str
        "original", or the transform on whose scale the indices are.

    Examples
    --------
    >>> from sklearn_anova_rkhs.sensitivity import sobol_indices
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> result = sobol_indices(lambda X: X[:, 0] * X[:, 1], problem)
    >>> result.to_df()[["S1", "ST"]].round(2)
             S1    ST
    input
    a      0.43  0.57
    b      0.43  0.57
    """

    def __init__(
        self,
        names: list[str],
        variances: Variances,
        responses: Responses,
        origin: Origin,
        groups: Sequence[tuple[str, ...]] = (),
    ) -> None:
        self._group_names = groups
        super().__init__(names, variances, responses, origin)

    def _store(self, found: Table) -> None:
        self.update({key: found[key] for key in ("S1", "S1_conf", "ST", "ST_conf")})
        n = len(self["names"])
        for key in ("S2", "S2_conf") if "S2" in found else ():
            self[key] = np.full((n, n, *self.responses.shape), np.nan)
            self[key][np.triu_indices(n, 1)] = found[key]
        self._own = {key: found[key] for key in ("index", "index_conf")}

    @property
    def groups(self) -> pd.DataFrame:
        """The own index of each set of inputs that an `AnovaRKHSRegressor` kept."""
        return self._table("group", self._group_names, self._own)

    @property
    def pairs(self) -> pd.DataFrame:
        """The second-order indices as a table, with a row for each pair of inputs."""
        if "S2" not in self:
            raise AttributeError("There are no pairs in a result made with second_order=False.")
        first, second = np.triu_indices(len(self["names"]), 1)
        labels = [(self["names"][a], self["names"][b]) for a, b in zip(first, second, strict=True)]
        return self._table("pair", labels, {k: self[k][first, second] for k in ("S2", "S2_conf")})
