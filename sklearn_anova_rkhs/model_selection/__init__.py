"""Folds of design points, and the choice between models."""

from ._design_kfold import DesignKFold
from ._metamodel_cv import MetamodelCV

__all__ = ["DesignKFold", "MetamodelCV"]
