"""The lasso path: each group's share, and the held-out loss, against mu."""

from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._utils.options import require_choice
from ..anova import AnovaRKHSRegressor, LassoPath, anova_rkhs_path
from ._labels import add_legend
from ._panels import get_axes

Kind: TypeAlias = Literal["shares", "norms"]

_LABELS = {
    "shares": ("share of the output's variance", "held-out loss"),
    "norms": ("relative norm", "relative loss"),
}
_MOST_NAMED = 8
_LEAST_SHARE = 1e-6


class LassoPathDisplay:
    """Which groups the lasso keeps as mu falls, and what that does to the held-out loss.

    Parameters
    ----------
    path : LassoPath
        From `anova_rkhs_path`.

    Attributes
    ----------
    ax_ : Axes
    figure_ : Figure
    lines_ : dict
        Each group's line, by name.
    loss_line_ : Line2D

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import anova_rkhs_path
    >>> from sklearn_anova_rkhs.plotting import LassoPathDisplay
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> path = anova_rkhs_path(X, 3 * X[:, 0] + X[:, 1])
    >>> display = LassoPathDisplay(path).plot(kind="norms")
    """

    def __init__(self, path: LassoPath) -> None:
        self.path = path

    @classmethod
    def from_estimator(
        cls,
        estimator: AnovaRKHSRegressor,
        X: ArrayLike,
        y: ArrayLike,
        *,
        mus: ArrayLike | None = None,
        kind: Kind = "shares",
        ax: Axes | None = None,
    ) -> Self:
        """Draw the path of one output under the estimator's options. It need not be fitted.

        Parameters
        ----------
        estimator : AnovaRKHSRegressor
        X, y, mus
            As in `anova_rkhs_path`.
        ax, kind
            As in `plot`.
        """
        options: dict[str, Any] = estimator.get_params(deep=False)
        return cls(anova_rkhs_path(X, y, mus, **options)).plot(ax, kind=kind)

    def plot(self, ax: Axes | None = None, *, kind: Kind = "shares") -> Self:
        """Draw the largest groups by name and the rest in grey.

        Parameters
        ----------
        ax : Axes, optional
        kind : {"shares", "norms"}, default="shares"
            Shares of the variance with the held-out loss or, as in Frioux et al., each group's
            norm over the largest sum of norms, with the relative loss.
        """
        require_choice("kind", kind, get_args(Kind))
        ax, path = get_axes(ax, (7, 4)), self.path
        shares, loss, labels = path.shares, path.held_out_loss, _LABELS[kind]
        if kind == "norms":
            shares, loss = path.norms / path.norms.sum(axis=1).max(), path.relative_loss
        shares = shares.iloc[:, np.argsort(-shares.max().to_numpy(), kind="stable")]
        self.lines_ = {}
        for rank, (name, share) in enumerate(shares.items()):
            colour, width = (f"C{rank + (rank > 6)}", 1.5) if rank < _MOST_NAMED else ("0.82", 0.6)
            (self.lines_[name],) = ax.plot(
                path.mus, share.where(share > 0), color=colour, linewidth=width, zorder=width
            )
        (self.loss_line_,) = ax.plot(path.mus, loss, "k--", linewidth=2)
        best = ax.axvline(path.best_mu, color="k", linestyle=":", linewidth=1)
        named = list(self.lines_)[:_MOST_NAMED]
        add_legend(
            ax,
            [*(self.lines_[name] for name in named), self.loss_line_, best],
            [*named, labels[1], "lowest loss"],
            beside=True,
        )
        positive = path.mus[path.mus > 0]
        if 0 < len(positive) < len(path.mus):
            ax.set_xscale("symlog", linthresh=positive.min())
        elif len(positive):
            ax.set_xscale("log")
        floor = np.clip(np.nan_to_num(loss).min() / 10, _LEAST_SHARE, 1e-3)
        ax.set(xlabel="mu", ylabel=labels[0], yscale="log", ylim=(floor, 2))
        self.ax_, self.figure_ = ax, ax.figure
        return self
