"""The group lasso over a range of mu, scored on held-out points."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._data.inputs import Inputs
from ..._utils.typing import Floats
from .._basis.rows import Rows
from .._settings import AnovaSettings
from .terms import unrelaxed_terms

LEAST_PATH_POINTS = 5
_HELD_OUT_SHARE = 0.2
_MU_RATIOS = 10.0 ** -np.arange(0, 8.1, 1 / 3)
_PATIENCE = 6  # two decades of mu


@dataclass(frozen=True)
class LassoPath:
    """The group lasso at each of several mu.

    Attributes
    ----------
    mus : ndarray of shape (n_mus,)
        In falling order.
    shares : DataFrame of shape (n_mus, n_groups)
        Each group's mean square over the training rows, as a share of the variance of y.
    held_out_loss : ndarray of shape (n_mus,)
        Mean squared error on the points held out, as a share of the variance of y.
    """

    mus: Floats
    shares: pd.DataFrame
    held_out_loss: Floats

    @property
    def best_mu(self) -> float:
        return float(self.mus[self.held_out_loss.argmin()])


def held_out_path(
    inputs: Inputs, rows: Rows, settings: AnovaSettings, mus: Floats | None
) -> LassoPath:
    """Follow falling `mus`; by default from the empty model until the loss stops improving."""
    n_held = int(np.ceil(_HELD_OUT_SHARE * len(rows)))
    found = unrelaxed_terms(inputs, rows.take(slice(n_held, None)), settings)
    lasso = found.lasso(found.rows.equations(found.terms), settings.penalty)
    held = replace(rows, dictionary=found.rows.dictionary).head(n_held).equations(found.terms)

    grid = (lasso.emptying_mu or 1.0) * _MU_RATIOS if mus is None else mus
    x, norms, losses = None, [], []
    for mu in grid:
        x = lasso.solve(mu, settings.gamma, x)
        coef = lasso.to_terms @ x
        norms.append(lasso.norms(x)[1:])
        losses.append(max(held.residual_square(coef), 0) / n_held)
        recent, earlier = losses[-_PATIENCE:], losses[:-_PATIENCE]
        if mus is None and min(recent) > 0.98 * min(earlier, default=np.inf):
            break
    groups = found.rows.dictionary.groups(found.terms)[0][1:]
    index = pd.Index(grid[: len(losses)], name="mu")
    shares = pd.DataFrame(np.square(norms), index, [inputs.group_name(group) for group in groups])
    return LassoPath(index.to_numpy(), shares.loc[:, shares.any()], np.array(losses))
