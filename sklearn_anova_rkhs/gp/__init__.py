"""Stochastic kriging over inputs and time."""

from ._estimator import SpaceTimeGPRegressor

__all__ = ["SpaceTimeGPRegressor"]
