"""The group lasso over a range of mu, scored on held-out points."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._data.inputs import Inputs
from ..._utils.tabular import Tabular
from ..._utils.typing import Floats
from .._basis.rows import Rows
from .._settings import AnovaSettings
from .terms import unrelaxed_terms

LEAST_PATH_POINTS = 5
_HELD_OUT_SHARE = 0.2
_MU_RATIOS = 10.0 ** -np.arange(0, 8.1, 1 / 3)
_PATIENCE = 6  # two decades of mu


@dataclass(frozen=True, repr=False)
class LassoPath(Tabular):
    """The group lasso at each of several mu, as `anova_rkhs_path` returns it.

    Attributes
    ----------
    mus : ndarray of shape (n_mus,)
        In falling order.
    shares : DataFrame of shape (n_mus, n_groups)
        Each group's mean square over the training rows, as a share of the variance of y.
    norms : DataFrame of shape (n_mus, n_groups)
        The norm of each group that `penalty` names, in the units of y.
    held_out_loss : ndarray of shape (n_mus,)
        Mean squared error on the points held out, as a share of the variance of y.
    relative_loss : ndarray of shape (n_mus,)
        ``||y - prediction|| / ||y||`` on those points: the loss of Frioux et al.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import anova_rkhs_path
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> anova_rkhs_path(X, 3 * X[:, 0] + X[:, 1], mus=[1, 0.01]).best_mu
    0.01
    """

    mus: Floats
    shares: pd.DataFrame
    norms: pd.DataFrame
    held_out_loss: Floats
    relative_loss: Floats

    def to_df(self) -> pd.DataFrame:
        """A row for each mu: the number of groups kept, and both losses."""
        kept = (self.shares > 0).sum(axis=1).to_frame("groups")
        return kept.assign(held_out_loss=self.held_out_loss, relative_loss=self.relative_loss)

    @property
    def best_mu(self) -> float:
        """The mu of the lowest held-out loss."""
        return float(self.mus[self.held_out_loss.argmin()])


def held_out_path(
    inputs: Inputs,
    rows: Rows,
    settings: AnovaSettings,
    mus: Floats | None,
    offset: float = 0.0,
    scale: float = 1.0,
) -> LassoPath:
    """Follow falling `mus`; by default from the empty model until the loss stops improving.

    The output is `offset` plus `scale` times that of `rows`.
    """
    n_held = int(np.ceil(_HELD_OUT_SHARE * len(rows)))
    found = unrelaxed_terms(inputs, rows.take(slice(n_held, None)), settings)
    lasso = found.lasso(found.rows.equations(found.terms), settings.penalty)
    held = replace(rows, dictionary=found.rows.dictionary).head(n_held).equations(found.terms)

    grid = (lasso.emptying_mu or 1.0) * _MU_RATIOS if mus is None else mus
    x, norms, penalties, losses = None, [], [], []
    for mu in grid:
        x = lasso.solve(mu, settings.gamma, x)
        coef = lasso.to_terms @ x
        norms.append(lasso.norms(x)[1:])
        penalties.append(scale * lasso.penalties(x)[1:])
        losses.append(max(held.residual_square(coef), 0) / n_held)
        recent, earlier = losses[-_PATIENCE:], losses[:-_PATIENCE]
        if mus is None and min(recent) > 0.98 * min(earlier, default=np.inf):
            break
    groups = found.rows.dictionary.groups(found.terms)[0][1:]
    index = pd.Index(grid[: len(losses)], name="mu")
    names = [inputs.group_name(group) for group in groups]
    shares, sizes = (pd.DataFrame(table, index, names) for table in (np.square(norms), penalties))
    square = np.mean(rows.weights[:n_held] * (rows.y[:n_held] + offset / scale) ** 2)
    kept, loss = shares.columns[shares.any()], np.array(losses)
    relative = np.sqrt(loss / square) if square > 0 else np.full(len(loss), np.nan)
    return LassoPath(index.to_numpy(), shares[kept], sizes[kept], loss, relative)
