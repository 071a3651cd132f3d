"""Where runs may go: candidates under the law, away from failures."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.special import ndtri

from .._data.categories import encode_inputs
from .._data.design_points import distinct_rows
from .._data.laws import JointLaw
from .._data.tables import as_table
from .._study.scores import from_scores, normal_scores
from .._utils.messages import listed
from .._utils.typing import Bools, Floats


@dataclass(frozen=True)
class Space:
    law: JointLaw
    runs: Floats
    failed: Floats
    rng: Generator

    @property
    def n_varying(self) -> int:
        return int(self.law.varies.sum())

    def sample(self, n_rows: int) -> Floats:
        return from_scores(self.law, normal_scores(n_rows, self.n_varying, self.rng))

    def levels(self, X: Floats) -> Floats:
        """The quantile levels of the inputs that vary."""
        laws = (
            law for law, varies in zip(self.law.marginals, self.law.varies, strict=True) if varies
        )
        columns = [
            np.interp(x, law.nodes, np.cumsum(law.weights) - law.weights / 2)
            for law, x in zip(laws, X.T[self.law.varies], strict=True)
        ]
        return np.reshape(columns, (-1, len(X))).T

    def near(self, X: Floats, n_rows: int, widest: float) -> Floats:
        """Points round some of `X`, from `widest` of the law's range to a thousandth of that."""
        centres = self.levels(X)[self.rng.integers(len(X), size=n_rows)]
        steps = (
            widest
            * 10 ** self.rng.uniform(-3, 0, (n_rows, 1))
            * self.rng.standard_normal(centres.shape)
        )
        return from_scores(self.law, ndtri(np.clip(centres + steps, 1e-6, 1 - 1e-6)))

    def distances(self, X: Floats, others: Floats) -> Floats:
        """To the nearest of `others`, in deviations. Any two categories are equally far."""
        return KDTree(self._coordinates(others)).query(self._coordinates(X))[0]

    def may_succeed(self, X: Floats) -> Bools:
        """False nearer to a failed run than to any that succeeded."""
        if not len(self.failed):
            return np.ones(len(X), dtype=bool)
        return self.distances(X, self.failed) > self.distances(X, self.runs)

    def is_new(self, X: Floats) -> Bools:
        """Whether each row may succeed, and is neither a run nor an earlier row."""
        first = np.unique(distinct_rows(np.vstack([self.runs, X]))[1], return_index=True)[1]
        return np.isin(len(self.runs) + np.arange(len(X)), first) & self.may_succeed(X)

    def _coordinates(self, X: Floats) -> Floats:
        columns = []
        for x, law, categories in zip(X.T, self.law.marginals, self.law.categories, strict=True):
            spread = np.ptp(law.quantile(np.array([0.16, 0.84]))) / 2 or np.ptp(law.nodes) or np.inf
            columns.append(
                x[:, None] / spread
                if categories is None
                else x[:, None] == np.arange(len(categories.levels))
            )
        return np.hstack(columns)


def read_failed(failed: Any, law: JointLaw) -> Floats:
    if failed is None or not len(failed):
        return np.zeros((0, len(law.names)))
    table = as_table(failed)
    if set(law.names) <= set(table.columns):
        table = table[law.names]
    elif table.shape[1] != len(law.names) or not isinstance(table.columns, pd.RangeIndex):
        raise ValueError(
            f"`failed` must have the columns {listed(law.names)}, not {listed(table.columns)}."
        )
    return encode_inputs(table, law.categories)[0]
