"""Names for the types that the package passes around."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Problem: TypeAlias = Mapping[Any, Any]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


class Regressor(Protocol):
    """Any of scikit-learn's regressors, or a Pipeline or search of one."""

    def predict(self, X: Any) -> Any: ...
