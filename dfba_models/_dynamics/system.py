"""A community's equations with their parameters and flux sources, ready to be evaluated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._model.protocols import FluxSource, FluxSources
from .._utils.typing import Floats, Ints
from .._utils.validation import abridged, check_known
from . import instructions as at
from .clock import next_stop
from .equations import Equations
from .instructions import FIRST_STATE
from .machine import run_rows

NO_REGISTERS = np.zeros(0, np.int64)
_MAX_MISSES = 1000  # in a row, for one set of states


class System:
    """Evaluates rows of states: the cells of a grid, or the times of a run.

    A parameter is a number, or an array with a value for each cell. `fluxes` replaces the flux
    maps of some species. Queries that compiled code cannot answer go to ``predict`` in one batch.
    """

    def __init__(
        self, equations: Equations, parameters: Mapping[str, Any], fluxes: FluxSources | None
    ) -> None:
        self.equations, self.parameters = equations, parameters
        self.sources = _sources(equations, fluxes)
        self.code = equations.code.copy()
        self._asked: dict[int, int] = {}  # the column of answers of each species that Python serves
        self._n_answers = 0
        for index, (source, (line, inputs, outputs)) in enumerate(
            zip(self.sources, equations.metabolisms, strict=True)
        ):
            function, model, *gradient = (
                source.addresses() if hasattr(source, "addresses") else (0, 0)
            )
            self.code[line + 1] = function, model, sum(gradient), self._n_answers
            if not function:
                self._asked[index] = self._n_answers
                self._n_answers += 1 + len(inputs) + len(outputs)
        self.has_gradients = all(self.code[one.line + 1, 2] for one in equations.metabolisms)

        self.registers = np.concatenate([equations.registers, np.zeros(self._n_answers)])
        fields = {n: value for n, value in parameters.items() if isinstance(value, np.ndarray)}
        uniform = [0.0 if name in fields else parameters[name] for name in equations.parameters]
        self.registers[list(equations.parameters.values())] = uniform
        self.field_registers = np.array([equations.parameters[name] for name in fields], np.int64)
        self.field_values = np.column_stack(list(fields.values())) if fields else None
        n = len(equations.states)
        self.rate_registers = np.arange(FIRST_STATE + n, FIRST_STATE + 2 * n)

    def evaluate(
        self,
        time: float | Floats,
        states: Floats,
        wanted: Ints,
        local: Ints = NO_REGISTERS,
        values: Floats | None = None,
        lines: range | None = None,
    ) -> Floats:
        """The registers `wanted` for each row, which has its own `values` in the registers `local`.

        By default all lines are run, and a formula outside its domain is an error.
        """
        r, n_rows = self.registers, len(states)
        blocks = [] if values is None else [values]
        if self.field_values is not None:
            local, blocks = np.append(local, self.field_registers), [*blocks, self.field_values]
        if isinstance(time, np.ndarray):
            local, blocks = np.append(local, at.TIME), [*blocks, time[:, None]]
        else:
            r[at.TIME] = time
        values = blocks[0] if len(blocks) == 1 else np.hstack(blocks or [np.empty((n_rows, 0))])
        states, values = np.ascontiguousarray(states), np.ascontiguousarray(values)
        r[at.FIRST_LINE] = 0 if lines is None or self.field_values is not None else lines.start
        r[at.LAST_LINE] = len(self.code) if lines is None else lines.stop
        out, answers = np.empty((n_rows, len(wanted))), np.zeros(n_rows * self._n_answers)
        row = n_misses = 0
        r[at.FAULT] = r[at.N_ASKED] = 0
        while True:
            before = row
            row, line = run_rows(row, states, r, self.code, local, values, wanted, out, answers)
            if row < n_rows:
                n_misses = self.find_region(line, n_misses * (row == before))
            elif r[at.N_ASKED]:
                self.answer(answers.reshape(n_rows, -1))
                row = 0
            else:
                break
        r[at.N_EVALUATIONS] += n_rows
        if r[at.FAULT] and lines is None:
            raise self._fault(time)
        return out

    def find_region(self, line: int, n_misses: int) -> int:
        """Have a flux map solve the query that stopped the machine at `line`."""
        if n_misses > _MAX_MISSES:
            raise RuntimeError("The regions that one step needs do not fit: raise `memory`.")
        index = self.code[line, 3]
        inputs = self.registers[self.equations.metabolisms[index].inputs]
        self.sources[index].predict(inputs[None])
        return n_misses + 1

    def answer(self, answers: Floats) -> None:
        """Fill in the fluxes that were asked of Python, held to what the limits allow."""
        self.registers[at.N_ASKED] = 0
        for index, status in self._asked.items():
            asked = answers[:, status] == at.ASKED
            if not asked.any():
                continue
            source, flux_map = self.sources[index], self.equations.species[index].flux_map
            first = status + 1 + len(flux_map.inputs)
            limits = answers[asked, status + 1 : first]
            named = hasattr(source, "feature_names_in_")
            table: Any = pd.DataFrame(limits, columns=flux_map.inputs) if named else limits
            fluxes = np.asarray(source.predict(table), dtype=np.float64)
            if (
                fluxes.shape != (len(limits), len(flux_map.outputs))
                or not np.isfinite(fluxes).all()
            ):
                raise ValueError(f"{source!r} must predict a finite value of {flux_map.outputs}.")
            floors, n_limits = np.zeros_like(fluxes), len(flux_map.uptakes)
            floors[:, 1 : 1 + n_limits] = -limits[:, :n_limits]
            answers[asked, first : first + fluxes.shape[1]] = np.maximum(fluxes, floors)
            answers[asked, status] = at.ANSWERED

    def next_stop(self, time: float, end: float) -> tuple[float, float]:
        """When a formula in time next jumps, and the longest step that sees all its pulses."""
        clock = self.equations.clock
        if not len(clock):
            return end, end - time
        rows = self.registers[None]
        if self.field_values is not None:  # each cell may have its own clock
            read = np.setdiff1d(clock[:, 2:], [at.TIME, *clock[:, 1]])
            states = np.zeros((len(self.field_values), len(self.equations.states)))
            setup = range(self.equations.rate_lines.start)
            distinct = np.unique(self.evaluate(time, states, read, lines=setup), axis=0)
            rows = rows.repeat(len(distinct), axis=0)
            rows[:, read] = distinct
        notes = np.empty((len(clock), 2))
        stops = [next_stop(clock, row.copy(), row.copy(), notes, time, end) for row in rows]
        return min(stop for stop, _ in stops), min(longest for _, longest in stops)

    def _fault(self, time: float | Floats) -> ValueError:
        line, value = int(self.registers[at.FAULT]) - 1, self.registers[at.FAULT_VALUE]
        origin, when = self.equations.origins[line], f"by time {np.max(time):.6g}"
        if self.code[line, 0] == at.Op.REQUIRE:
            return ValueError(f"{origin}, but is {value:.6g} {when}.")
        if any(
            0 < line - one.line < at.FLUX_HEADER + len(one.outputs) - 1
            for one in self.equations.metabolisms
        ):
            return ValueError(f"vmax or km of {origin!r} is {value:.6g} {when}: it is below 0.")
        return ValueError(
            f"The formula {origin!r} takes a root or a logarithm of {value:.6g} {when}."
        )


def _sources(equations: Equations, fluxes: FluxSources | None) -> list[FluxSource]:
    maps = {one.name: one.flux_map for one in equations.species}
    if fluxes is None:
        return list(maps.values())
    if not isinstance(fluxes, Mapping):
        raise TypeError(f"fluxes must map some of {list(maps)} to objects with predict(limits).")
    check_known(fluxes, maps, "species")
    for name, source in fluxes.items():
        if not hasattr(source, "predict"):
            raise TypeError(
                f"The fluxes of {name!r} need a method predict(limits); got {source!r}."
            )
        for kind in ("uptakes", "products", "inputs"):
            expected = getattr(maps[name], kind)
            if list(getattr(source, kind, expected)) != expected:
                raise ValueError(
                    f"The fluxes of {name!r} need the {kind} {abridged(expected)}, "
                    f"not {abridged(getattr(source, kind))}."
                )
    return [fluxes.get(name, flux_map) for name, flux_map in maps.items()]
