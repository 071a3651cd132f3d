"""Whether PRCC and the total Sobol' index move together over time (Chen et al. 2019)."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data.responses import Responses
from .._utils.messages import listed
from .._utils.typing import Floats
from ._prcc import PRCCResult
from ._results import SensitivityResult, SobolResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class AgreementResult(SensitivityResult):
    """The labels of `trend_agreement`, under the keys "names" and "agreement".

    "agreement" has shape (inputs, steps) or (inputs, steps, outputs). `times` holds the later
    time of each step.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import prcc, sobol_indices, trend_agreement
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> sobol = sobol_indices(SpaceTimeGPRegressor().fit(X, Y))
    >>> result = trend_agreement(sobol, prcc(X, Y))
    >>> result.to_df().index.names
    FrozenList(['input', 'time'])
    """

    def __init__(self, names: list[str], labels: Floats, responses: Responses) -> None:
        self.responses = responses
        self.update(names=names, agreement=labels)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the agreement map.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One for each panel. By default a new figure.
        **options
            Those of `AgreementDisplay.plot`.
        """
        from ..plotting import AgreementDisplay

        return AgreementDisplay(self).plot(ax, **options).ax_


def trend_agreement(
    sobol: SobolResult, prcc: PRCCResult, *, threshold: float = 0.01
) -> AgreementResult:
    """Compare, from each time to the next, the change in ST with that in PRCC's 1 - p.

    Parameters
    ----------
    sobol : SobolResult
    prcc : PRCCResult
        For the same inputs, times or windows, and outputs.
    threshold : float
        The size above which a change counts.

    Returns
    -------
    AgreementResult
        1 where neither changes or both change in one direction, 0 where only one changes, -1
        where they change in opposite directions, and NaN where either is undefined.

    References
    ----------
    Chen et al. (2019), doi:10.3389/fams.2019.00004.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import prcc, sobol_indices, trend_agreement
    >>> from sklearn_anova_rkhs import SpaceTimeGPRegressor
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> days = np.arange(12)
    >>> Y = (1 + X[:, :1]) * np.exp(-0.2 * X[:, 1:] * days)
    >>> sobol = sobol_indices(SpaceTimeGPRegressor().fit(X, Y))
    >>> result = trend_agreement(sobol, prcc(X, Y))
    >>> result["agreement"].shape
    (2, 11)
    """
    if "ST" not in sobol or "p_value" not in prcc:
        raise TypeError("Pass the result of sobol_indices first, and that of prcc second.")
    if not threshold >= 0:
        raise ValueError(f"threshold must be at least 0, not {threshold!r}.")
    if sobol["names"] != prcc["names"]:
        raise ValueError(
            f"The results must list the same inputs, but one has {listed(sobol['names'])} and "
            f"the other {listed(prcc['names'])}."
        )
    total, certainty = sobol["ST"], 1 - prcc["p_value"]
    if total.shape != certainty.shape or total.ndim < 2 or total.shape[1] < 2:
        raise ValueError(
            "The results must have the same outputs and the same two or more times, but their "
            f"shapes are {total.shape} and {certainty.shape}."
        )
    times = pd.RangeIndex(total.shape[1]) if sobol.times is None else sobol.times
    # A plain array's columns are numbered, and stand for whatever times the other result has.
    given = [result.times for result in (sobol, prcc) if result.times is not None]
    labelled = [times for times in given if not times.equals(pd.RangeIndex(len(times)))]
    if len(labelled) == 2 and not labelled[0].equals(labelled[1]):
        raise ValueError(
            f"The results' times differ: {listed(labelled[0])} and {listed(labelled[1])}."
        )
    order = times.argsort()
    times, changes = times[order], np.diff(np.array([total, certainty])[:, :, order], axis=2)
    first, second = np.sign(changes) * (np.abs(changes) > threshold)
    labels = np.where((first == 0) & (second == 0), 1.0, first * second + 0.0)
    names = sobol.output_names if sobol.times is not None else ["y"]
    result = AgreementResult(sobol["names"], labels, Responses(labels.shape[1:], times[1:], names))
    result.edges = times  # each step runs from one time to the next
    return result
