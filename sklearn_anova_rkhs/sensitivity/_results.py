"""Results that SALib reads as its own, with times and diagnostics beside the keys."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from SALib.util import ResultDict

from .._data.responses import Responses
from .._utils.typing import Floats
from ._variances import WEIGHTS, Table, Variances

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SensitivityResult(ResultDict):
    """Arrays with a row for each input. Only those are keys, as SALib plots every key."""

    responses: Responses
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
        """Draw bars, or curves over time. `options` go to `SensitivityDisplay.plot`."""
        from ..plotting import SensitivityDisplay

        return SensitivityDisplay(self).plot(ax, **options).ax_

    def _table(self, level: str, rows: Sequence[Any], columns: Table) -> pd.DataFrame:
        index = pd.Index(rows, name=level, tupleize_cols=False)
        if axes := self.responses.axes:
            index = pd.MultiIndex.from_product([index, *axes.values()], names=[level, *axes])
        return pd.DataFrame({key: values.ravel() for key, values in columns.items()}, index=index)


class SobolResult(SensitivityResult):
    """Sobol' indices, as `sobol_indices` returns them.

    The keys are "names", then "S1", "ST" and "S2", each with the half-width of its 95% interval
    under "*_conf". "S1" and "ST" have shape (inputs, *shape), where `shape` is (), (outputs,),
    (times,) or (times, outputs). "S2" has shape (inputs, inputs, *shape) and, as in SALib, is
    NaN except above the diagonal.

    Attributes
    ----------
    times : pandas.Index or None
    output_names : list of str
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
    """

    def __init__(
        self,
        names: list[str],
        variances: Variances,
        responses: Responses,
        *,
        group_names: list[tuple[str, ...]],
        noise_variance: Floats,
        cv_r2: Floats,
        **origin: str,
    ) -> None:
        self.responses, self.variance, self.cv_r2 = responses, variances.total[0].copy(), cv_r2
        self.method, self.law, self.scale = origin["method"], origin["law"], origin["scale"]
        run_variance = self.variance + noise_variance
        self.noise_share = noise_variance / np.where(run_variance > 0, run_variance, np.nan)

        # A model that found nothing but noise gives no input any share, and no certainty.
        only_noise = (self.variance == 0) & (noise_variance > 0) & (cv_r2 < 0.5)
        found = {
            key: np.where(only_noise, float(key.endswith("_conf")), values)
            for key, values in variances.indices().items()
        }
        self["names"] = names
        self.update({key: found[key] for key in ("S1", "S1_conf", "ST", "ST_conf")})
        for key in ("S2", "S2_conf") if "S2" in found else ():
            self[key] = np.full((len(names), len(names), *responses.shape), np.nan)
            self[key][np.triu_indices(len(names), 1)] = found[key]
        self._group_names = group_names
        self._own = {key: found[key] for key in ("index", "index_conf")}

        # Summaries are made now, so that the draws behind their intervals need not be kept.
        self._summaries = {
            weights: SobolResult(
                names,
                variances.pooled(weights),
                responses.pooled(),
                group_names=group_names,
                noise_variance=_mean(noise_variance, 1.0 * (run_variance > 0)),
                cv_r2=_mean(cv_r2, run_variance if weights == "variance" else run_variance > 0),
                **origin,
            )
            for weights in (WEIGHTS if responses.shape else ())
        }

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

    def aggregate(self, weights: str = "variance") -> "SobolResult":
        """Sum up each output over time or, where there is no time, the outputs together.

        Parameters
        ----------
        weights : {"variance", "equal"}
            Weights in proportion to variance give the generalised indices of Gamboa et al.
            (2014). A constant response has no weight either way.

        Returns
        -------
        SobolResult
            With one axis fewer.
        """
        if weights not in WEIGHTS:
            raise ValueError(f"weights must be 'variance' or 'equal', not {weights!r}.")
        return self._summaries.get(weights, self)


def _mean(values: Floats, weights: Floats) -> Floats:
    """The weighted mean over the first axis, or NaN where nothing has weight."""
    whole = weights.sum(axis=0)
    weighted = np.where(weights > 0, values, 0) * weights
    return weighted.sum(axis=0) / np.where(whole > 0, whole, np.nan)
