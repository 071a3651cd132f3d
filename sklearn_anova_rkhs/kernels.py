"""Kernels of one input, on the scale where the training data span [0, 1]."""

import numpy as np

from ._typing import Floats

STATIONARY_KERNELS = ("matern12", "matern32", "matern52", "gaussian")


def correlation(kernel: str, distance: Floats) -> Floats:
    """A stationary kernel at distances >= 0, measured in length scales."""
    if kernel == "gaussian":
        return np.exp(-0.5 * distance**2)
    if kernel == "matern12":
        return np.exp(-distance)
    if kernel == "matern32":
        r = np.sqrt(3) * distance
        return (1 + r) * np.exp(-r)
    r = np.sqrt(5) * distance
    return (1 + r + r**2 / 3) * np.exp(-r)


def gram(kernel: str, u: Floats, v: Floats, length_scale: float) -> Floats:
    """The (len(u), len(v)) matrix of a stationary kernel."""
    return correlation(kernel, np.abs(u[:, None] - v) / length_scale)
