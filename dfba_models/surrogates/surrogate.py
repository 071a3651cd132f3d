"""A flux map made of regressors, and the scaled form in which they see it.

Runs spend their time at small limits, where a fit to the fluxes themselves is poor in relative
terms. Fluxes are close to proportional to the carbon supply s, a weighted sum of the limits, so the
regressors see ratios. Their inputs are c / s for each limit c, then s. Each uptake is learnt as a
share of its limit, and growth and each secretion per unit of s.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import carray
from numpy.typing import ArrayLike

from .._compile import c_function, call_address, compiled
from .._typing import Floats
from .._validation import check_limits

# The packed form is a header, the weights, the ceilings, then these five numbers for each part.
_N_LIMITS, _N_OUTPUTS, _N_PARTS, _OFFSET, _HEADER = range(5)
_OUTPUT, _IS_UPTAKE, _CONSTANT, _FUNCTION, _MODEL, _PART = range(6)
_ANY_LENGTH = 2**30


@dataclass(frozen=True)
class Scaling:
    """The supply is ``offset + weights @ c``. A limit above ``ceilings * supply`` never binds."""

    weights: Floats
    ceilings: Floats
    offset: float

    def packed(self, n_outputs: int, parts: Sequence[Sequence[float]] = ()) -> Floats:
        header = [len(self.weights), n_outputs, len(parts), self.offset]
        return np.concatenate([header, self.weights, self.ceilings, *parts])

    def inputs(self, limits: Floats) -> Floats:
        """What the regressors see, of shape (n, uptakes + 1)."""
        return _input_rows(self.packed(0), limits)


@dataclass(frozen=True)
class Part:
    """The uptake or the production in one output. `estimator` is None where it is `constant`."""

    output: int
    is_uptake: bool
    estimator: Any = None
    constant: float = 0.0

    def units(self, inputs: Floats) -> Floats:
        """The flux that a learnt value of 1 stands for."""
        return -inputs[:, self.output - 1] * inputs[:, -1] if self.is_uptake else inputs[:, -1]


class Surrogate:
    """Regressors that stand in for one species' flux map, from ``fit_surrogates``.

    Whatever they predict, uptake stays within its limit, and growth and products are 0 or more.

    Attributes
    ----------
    uptakes, products, outputs : list of str
        As in `FluxMap`.
    regressor : estimator
        The unfitted regressor that was copied for each flux.
    """

    def __init__(
        self, outputs: list[str], regressor: Any, scaling: Scaling, parts: Sequence[Part]
    ) -> None:
        self.outputs, self.regressor, self.scaling, self.parts = outputs, regressor, scaling, parts
        n_uptakes = len(scaling.weights)
        self.uptakes, self.products = outputs[1 : 1 + n_uptakes], outputs[1 + n_uptakes :]

    def __getstate__(self) -> dict[str, Any]:  # addresses hold in one process only
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def estimators(self) -> dict[str, Any]:
        """The fitted regressors, by ``"growth"``, ``"uptake <id>"`` and ``"secretion <id>"``."""
        return {
            self.name(part): part.estimator for part in self.parts if part.estimator is not None
        }

    def name(self, part: Part) -> str:
        kind = "uptake " if part.is_uptake else "secretion " if part.output else ""
        return kind + self.outputs[part.output]

    def predict(self, limits: ArrayLike) -> Floats:
        """Return growth, then each flux, with the shapes and signs of `FluxMap.predict`."""
        inputs = self.scaling.inputs(check_limits(limits, self.uptakes))
        values = np.zeros((len(inputs), len(self.parts)))
        for column, (part, function) in enumerate(zip(self.parts, self._functions, strict=True)):
            if part.estimator is None or not len(inputs):
                values[:, column] = part.constant
            elif function is not None and len(inputs) == 1:
                values[:, column] = function(inputs[0])
            else:
                values[:, column] = np.ravel(part.estimator.predict(inputs))
        return _flux_rows(self._packed, inputs, values)

    def addresses(self) -> tuple[int, int]:
        """Where compiled code finds this map and its data; zeros if it must call `predict`."""
        for part, function in zip(self.parts, self._functions, strict=True):
            if part.estimator is not None and not hasattr(function, "address"):
                return 0, 0
        return c_function(_evaluate).address, self._packed.ctypes.data

    @cached_property
    def _functions(self) -> list[Callable[[Floats], Floats] | None]:
        best = [getattr(part.estimator, "best_estimator_", part.estimator) for part in self.parts]
        return [model.as_function() if hasattr(model, "as_function") else None for model in best]

    @cached_property
    def _packed(self) -> Floats:
        rows = np.zeros((len(self.parts), _PART))
        for row, part, function in zip(rows, self.parts, self._functions, strict=True):
            row[:_FUNCTION] = part.output, part.is_uptake, part.constant
            if function is not None and hasattr(function, "address"):
                row.view(np.int64)[_FUNCTION:] = function.address, function.data.ctypes.data  # type: ignore[attr-defined]
        return self.scaling.packed(len(self.outputs), list(rows))


@compiled
def _fill_inputs(data: Floats, limits: Floats, inputs: Floats) -> None:
    n = len(limits)
    supply = data[_OFFSET]
    for i in range(n):
        supply += data[_HEADER + i] * limits[i]
    for i in range(n):
        inputs[i] = min(limits[i] / supply, data[_HEADER + n + i]) if supply > 0 else 0.0
    inputs[n] = supply


@compiled
def _add_flux(data: Floats, part: int, inputs: Floats, value: float, out: Floats) -> None:
    output, supply = int(data[part + _OUTPUT]), inputs[int(data[_N_LIMITS])]
    if data[part + _IS_UPTAKE]:
        # The last factor keeps the round-off of c / s * s from passing the limit.
        out[output] -= min(max(value, 0.0), 1.0) * inputs[output - 1] * supply * (1 - 1e-15)
    else:
        out[output] += max(value, 0.0) * supply


@compiled
def _input_rows(data: Floats, limits: Floats) -> Floats:
    inputs = np.empty((len(limits), limits.shape[1] + 1))
    for row in range(len(limits)):
        _fill_inputs(data, limits[row], inputs[row])
    return inputs


@compiled
def _flux_rows(data: Floats, inputs: Floats, values: Floats) -> Floats:
    out, first = np.zeros((len(inputs), int(data[_N_OUTPUTS]))), _HEADER + 2 * int(data[_N_LIMITS])
    for row in range(len(inputs)):
        for index in range(values.shape[1]):
            _add_flux(data, first + _PART * index, inputs[row], values[row, index], out[row])
    return out


def _evaluate(packed: Any, limits: Any, fluxes: Any) -> None:
    data = carray(packed, _ANY_LENGTH)
    addresses, n = data.view(np.int64), int(data[_N_LIMITS])
    out, work = carray(fluxes, int(data[_N_OUTPUTS])), np.empty(n + 2)  # the inputs, then a value
    _fill_inputs(data, carray(limits, n), work)
    out[:] = 0.0
    inputs = np.int64(work.ctypes.data)
    for index in range(int(data[_N_PARTS])):
        part = _HEADER + 2 * n + _PART * index
        work[n + 1] = data[part + _CONSTANT]
        if addresses[part + _FUNCTION]:
            function, model = addresses[part + _FUNCTION], addresses[part + _MODEL]
            call_address(function, model, inputs, inputs + 8 * (n + 1))
        _add_flux(data, part, work, work[n + 1], out)
