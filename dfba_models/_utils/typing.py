"""Names for the types that the package passes around."""

from os import PathLike
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import cobra

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Formula: TypeAlias = float | str
ModelSource: TypeAlias = Union["cobra.Model", str, PathLike]
