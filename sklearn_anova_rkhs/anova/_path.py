"""The group lasso over a range of mu, scored on held-out points."""

from dataclasses import dataclass, replace

import numpy as np

from .._typing import Floats
from ..training_inputs import TrainingInputs
from ._lasso_terms import unrelaxed_terms
from ._rows import Rows
from ._settings import Settings

LEAST_PATH_POINTS = 5
_HELD_OUT_SHARE = 0.2
_MU_RATIOS = 10.0 ** -np.arange(0, 8.1, 1 / 3)
_PATIENCE = 6  # two decades of mu


@dataclass(frozen=True)
class Path:
    mus: Floats
    groups: list[tuple[int, ...]]
    norms: Floats  # (mus, groups): root mean square over the training rows
    losses: Floats


def held_out_path(
    inputs: TrainingInputs, rows: Rows, settings: Settings, mus: Floats | None
) -> Path:
    """Follow falling `mus`; by default from the empty model until the loss stops improving."""
    n_held = int(np.ceil(_HELD_OUT_SHARE * len(rows)))
    found = unrelaxed_terms(inputs, rows.take(slice(n_held, None)), settings)
    lasso = found.lasso(found.rows.moments(found.terms), settings.penalty)
    held = replace(rows, dictionary=found.rows.dictionary).head(n_held).moments(found.terms)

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
    return Path(grid[: len(losses)], groups, np.array(norms), np.array(losses))
