"""`anova_rkhs_path`: which groups the lasso keeps as mu falls."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._threads import blas_threads
from .._typing import Floats
from .._validation import check_numbers
from ._estimator import AnovaRKHSRegressor
from ._fit import output_rows
from ._path import LEAST_PATH_POINTS, held_out_path
from ._settings import read_settings
from ._training import prepare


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


def anova_rkhs_path(
    X: ArrayLike,
    y: ArrayLike,
    mus: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> LassoPath:
    """Solve the group lasso, without the refit, on 80% of the points and score it on the rest.

    Parameters
    ----------
    X : array of shape (rows, inputs)
    y : array of shape (rows,)
    mus : array of shape (n_mus,) or None
        None goes from the empty model down to where the held-out loss stops improving.
    sample_weight : array of shape (rows,) or None
    **options
        Those of `AnovaRKHSRegressor`.
    """
    estimator = AnovaRKHSRegressor(**options)
    training = prepare(estimator, X, y, sample_weight)
    settings = read_settings(estimator.get_params(deep=False), estimator.n_features_in_)
    if training.Y.shape[1] != 1:
        raise ValueError(f"A path follows one output, but y has {training.Y.shape[1]}.")
    if len(training.X) < LEAST_PATH_POINTS or not training.Y.any():
        raise ValueError(
            f"A path needs at least {LEAST_PATH_POINTS} distinct rows, and a y that varies."
        )
    grid = None if mus is None else np.unique(check_numbers(mus, "mus"))[::-1]
    if grid is not None and grid[-1] < 0:
        raise ValueError(f"mus must be >= 0, not {grid[-1]}.")
    with blas_threads(many=False):
        path = held_out_path(training.inputs, output_rows(training, 0), settings, grid)
    names = [training.inputs.group_name(group) for group in path.groups]
    shares = pd.DataFrame(path.norms**2, pd.Index(path.mus, name="mu"), names)
    return LassoPath(path.mus, shares.loc[:, path.norms.any(axis=0)], path.losses)
