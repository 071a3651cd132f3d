"""Cross-validation that keeps replicates together."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .._core.folds import assign_folds
from .._data.times import design_of_rows
from .._utils.messages import warn
from .._utils.options import require_count
from .._utils.typing import Ints


@dataclass(eq=False)
class DesignKFold:
    """K folds of design points: all rows with the same inputs fall in one fold.

    The folds are shuffled, and do not depend on the order of the rows.

    Parameters
    ----------
    n_splits : int, default=5
    time_column : str or int, optional
        The column of X that holds the time, and so is no part of the design point.
    random_state : int, RandomState or None, default=0

    Examples
    --------
    >>> from sklearn_anova_rkhs import DesignKFold
    >>> X = [[0.1], [0.1], [0.7], [0.7]]
    >>> sorted(test.tolist() for _, test in DesignKFold(2).split(X))
    [[0, 1], [2, 3]]
    """

    n_splits: int = 5
    time_column: str | int | None = None
    random_state: int | np.random.RandomState | None = field(default=0, kw_only=True)

    def __post_init__(self) -> None:
        require_count("n_splits", self.n_splits, 2)

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """The number of folds.

        Parameters
        ----------
        X, y, groups
            Not used.
        """
        return self.n_splits

    def split(
        self, X: ArrayLike, y: object = None, groups: object = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions of the training rows and of the test rows of each fold.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_inputs)
        y, groups
            Not used.
        """
        if groups is not None:
            warn(
                "DesignKFold ignores `groups`: it groups the rows by their inputs. See GroupKFold."
            )
        design = design_of_rows(X, self.time_column, sort=True)
        n_points = design.max() + 1
        if n_points < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {n_points} distinct design points."
            )
        fold = assign_folds(design, self.n_splits, self.random_state)
        for held_out in range(self.n_splits):
            yield np.flatnonzero(fold != held_out), np.flatnonzero(fold == held_out)
