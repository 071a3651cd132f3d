"""Write a community's differential equations and events as a program for the machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._model.formulas import condition, quoted, term
from .._model.protocols import Process, Vessel
from .._model.species import Species
from .._model.uptake import MichaelisMenten
from .._utils.typing import Bools, Floats, Formula, Ints
from .._utils.validation import check_known
from . import instructions as at
from .assembler import Assembler, Line, Purpose, Varies
from .instructions import FIRST_STATE, Op
from .jacobian import CONSTANT


class Metabolism(NamedTuple):
    """Where one species is in the program: its line, and the registers of its flux source."""

    line: int
    inputs: Ints
    outputs: Ints


class Jump(NamedTuple):
    """An event's changes: which states, and the registers of their new values."""

    states: Ints
    values: Ints


@dataclass(frozen=True)
class Equations:
    """A community as the integrators see it. The species are the first states.

    The code has three parts: what never varies in a run; the rates and the triggers, which are the
    lines `rate_lines`; and the values that events need.
    """

    species: tuple[Species, ...]
    states: tuple[str, ...]
    suspended: tuple[str, ...]
    has_volume: bool
    parameters: Mapping[str, int]  # their registers
    registers: Floats
    code: Ints
    origins: tuple[str, ...]  # what each line is from
    rate_lines: range
    clock: Ints  # the lines that vary with time alone
    metabolisms: tuple[Metabolism, ...]
    switches: Ints
    may_slide: Bools
    triggers: Ints  # of the events, then of the conditions that end a run
    jumps: tuple[Jump, ...]
    until: tuple[str, ...]
    has_state_triggers: bool
    tangent_rows: Ints
    extras: Ints  # the registers of any further formulas
    extras_follow_states: tuple[bool, ...]


def write_equations(
    species: Sequence[Species],
    processes: Sequence[Process],
    vessel: Vessel,
    until: Sequence[str] = (),
    extras: Sequence[Formula] = (),
) -> Equations:
    states, n = vessel.states, len(vessel.states)
    first_parameter = FIRST_STATE + 4 * n + 2 * len(species)
    parameters = {name: first_parameter + i for i, name in enumerate(vessel.parameters)}
    names = {name: FIRST_STATE + i for i, name in enumerate(states)}
    varies = [Varies.NEVER] * (first_parameter + len(parameters))
    varies[at.TIME], varies[FIRST_STATE : FIRST_STATE + n] = (
        Varies.WITH_TIME,
        [Varies.WITH_STATES] * n,
    )
    writer = _MetabolismWriter(species, names | parameters | {"time": at.TIME}, varies)
    assembler = writer.assembler

    for one in species:
        writer.growth(one.name)
    for state, factor, rate in (t for one in [*species, *processes] for t in one.terms(vessel)):
        check_known([state], names, "state")
        a, b = assembler.formula(factor), assembler.formula(rate)
        assembler.emit((Op.ACCUMULATE, names[state] + n, a, b))
    for process in processes:
        for requirement in process.requirements(vessel):
            assembler.require(requirement)
    extra_registers = [assembler.formula(formula) for formula in extras]
    events = [event for process in processes for event in process.events(vessel)]
    check_known([state for event in events for state in event.changes], names, "state")
    assembler.purpose = Purpose.TRIGGER
    triggers = [
        assembler.formula(f) for f in [*(e.trigger for e in events), *map(condition, until)]
    ]
    n_rate_lines, assembler.purpose = len(assembler.code), Purpose.CHANGE
    jumps = [
        Jump(
            _integers([names[state] - FIRST_STATE for state in event.changes]),
            _integers([assembler.formula(value) for value in event.changes.values()]),
        )
        for event in events
    ]

    lines, origins = zip(*assembler.setup, *assembler.code, strict=True)
    first = len(assembler.setup)
    metabolisms = [writer.written[one.name] for one in species]
    instructions = [
        line
        for i, (line, _) in enumerate(assembler.code[:n_rate_lines])
        if i not in writer.data_lines
    ]
    computed = [line[1] for line in instructions if line[0] != Op.ACCUMULATE]
    varying = [r for r in computed if varies[r] == Varies.WITH_STATES]
    varying += [switch + at.GUARD for switch in assembler.switches]
    tangent_rows = np.full(len(varies), CONSTANT)
    tangent_rows[varying] = np.arange(len(varying))
    registers = np.array(assembler.values)
    registers[[at.N_STATES, at.N_SPECIES, at.ANSWERS]] = n, len(species), len(registers)
    return Equations(
        species=tuple(species),
        states=tuple(states),
        suspended=tuple(vessel.suspended),
        has_volume=vessel.has_volume,
        parameters=parameters,
        registers=registers,
        code=_integers(lines),
        origins=origins,
        rate_lines=range(first, first + n_rate_lines),
        clock=_integers(
            [line for line in instructions if varies[line[1]] == Varies.WITH_TIME]
        ).reshape(-1, 4),
        metabolisms=tuple(one._replace(line=first + one.line) for one in metabolisms),
        switches=_integers(list(assembler.switches)),
        may_slide=np.array(list(assembler.switches.values()), dtype=bool),
        triggers=_integers(triggers),
        jumps=tuple(jumps),
        until=tuple(until),
        has_state_triggers=any(varies[trigger] == Varies.WITH_STATES for trigger in triggers),
        tangent_rows=tangent_rows,
        extras=_integers(extra_registers),
        extras_follow_states=tuple(varies[r] == Varies.WITH_STATES for r in extra_registers),
    )


