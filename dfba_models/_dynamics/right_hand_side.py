"""A community's equations with their parameters and flux maps, ready to be evaluated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._model.protocols import CompiledFluxSource, FluxSources
from .._model.species import Species
from .._utils.typing import Bools, Floats, Formula
from .._utils.validation import check_known, check_limits
from . import machine
from .equations import Equations
from .machine import ANSWERED, ASKED, FIRST_STATE, UNASKED, Op, evaluate


class RightHandSide:
    """Rates of change of `n_cells` cells at once, from their states flattened to one axis.

    A parameter is a number, or an array with a value for each cell. `fluxes` replaces the flux
    maps of some species. Queries that compiled code cannot answer go to ``predict`` in one batch.
    """

    def __init__(
        self,
        equations: Equations,
        parameters: Mapping[str, Any],
        fluxes: FluxSources | None,
        n_cells: int = 1,
    ) -> None:
        self.equations, self.parameters = equations, parameters
        self.sources = _sources(equations.species, fluxes)
        self._calls = equations.calls.copy()
        for call, source in zip(self._calls, self.sources, strict=True):
            if isinstance(source, CompiledFluxSource):
                call[: machine.BIOMASS] = source.addresses()

        n = len(equations.states)
        self._registers = equations.registers.copy()
        self._present = self._registers[FIRST_STATE + 2 * n : FIRST_STATE + 3 * n]
        self._present[:] = 1.0
        width = len(self._calls) + self._calls[:, machine.N_VALUES].sum()
        local = [name for name, value in parameters.items() if isinstance(value, np.ndarray)]
        self._cells = np.zeros((n_cells, width + len(local)))
        self._code = equations.code
        for name, register in equations.parameters.items():
            if name not in local:
                self._registers[register] = parameters[name]
                continue
            column = width + local.index(name)
            self._cells[:, column] = parameters[name]
            load = np.array([Op.LOAD, register, column, 0], dtype=self._code.dtype)
            self._code = np.vstack([load, self._code])
        self._out = np.empty(n_cells * n)

    def value(self, number_or_name: Formula) -> Any:
        return (
            self.parameters[number_or_name] if isinstance(number_or_name, str) else number_or_name
        )

    def begin_segment(self, time: float) -> None:
        """Switch the feeds to what they are from `time` on."""
        self._registers[machine.SEGMENT_START] = time

    def prepare_stiff_solver(self, y: Floats) -> Bools:
        """Start from one cell's states `y`. Returns which of them are present.

        Absent species are read as 0, or the solver's round-off would seed them. Other states are
        read unclipped, since the solver needs rates that are smooth through 0.
        """
        self._registers[machine.FLOOR] = -np.inf
        for i, species in enumerate(self.equations.species):
            self._present[i] = y[i] > 0 or species.name in self.equations.supplied
        return self._present > 0

    def rates(self, time: float, y: Floats) -> Floats:
        """The array returned is overwritten by the next call."""
        if evaluate(time, y, self._out, self._code, self._registers, self._calls, self._cells):
            self._answer_and_repeat(time, y)
        return self._out

    def limits(self, times: Floats, states: Floats) -> list[Floats]:
        """Each species' uptake limits along one cell's run, NaN where the species is absent."""
        calls = self.equations.calls  # with no functions to call, every query is handed back
        cells = np.zeros((len(times), *self._cells.shape))
        self._present[:] = 1.0
        for time, y, cell in zip(times, states, cells, strict=True):
            evaluate(time, y, self._out, self._code, self._registers, calls, cell)
        return [
            np.where(cells[:, :, column] == ASKED, cells[:, 0, column + 1 :][:, :n_limits], np.nan)
            for n_limits, column in calls[:, [machine.N_LIMITS, machine.COLUMN]]
        ]

    def predict(self, index: int, limits: Floats) -> Floats:
        """The fluxes of one species, held to what the limits allow."""
        source, flux_map = self.sources[index], self.equations.species[index].flux_map
        limits = check_limits(limits, flux_map.uptakes)
        named = hasattr(source, "feature_names_in_")
        fluxes = source.predict(pd.DataFrame(limits, columns=flux_map.uptakes) if named else limits)
        fluxes = np.asarray(fluxes, dtype=np.float64)
        if fluxes.shape != (len(limits), len(flux_map.outputs)) or not np.isfinite(fluxes).all():
            raise ValueError(f"{source!r} must predict a finite value of {flux_map.outputs}.")
        floors = np.zeros_like(fluxes)
        floors[:, 1 : 1 + limits.shape[1]] = -limits
        return np.maximum(fluxes, floors)

    def _answer_and_repeat(self, time: float, y: Floats) -> None:
        cells = self._cells
        if not np.isfinite(y).all():
            raise RuntimeError(f"The states stopped being finite at time {time:.6g}.")
        layout = self._calls[:, machine.N_LIMITS :].tolist()
        while True:  # more than once only if an answer pushed a region that was in use out of store
            for index, (n_limits, n_values, status) in enumerate(layout):
                asked, block = cells[:, status] == ASKED, cells[:, status + 1 :][:, :n_values]
                if asked.any():
                    block[asked, n_limits:] = self.predict(index, block[asked, :n_limits])
                    cells[asked, status] = ANSWERED
            if not evaluate(time, y, self._out, self._code, self._registers, self._calls, cells):
                break
        cells[:, self._calls[:, machine.COLUMN]] = UNASKED


def _sources(species: tuple[Species, ...], fluxes: FluxSources | None) -> list[Any]:
    sources: dict[str, Any] = {one.name: one.flux_map for one in species}
    if fluxes is None:
        return list(sources.values())
    if not isinstance(fluxes, Mapping):
        raise TypeError(f"fluxes must map some of {list(sources)} to objects with predict(limits).")
    check_known(fluxes, sources, "species")
    for name, source in fluxes.items():
        for kind in ("uptakes", "products"):
            expected = getattr(sources[name], kind)
            if getattr(source, kind, expected) != expected:
                raise ValueError(
                    f"The fluxes of {name!r} need the {kind} {expected}, "
                    f"not {getattr(source, kind)}."
                )
    return list((sources | dict(fluxes)).values())
