"""What a fitted estimator remembers of its inputs: names, kinds, ranges, scales and laws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils.arrays import is_constant
from .._utils.messages import listed
from .._utils.storage import Rebuilt
from .._utils.typing import Bools, Floats, Ints
from .laws import JointLaw
from .scales import InputScale, choose_scale, pack_scales, to_unit

_REACH = 0.25  # of the training range, over which a model extrapolates well enough


@dataclass(frozen=True)
class Inputs(Rebuilt):
    """The inputs of a fit. Every array and list has one entry for each input."""

    law: JointLaw  # the problem's, else the data's own marginals
    low: Floats
    high: Floats
    varies: Bools
    scales: list[InputScale]
    n_points: int

    @property
    def names(self) -> list[str]:
        return self.law.names

    @cached_property
    def n_levels(self) -> Ints:
        """Of each input whose levels have no order, else 0. Two levels need no order."""
        counts = np.array([len(own.levels) if own else 0 for own in self.law.categories])
        return np.where(counts > 2, counts, 0)

    def group_name(self, group: Sequence[int]) -> str:
        return ":".join(self.names[a] for a in group)

    def to_unit(self, X: Floats) -> Floats:
        """`X` on the scales on which the training data span [0, 1]."""
        return to_unit(self.packed_scales, np.require(X, np.float64, ["C", "W"]))

    @cached_property
    def packed_scales(self) -> Floats:
        return pack_scales(self.scales)

    def far_outside(self, X: Floats) -> list[str]:
        """A description of each input that `X` takes well past the runs."""
        low, high = X.min(axis=0), X.max(axis=0)
        reach, found = 0.5 + _REACH + 5 / self.n_points, []
        for a in np.flatnonzero(((low < self.low) | (high > self.high)) & (self.n_levels == 0)):
            ends = np.array([low[a], high[a]])
            moved = not self.varies[a] and not np.allclose(ends, self.low[a], rtol=1e-6, atol=0)
            if moved or np.abs(self.scales[a](ends) - 0.5).max() > reach:
                found.append(
                    f"{self.names[a]!r} (runs from {self.low[a]:.4g} to {self.high[a]:.4g})"
                )
        return found


def describe_inputs(points: Floats, law: JointLaw, linear: bool = False) -> Inputs:
    """Describe distinct design points, and check them against their law."""
    _require_data_within_law(points, law)
    low, high, varies = points.min(axis=0), points.max(axis=0), ~is_constant(points)
    scales = []
    for a, categories in enumerate(law.categories):
        if categories is not None and len(categories.levels) > 2:
            scales.append(InputScale(0.0, len(categories.levels) - 1.0))
        elif varies[a] and not linear:
            scales.append(choose_scale(points[:, a]))
        else:
            scales.append(
                InputScale(float(low[a]), float(high[a] - low[a]) if varies[a] else np.inf)
            )
    return Inputs(law, low, high, varies, scales, len(points))


def _require_data_within_law(points: Floats, joint: JointLaw) -> None:
    faults = []
    for x, law, name in zip(points.T, joint.marginals, joint.names, strict=True):
        low, high = law.nodes[0], law.nodes[-1]
        margin = 0.25 * (high - low)
        if law.distribution and np.mean((x < low - margin) | (x > high + margin)) > 0.1:
            faults.append(
                f"{name!r} (data {x.min():.4g} to {x.max():.4g}, law {low:.4g} to {high:.4g})"
            )
    if faults:
        raise ValueError(
            f"The data lie far outside the problem's law for {listed(faults)}. Bounds are in the "
            "units of the X that this estimator sees. Behind a scaler, leave `problem` out here "
            "and call sobol_indices(pipeline, problem)."
        )
