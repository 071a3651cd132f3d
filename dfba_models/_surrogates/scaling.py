"""The scaled form in which regressors see a flux map.

Runs spend their time at small limits, where a fit to the fluxes themselves is poor in relative
terms. Fluxes are close to proportional to the carbon supply s, a weighted sum of the limits, so the
regressors see ratios. Their inputs are c / s for each limit c, then s, then any bounds that are
formulas. Each uptake is learnt as a share of its limit, and growth and secretion per unit of s.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import carray

from .._utils.compile import call_address, compiled, signed
from .._utils.typing import Bools, Floats

# The packed form is a header, the weights, the ceilings, then these numbers for each part.
_N_LIMITS, _N_INPUTS, _N_OUTPUTS, _N_PARTS, _OFFSET, _HEADER = range(6)
_OUTPUT, _IS_UPTAKE, _MOST, _CURVED, _CONSTANT, _FUNCTION, _MODEL, _PART = range(8)
_ANY_LENGTH = 2**30
_NEGLIGIBLE = 1e-7  # of the largest value: the solver's round-off would swamp a ratio
_OUT_OF_PROPORTION = 50
_MARGIN, _HEADROOM, _OFTEN = 1.1, 1.25, 0.05


@dataclass(frozen=True)
class Scaling:
    """The supply is ``offset + weights @ c``. A limit above ``ceilings * supply`` never binds."""

    weights: Floats
    ceilings: Floats
    offset: float
    n_inputs: int

    def packed(self, n_outputs: int, parts: Sequence[Floats] = ()) -> Floats:
        header = [len(self.weights), self.n_inputs, n_outputs, len(parts), self.offset]
        return np.concatenate([header, self.weights, self.ceilings, *parts])

    def inputs(self, limits: Floats) -> Floats:
        """What the regressors see, of shape (n, inputs + 1)."""
        return _input_rows(self.packed(0), limits)


@dataclass(frozen=True)
class Part:
    """The uptake or the production in one output, as a ratio from 0 to `most`.

    Many ratios rest at 0 or 1, where any error of a fit is a bias, since it can go only one way.
    Those are `curved`: the ratio is a curve of the learnt value that is flat at its ends.
    `estimator` is None where the learnt value is `constant`.
    """

    output: int
    is_uptake: bool
    supply: int  # its column among the inputs
    most: float = 1.0
    curved: bool = False
    constant: float = 0.0
    estimator: Any = None

    def name(self, outputs: Sequence[str]) -> str:
        kind = "uptake " if self.is_uptake else "secretion " if self.output else ""
        return kind + outputs[self.output]

    def ratios(self, inputs: Floats, fluxes: Floats) -> tuple[Bools, Floats]:
        """The rows in which the ratio is defined, and its values there."""
        units = inputs[:, self.supply] * (-inputs[:, self.output - 1] if self.is_uptake else 1)
        rows = np.abs(units) > _NEGLIGIBLE * np.abs(units).max()
        flux = fluxes[rows, self.output]
        flux = np.where(np.abs(flux) > _NEGLIGIBLE**2 * np.abs(fluxes).max(), flux, 0.0)
        ratios = np.maximum(flux / units[rows], 0.0)
        return rows, np.where(self.is_uptake & (ratios > 1 - _NEGLIGIBLE), 1.0, ratios)

    def problem(self, inputs: Floats, fluxes: Floats) -> tuple[Floats, Floats]:
        """The inputs and the target that the regressor is given."""
        rows, ratios = self.ratios(inputs, fluxes)
        if self.curved:  # invert the curves of `_add_flux`
            ratios = 0.5 - np.sin(np.arcsin(1 - 2 * ratios) / 3) if self.is_uptake else ratios**0.5
        return inputs[rows], ratios

    def packed(self, function: Any) -> Floats:
        """`function` is the estimator's ``as_function()``, or None."""
        row = np.array([self.output, self.is_uptake, self.most, self.curved, self.constant, 0, 0.0])
        if hasattr(function, "address"):
            row.view(np.int64)[_FUNCTION:] = function.address, function.data.ctypes.data
        return row


