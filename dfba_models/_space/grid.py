"""The cells of a line or a rectangle, and how things move between them."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.frozen import Frozen, FrozenDict
from .._utils.typing import Floats
from .._utils.validation import (
    as_floats,
    as_mapping,
    check_known,
    check_size,
    count,
    named_values,
    non_negative,
    positive,
)


class Grid(Frozen):
    """Equal cells along x, or along x and y. Nothing diffuses through the edges.

    Parameters
    ----------
    shape : int or (int, int)
        The number of cells along each axis.
    size : float or (float, float)
        The length of each axis.
    diffusion : float, str, array-like of the grid's shape, or dict of these, default=0
        In length squared per hour: one for all states, or ``{state: diffusion}`` with 0 for the
        rest. A formula is in the cell's states and parameters. Attached states do not move.
    velocity : float or array-like of shape (cells along y,), default=0
        The flow along x, in length per hour. It enters at x = 0 and leaves at the far end.
    inlet : dict, optional
        ``{state: concentration}`` in what flows in, with 0 for the rest.
    barriers : array-like of bool, of the grid's shape, optional
        True in cells that are solid. They hold nothing, and nothing passes through them.

    Attributes
    ----------
    x, y : ndarray of the grid's shape
        The cells' centres. On a line, y is 0.5.
    n_cells : int

    Examples
    --------
    >>> from dfba_models import Grid
    >>> plate = Grid((50, 50), (1, 1))
    >>> wall = (abs(plate.x - 0.7) < 0.02) & (plate.y < 0.8)
    >>> diffusion = {"glucose": 0.02, "ecoli": "1e-4 * ecoli"}
    >>> Grid((50, 50), (1, 1), diffusion=diffusion, barriers=wall)
    <Grid of 50 x 50 cells over 1 x 1, 80 of them barriers>
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        size: float | Sequence[float],
        *,
        diffusion: ArrayLike | str | Mapping[str, ArrayLike | str] = 0.0,
        velocity: ArrayLike = 0.0,
        inlet: Mapping[str, float] | None = None,
        barriers: ArrayLike | None = None,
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
        self.diffusion = self._read_diffusion(diffusion)
        inlet = as_mapping(inlet, "inlet")
        self.inlet = FrozenDict(named_values(inlet, inlet, "inlet value of"))
        if self.inlet and not self.velocity.any():
            raise ValueError("Nothing enters by the inlet without a velocity.")
        solid = _field(0 if barriers is None else barriers, self.shape, "barriers")
        if not np.isin(solid, [0, 1]).all() or solid.all():
            raise ValueError("barriers must be True or False in each cell, and leave some open.")
        self.barriers = solid.astype(bool).reshape(self.shape)
        blocked = self.barriers.reshape(self.plane)
        if (blocked.any(axis=0) & (self.velocity > 0)).any():
            raise ValueError(
                "The flow cannot go round barriers: set the velocity of their rows to 0."
            )

    def __repr__(self) -> str:
        shape, size = (" x ".join(f"{n:g}" for n in pair) for pair in (self.shape, self.size))
        solid = f", {self.barriers.sum()} of them barriers" * bool(self.barriers.any())
        return f"<Grid of {shape} cells over {size}{solid}>"

    def fields(self, values: Mapping | None, known: Collection[str], kind: str) -> dict[str, Any]:
        """Check named values, each a number or an array over the cells. Arrays are flattened.

        :meta private:
        """
        values = as_mapping(values, f"The {kind} values")
        check_known(values, known, kind)
        return {name: self._value(value, f"The {kind} {name!r}") for name, value in values.items()}

    def diffusion_of(self, mobile: Collection[str]) -> dict[str, Any]:
        """A number, a flat array or a formula for each state that diffuses.

        :meta private:
        """
        given = self.diffusion
        by_state = given if isinstance(given, dict) else dict.fromkeys(mobile, given)
        check_known(by_state, mobile, "mobile state")
        return {name: one for name, one in by_state.items() if isinstance(one, str) or np.any(one)}

    def _read_diffusion(self, given: Any) -> str | float | Floats | FrozenDict:
        has_names = isinstance(given, pd.Series) and given.index.inferred_type == "string"
        if not (has_names or isinstance(given, Mapping)):
            return self._diffusion(given, "diffusion")
        by_state = as_mapping(given, "diffusion").items()
        return FrozenDict({s: self._diffusion(d, f"The diffusion of {s!r}") for s, d in by_state})

    def _diffusion(self, value: Any, name: str) -> str | float | Floats:
        return value if isinstance(value, str) else self._value(value, name)

    def _value(self, value: Any, name: str) -> float | Floats:
        return _field(value, self.shape, name) if np.ndim(value) else non_negative(value, name)


def _field(value: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
    array = as_floats(value, name)
    # Broadcasting would guess an axis for a 1-D array on a square grid.
    if array.shape not in ((), shape):
        raise ValueError(f"{name} must be a number or have the shape {shape}, not {array.shape}.")
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"{name} must be finite and 0 or more.")
    return np.broadcast_to(array, shape).flatten()
