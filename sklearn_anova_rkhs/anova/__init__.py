"""The sparse ANOVA-kernel metamodel."""

from ._estimator import AnovaRKHSRegressor
from ._lasso_path import LassoPath, anova_rkhs_path

__all__ = ["AnovaRKHSRegressor", "LassoPath", "anova_rkhs_path"]
