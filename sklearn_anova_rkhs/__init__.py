"""Fast metamodels of slow simulators, with exact Sobol' indices."""

from .anova import AnovaRKHSRegressor, anova_rkhs_path

__all__ = ["AnovaRKHSRegressor", "anova_rkhs_path"]
