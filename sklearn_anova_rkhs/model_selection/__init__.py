"""Folds of design points."""

from ._design_kfold import DesignKFold

__all__ = ["DesignKFold"]
