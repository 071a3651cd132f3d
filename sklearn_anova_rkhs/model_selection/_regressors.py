"""Regressors of other packages as candidates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._core.program import NotCompiledError, Program
from .._data.cells import summarise
from .._data.laws import JointLaw
from .._data.runs import Runs
from .._utils.typing import Floats


@dataclass(frozen=True)
class RegressorSurface:
    """Any scikit-learn regressor. It claims no error of its own, so the folds supply all of it."""

    regressor: Any
    law: JointLaw
    claim: float

    def mean(self, X: Floats, times: Floats) -> Floats:
        return np.reshape(
            self.regressor.predict(self.law.table(X) if self.law.named else X), (-1, 1)
        ).astype(float)

    def variance(self, X: Floats, times: Floats) -> Floats:
        return np.full((len(X), 1), self.claim)

    def noise(self, times: Floats) -> Floats:
        return np.zeros(1)

    def covariance(self, X: Floats) -> Floats:
        return self.claim * np.eye(len(X))

    def product_sum(self, times: Floats) -> None:
        return None

    def emit(self, program: Program, times: Floats) -> int:
        raise NotCompiledError


@dataclass(frozen=True)
class RegressorLearner:
    regressor: Any
    law: JointLaw

    def fit(self, runs: Runs) -> RegressorSurface:
        cells, regressor = summarise(runs), clone(self.regressor)
        is_weighted = np.ptp(cells.counts) > 0 and has_fit_parameter(regressor, "sample_weight")
        options = {"sample_weight": cells.counts[:, 0]} if is_weighted else {}
        regressor.fit(
            self.law.table(cells.points) if self.law.named else cells.points,
            cells.mean[:, 0],
            **options,
        )
        return RegressorSurface(regressor, self.law, 1e-9 * float(cells.total_variance[0]))
