"""Names for the types that the package passes around."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import cobra

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Table: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike]
Formula: TypeAlias = float | str
ModelSource: TypeAlias = Union["cobra.Model", str, PathLike]
