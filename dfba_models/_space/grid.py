"""The cells of a line or a rectangle, and how things move between them."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.typing import Floats
from .._utils.validation import check_known, check_size, count, named_values, non_negative, positive


class Grid:
    """Equal cells along x, or along x and y. Nothing diffuses through the edges.

    Parameters
    ----------
    shape : int or (int, int)
        The number of cells along each axis.
    size : float or (float, float)
        The length of each axis.
    diffusion : float or dict, default=0
        In length squared per hour: one value for all states, or ``{state: value}`` with 0 for the
        rest. A community's attached states do not move.
    velocity : float or array-like of shape (cells along y,), default=0
        The flow along x, in length per hour. It enters at x = 0 and leaves at the far end.
    inlet : dict, optional
        ``{state: concentration}`` in what flows in, with 0 for the rest.

    Attributes
    ----------
    x, y : ndarray of the grid's shape
        The cells' centres. On a line, y is 0.5.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        size: float | Sequence[float],
        *,
        diffusion: float | Mapping[str, float] = 0.0,
        velocity: ArrayLike = 0.0,
        inlet: Mapping[str, float] | None = None,
    ) -> None:
        self.shape = tuple(count(n, "The number of cells") for n in np.atleast_1d(shape))
        self.size = tuple(positive(length, "size") for length in np.atleast_1d(size))
        if len(self.shape) not in (1, 2) or len(self.size) != len(self.shape):
            raise ValueError(f"shape and size need one or two values each; got {shape} and {size}.")
        self.n_cells = prod(self.shape)
        check_size(25 * self.n_cells, "Use fewer cells.")
        # A line is a rectangle one cell wide.
        self.plane = (*self.shape, 1)[:2]
        self.spacing = np.array((*self.size, 1.0)[:2]) / self.plane
        centres = [(np.arange(n) + 0.5) * h for n, h in zip(self.plane, self.spacing, strict=True)]
        self.x, self.y = (axis.reshape(self.shape) for axis in np.meshgrid(*centres, indexing="ij"))
        self.velocity = _field(velocity, self.plane[1:], "velocity")
        self.diffusion = (
            named_values(diffusion, diffusion, "diffusion of")
            if isinstance(diffusion, Mapping)
            else non_negative(diffusion, "diffusion")
        )
        self.inlet = named_values(inlet, inlet or {}, "inlet value of")
        if self.inlet and not self.velocity.any():
            raise ValueError("Nothing enters by the inlet without a velocity.")

    def fields(self, values: Mapping | None, known: Collection[str], kind: str) -> dict[str, Any]:
        """Check named values, each a number or an array over the cells. Arrays are flattened."""
        values = {} if values is None else dict(values)
        check_known(values, known, kind)
        return {
            name: _field(value, self.shape, f"The {kind} {name!r}")
            if np.ndim(value)
            else non_negative(value, f"The {kind} {name!r}")
            for name, value in values.items()
        }


def _field(value: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
    array = np.asarray(value, dtype=np.float64)
    # Broadcasting would guess an axis for a 1-D array on a square grid.
    if array.shape not in ((), shape):
        raise ValueError(f"{name} must be a number or have the shape {shape}, not {array.shape}.")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"{name} must be finite and 0 or more.")
    return np.broadcast_to(array, shape).flatten()
