"""The sparse ANOVA-kernel metamodel."""

from ._estimator import AnovaRKHSRegressor, anova_rkhs_path
from ._lasso.path import LassoPath

__all__ = ["AnovaRKHSRegressor", "LassoPath", "anova_rkhs_path"]
