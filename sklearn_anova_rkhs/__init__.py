"""Fast metamodels of slow simulators, with exact Sobol' indices."""

from .anova import AnovaRKHSRegressor, anova_rkhs_path
from .gp import SpaceTimeGPRegressor
from .model_selection import DesignKFold, MetamodelCV

__all__ = [
    "AnovaRKHSRegressor",
    "DesignKFold",
    "MetamodelCV",
    "SpaceTimeGPRegressor",
    "anova_rkhs_path",
]
