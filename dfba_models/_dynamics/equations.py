"""Write a community's differential equations as a program for the machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._model.formulas import SEGMENT_START, quoted, term
from .._model.processes import Dose, Feed, Reaction
from .._model.protocols import Process
from .._model.species import Species
from .._utils.typing import Floats, Formula, Ints
from .._utils.validation import check_distinct, check_known
from . import machine
from .assembler import Assembler
from .machine import FIRST_STATE, Op


@dataclass(frozen=True)
class Equations:
    """A community as the integrators see it. The species are the first states."""

    species: tuple[Species, ...]
    states: tuple[str, ...]
    parameters: Mapping[str, int]  # their registers
    code: np.ndarray
    registers: Floats
    calls: Ints
    supplied: frozenset[str]  # states that can rise from 0 without a dose or a species
    attached: frozenset[str]
    doses: tuple[Dose, ...]
    restarts: tuple[Formula, ...]
    uses_time: bool


def write_equations(
    species: Sequence[Species],
    parameters: Sequence[str],
    dilution: Formula,
    inflow: Mapping[str, Formula],
    reactions: Sequence[Reaction],
    feeds: Sequence[Feed],
    doses: Sequence[Dose],
    attached: Sequence[str],
) -> Equations:
    """Gather the states from the species and the reactions, and assemble their rates."""
    others = [m for s in species for m in s.metabolites] + [m for r in reactions for m in r.changes]
    biomasses = [s.name for s in species]
    check_distinct([*biomasses, *{m for s in species for m in s.metabolites}], "Names")
    states = list(dict.fromkeys(biomasses + others))
    check_distinct(["time", *states, *parameters], "The names of states and parameters")
    if odd := [n for n in [*states, *parameters] if not isinstance(n, str) or "`" in n]:
        raise ValueError(f"Names must be text without backticks; got {odd}.")
    added = [*inflow, *(m for feed in feeds for m in feed.rates)]
    check_known([*added, *attached, *(m for dose in doses for m in dose.amounts)], states, "state")
    restarts = [t for feed in feeds for t in (feed.start, feed.end) if t is not None]
    restarts += [dose.time for dose in doses]
    named = restarts + [amount for dose in doses for amount in dose.amounts.values()]
    check_known([name for name in named if isinstance(name, str)], parameters, "parameter")

    n = len(states)
    registers = {name: FIRST_STATE + 3 * n + i for i, name in enumerate(parameters)}
    names = {name: FIRST_STATE + i for i, name in enumerate(states)} | registers
    names |= {"time": machine.TIME, SEGMENT_START: machine.SEGMENT_START}
    assembler = Assembler(names, FIRST_STATE + 3 * n + len(parameters))

    def accumulate(state: str, a: int, b: int) -> None:
        assembler.code.append((Op.ACCUMULATE, names[state] + n, a, b))

    calls = np.zeros((len(species), machine.COLUMN + 1), dtype=np.int64)
    for index, one in enumerate(species):
        n_limits, n_values = len(one.uptakes), len(one.uptakes) + 1 + len(one.metabolites)
        block = assembler.reserve(n_values)
        for i, (metabolite, rule) in enumerate(one.uptakes.items()):
            # Below 0 nothing is taken up, and the undershoot is pulled back by the same rule.
            # Were the rate flat there, a stiff solver's old Jacobian would let it drift on.
            m = quoted(metabolite)
            consumers = sorted(quoted(s.name) for s in species if metabolite in s.uptakes)
            limit = assembler.formula(rule.formula(f"abs({m})", f"({' + '.join(consumers)})"))
            pull = assembler.apply(Op.MULTIPLY, limit, assembler.formula(f"{m} < 0"))
            assembler.code.append((Op.SUBTRACT, block + i, limit, pull))
            accumulate(metabolite, pull, names[one.name])
        assembler.code.append((Op.FLUXES, 0, index, 0))
        for i, state in enumerate([one.name, *one.metabolites]):
            accumulate(state, block + n_limits + i, names[one.name])
        column = index + calls[:, machine.N_VALUES].sum()
        calls[index, machine.BIOMASS :] = names[one.name], block, n_limits, n_values, column

    for state, rate in _loss_rates(species, states, dilution, attached).items():
        accumulate(state, names[state], assembler.formula(f"-{term(rate)}"))
    for state, concentration in inflow.items():
        accumulate(state, assembler.formula(dilution), assembler.formula(concentration))
    processes: list[Process] = [*feeds, *reactions]
    for state, factor, rate in (one for process in processes for one in process.terms()):
        accumulate(state, assembler.formula(factor), assembler.formula(rate))

    return Equations(
        species=tuple(species),
        states=tuple(states),
        parameters=registers,
        code=np.array(assembler.code, dtype=np.uint32),
        registers=np.array(assembler.values),
        calls=calls,
        supplied=frozenset(added + [m for r in reactions for m, k in r.changes.items() if k > 0]),
        attached=frozenset(attached),
        doses=tuple(doses),
        restarts=tuple(restarts),
        uses_time="time" in assembler.used,
    )


def _loss_rates(
    species: Sequence[Species], states: Sequence[str], dilution: Formula, attached: Sequence[str]
) -> dict[str, Formula]:
    rates = {state: 0 if state in attached else dilution for state in states}
    for one in species:
        if rates[one.name] != 0:
            rates[one.name] = f"{term(one.washout)} * {term(dilution)} + {term(one.death)}"
        else:
            rates[one.name] = one.death
    return {state: rate for state, rate in rates.items() if rate != 0}