def choose_scaling(limits: Floats, fluxes: Floats, carbon_atoms: Floats) -> Scaling:
    n_inputs, limits = limits.shape[1], limits[:, : len(carbon_atoms)]
    known = np.isfinite(carbon_atoms).all() and carbon_atoms.any()
    weights = carbon_atoms / carbon_atoms.max() if known else np.ones(len(carbon_atoms))
    supply, activity = limits @ weights, np.abs(fluxes).max(axis=1)
    active = activity > _NEGLIGIBLE * activity.max()
    offset = 0.0
    if active.any():
        # A cell that is busy with next to no listed carbon lives on something else in its medium.
        needed = supply[active] / activity[active]
        if needed.min() * _OUT_OF_PROPORTION <= np.median(needed):
            offset = float(supply.mean()) or 1.0
    supply = np.maximum(supply + offset, _NEGLIGIBLE * supply.max() + 1e-300)
    most_used = np.maximum(-fluxes[:, 1 : 1 + len(weights)] / supply[:, None], 0.0).max(axis=0)
    most_offered = (limits / supply[:, None]).max(axis=0)
    ceilings = _MARGIN * most_used  # known only where the data go past them
    return Scaling(weights, np.where(most_offered > ceilings, ceilings, np.inf), offset, n_inputs)


def choose_parts(inputs: Floats, fluxes: Floats, n_limits: int) -> Iterator[Part]:
    """The parts that are not 0 throughout."""
    for output in range(fluxes.shape[1]):
        for is_uptake in [True, False] if 0 < output <= n_limits else [False]:
            _, ratios = Part(output, is_uptake, n_limits).ratios(inputs, fluxes)
            if (ratios > _NEGLIGIBLE).any():
                resting = (ratios == 0) | (is_uptake & (ratios == 1))
                # A bound keeps a fit that strays far from its data from feeding a runaway.
                most = 1.0 if is_uptake else _HEADROOM * ratios.max()
                yield Part(output, is_uptake, n_limits, most, curved=resting.mean() > _OFTEN)


@compiled
def _fill_inputs(data: Floats, limits: Floats, inputs: Floats) -> None:
    n = int(data[_N_LIMITS])
    supply = data[_OFFSET]
    for i in range(n):
        supply += data[_HEADER + i] * limits[i]
    for i in range(n):
        inputs[i] = min(limits[i] / supply, data[_HEADER + n + i]) if supply > 0 else 0.0
    inputs[n] = supply
    for i in range(n, len(limits)):
        inputs[i + 1] = limits[i]


@compiled
def _add_flux(data: Floats, part: int, inputs: Floats, value: float, out: Floats) -> None:
    output, supply = int(data[part + _OUTPUT]), inputs[int(data[_N_LIMITS])]
    value = max(value, 0.0)
    if data[part + _CURVED]:
        value = value**2 * max(3 - 2 * value, 1.0) if data[part + _IS_UPTAKE] else value**2
    ratio = min(value, data[part + _MOST])
    if data[part + _IS_UPTAKE]:
        # The last factor keeps the round-off of c / s * s from passing the limit.
        out[output] -= ratio * inputs[output - 1] * supply * (1 - 1e-15)
    else:
        out[output] += ratio * supply


@compiled
def _input_rows(data: Floats, limits: Floats) -> Floats:
    inputs = np.empty((len(limits), limits.shape[1] + 1))
    for row in range(len(limits)):
        _fill_inputs(data, limits[row], inputs[row])
    return inputs


@compiled
def flux_rows(data: Floats, inputs: Floats, values: Floats) -> Floats:
    out, first = np.zeros((len(inputs), int(data[_N_OUTPUTS]))), _HEADER + 2 * int(data[_N_LIMITS])
    for row in range(len(inputs)):
        for index in range(values.shape[1]):
            _add_flux(data, first + _PART * index, inputs[row], values[row, index], out[row])
    return out


@compiled
def call_rows(function: int, model: int, limits: Floats, n_outputs: int) -> Floats:
    out = np.empty((len(limits), n_outputs))
    for row in range(len(limits)):
        call_address(function, model, signed(limits[row].ctypes.data), signed(out[row].ctypes.data))
    return out


def evaluate(packed: Any, limits: Any, fluxes: Any) -> None:
    """A whole surrogate, to be compiled as a C function."""
    data = carray(packed, _ANY_LENGTH)
    addresses, n = data.view(np.int64), int(data[_N_INPUTS])
    out, work = carray(fluxes, int(data[_N_OUTPUTS])), np.empty(n + 2)  # the inputs, then a value
    _fill_inputs(data, carray(limits, n), work)
    out[:] = 0.0
    inputs = signed(work.ctypes.data)
    for index in range(int(data[_N_PARTS])):
        part = _HEADER + 2 * int(data[_N_LIMITS]) + _PART * index
        work[n + 1] = data[part + _CONSTANT]
        if addresses[part + _FUNCTION]:
            function, model = addresses[part + _FUNCTION], addresses[part + _MODEL]
            call_address(function, model, inputs, inputs + 8 * (n + 1))
        _add_flux(data, part, work, work[n + 1], out)
