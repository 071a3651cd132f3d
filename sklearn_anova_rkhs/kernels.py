"""Kernels of one input, on the scale where the training data span [0, 1]."""

import numpy as np

from ._typing import Floats

# (a, b, c, d) in k(r) = (1 + a r + b r^2) exp(-c r - d r^2)
KERNEL_SHAPES = {
    "matern12": (0.0, 0.0, 1.0, 0.0),
    "matern32": (3**0.5, 0.0, 3**0.5, 0.0),
    "matern52": (5**0.5, 5 / 3, 5**0.5, 0.0),
    "gaussian": (0.0, 0.0, 0.0, 0.5),
}
STATIONARY_KERNELS = tuple(KERNEL_SHAPES)


def correlation(kernel: str, distance: Floats) -> Floats:
    """A stationary kernel at distances >= 0, measured in length scales."""
    a, b, c, d = KERNEL_SHAPES[kernel]
    return (1 + distance * (a + b * distance)) * np.exp(-distance * (c + d * distance))


def gram(kernel: str, u: Floats, v: Floats, length_scale: float) -> Floats:
    """The (len(u), len(v)) matrix of a stationary kernel."""
    return correlation(kernel, np.abs(u[:, None] - v) / length_scale)
