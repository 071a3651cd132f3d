"""The lasso path: each group's share, and the held-out loss, against mu."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..anova import AnovaRKHSRegressor, LassoPath, anova_rkhs_path
from ._panels import add_legend, get_axes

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
    ax_, figure_ : where it was drawn
    lines_ : dict of the groups' lines, by name
    loss_line_ : Line2D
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
        ax: Axes | None = None,
    ) -> Self:
        """Draw the path of one output under the estimator's options. It need not be fitted."""
        options: dict[str, Any] = estimator.get_params(deep=False)
        return cls(anova_rkhs_path(X, y, mus, **options)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the largest groups by name and the rest in grey."""
        ax, path = get_axes(ax, (7, 4)), self.path
        shares = path.shares.iloc[:, np.argsort(-path.shares.max().to_numpy(), kind="stable")]
        self.lines_ = {}
        for rank, (name, share) in enumerate(shares.items()):
            colour, width = (f"C{rank + (rank > 6)}", 1.5) if rank < _MOST_NAMED else ("0.82", 0.6)
            (self.lines_[name],) = ax.plot(
                path.mus, share.where(share > 0), color=colour, linewidth=width, zorder=width
            )
        (self.loss_line_,) = ax.plot(path.mus, path.held_out_loss, "k--", linewidth=2)
        best = ax.axvline(path.best_mu, color="k", linestyle=":", linewidth=1)
        named = list(self.lines_)[:_MOST_NAMED]
        add_legend(
            ax,
            [*(self.lines_[name] for name in named), self.loss_line_, best],
            [*named, "held-out loss", "lowest loss"],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            fontsize="small",
        )
        positive = path.mus[path.mus > 0]
        if 0 < len(positive) < len(path.mus):
            ax.set_xscale("symlog", linthresh=positive.min())
        elif len(positive):
            ax.set_xscale("log")
        floor = np.clip(path.held_out_loss.min() / 10, _LEAST_SHARE, 1e-3)
        ax.set(xlabel="mu", ylabel="share of the output's variance", yscale="log", ylim=(floor, 2))
        self.ax_, self.figure_ = ax, ax.figure
        return self