def _integers(values: Sequence[int] | Sequence[Line]) -> Ints:
    return np.array(values, dtype=np.int64)


class _MetabolismWriter:
    """Writes each species' instructions before those of any formula that names its growth."""

    def __init__(
        self, species: Sequence[Species], names: Mapping[str, int], varies: list[Varies]
    ) -> None:
        self.species = {one.name: one for one in species}
        self.assembler = Assembler(names, varies, self.growth)
        self.written: dict[str, Metabolism] = {}
        self.data_lines: set[int] = set()
        self._begun: list[str] = []

    def growth(self, name: str) -> int:
        check_known([name], self.species, "species")
        if name not in self.written:
            if name in self._begun:
                raise ValueError(
                    f"The limits or bounds of {name!r} depend on its own growth rate. To lag them "
                    "behind it, add a state with a Reaction."
                )
            self._begun.append(name)
            self.written[name] = self._write(self.species[name])
        return int(self.written[name].outputs[0])

    def _write(self, species: Species) -> Metabolism:
        assembler, flux_map = self.assembler, species.flux_map
        rows = [self._uptake(species, metabolite) for metabolite in species.metabolites]
        n_limits, n_inputs = len(flux_map.uptakes), len(flux_map.inputs)
        inputs = assembler.reserve(n_inputs, Varies.WITH_STATES)
        outputs = assembler.reserve(len(flux_map.outputs), Varies.WITH_STATES)
        for i, formula in enumerate(flux_map.inputs[n_limits:], start=inputs + n_limits):
            assembler.emit((Op.ADD, i, assembler.formula(formula), assembler.formula(0)))
        line = len(assembler.code)
        assembler.emit((Op.FLUXES, outputs, len(rows), list(self.species).index(species.name)))
        assembler.emit((0, 0, 0, 0))
        assembler.emit((assembler.names[species.name], inputs, n_limits, n_inputs))
        for row, id_ in zip(rows, flux_map.outputs[1:], strict=True):
            assembler.emit(row, id_)
        self.data_lines |= set(range(line + 1, len(assembler.code)))
        return Metabolism(
            line, inputs + np.arange(n_inputs), outputs + np.arange(len(flux_map.outputs))
        )

    def _uptake(self, species: Species, metabolite: str) -> Line:
        state, formula = self.assembler.names[metabolite], self.assembler.formula
        rule = species.uptakes.get(metabolite)
        if rule is None:
            return at.PRODUCT, state, 0, 0
        if isinstance(rule, MichaelisMenten):
            return at.MICHAELIS_MENTEN, state, formula(rule.vmax), formula(rule.km)
        consumers = sorted(name for name, one in self.species.items() if metabolite in one.uptakes)
        biomass = " + ".join(map(quoted, consumers))
        demand = f"{term(rule.time)} * ({biomass}) + {term(rule.offset)}"
        return at.DEPLETION, state, formula(rule.vmax), formula(demand)
