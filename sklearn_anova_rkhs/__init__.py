"""Fast metamodels of slow simulators, with exact Sobol' indices."""

from ._version import __version__ as __version__
from .anova import AnovaRKHSRegressor, LassoPath, anova_rkhs_path
from .gp import SpaceTimeGPRegressor
from .model_selection import DesignKFold, MetamodelCV

__all__ = [
    "AnovaRKHSRegressor",
    "DesignKFold",
    "LassoPath",
    "MetamodelCV",
    "SpaceTimeGPRegressor",
    "anova_rkhs_path",
]
