"""The scales on which an output can be modelled."""

from dataclasses import dataclass

import numpy as np

from .._utils.messages import listed
from .._utils.typing import Floats


@dataclass(frozen=True)
class Transform:
    """None, "log" or "log1p". Predictions stay at or above `floor`."""

    name: str | None
    floor: float = -np.inf

    def forward(self, values: Floats) -> Floats:
        if self.name is None:
            return values
        return np.log(values) if self.name == "log" else np.log1p(values)

    def back(self, values: Floats) -> Floats:
        if self.name is None:
            return values
        return np.maximum(np.exp(values) if self.name == "log" else np.expm1(values), self.floor)

    def deviation(self, mean: Floats, variance: Floats) -> Floats:
        """On the original scale, of a value that is normal on the transformed one."""
        if self.name is None:
            return np.sqrt(variance)
        return np.exp(mean + variance / 2) * np.sqrt(np.expm1(variance))


def choose_transform(name: str | None, values: Floats) -> Transform:
    """Check that `values` can be transformed. Counts, which are never negative, stay so."""
    if name is None:
        return Transform(None)
    lowest = 0 if name == "log" else -1
    rows = np.flatnonzero((values <= lowest).any(axis=(1, 2)))
    if len(rows):
        advice = " For counts that reach 0, use transform='log1p'." if name == "log" else ""
        raise ValueError(
            f"transform={name!r} needs y > {lowest}, which fails in rows {listed(rows)}.{advice}"
        )
    return Transform(name, -1.0 if (values < 0).any() else 0.0)
