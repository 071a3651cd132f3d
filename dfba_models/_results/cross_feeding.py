"""Trace each metabolite from the species that secrete it to those that take it up."""

import numpy as np
import pandas as pd

from .._dynamics.integration import Trajectory
from .._dynamics.simulation import Simulation
from .._model.protocols import VOLUME
from .._utils.compile import compiled
from .._utils.typing import Floats

_NEGLIGIBLE = 1e-9


def cross_feeding(simulation: Simulation, run: Trajectory) -> pd.DataFrame:
    """`run` must have rows close enough for the trapezoid rule."""
    equations, states = simulation.equations, run.states[:, 0]
    names = [one.name for one in equations.species]
    volume = states[:, equations.states.index(VOLUME)] if equations.has_volume else 1.0
    present = {equations.states[state] for state in np.flatnonzero(states.any(axis=0))}
    listed = [
        (species, metabolite, register)
        for species, one in enumerate(equations.species)
        for metabolite, register in zip(
            one.metabolites, equations.metabolisms[species].outputs[1:], strict=True
        )
        if metabolite in present
    ]
    flows = simulation.read(run, np.array([register for *_, register in listed], np.int64))[:, 0]
    flows *= np.reshape(volume, (-1, 1))
    users: dict[str, list[tuple[int, int]]] = {}
    for column in np.flatnonzero(flows.any(axis=0)).tolist():
        users.setdefault(listed[column][1], []).append((listed[column][0], column))

    rows = []
    for metabolite, pairs in users.items():
        members, columns = map(list, zip(*pairs, strict=True))
        rates = flows[:, columns] * states[:, members]
        pool = states[:, equations.states.index(metabolite)] * volume
        given, taken = (
            np.diff(run.times)[:, None] * (part[1:] + part[:-1]) / 2
            for part in (np.maximum(rates, 0.0), np.maximum(-rates, 0.0))
        )
        amounts = _traced(
            np.ascontiguousarray(pool), np.ascontiguousarray(given), np.ascontiguousarray(taken)
        )
        rows += [
            (names[members[donor]], names[members[receiver]], metabolite, amounts[donor, receiver])
            for donor, receiver in np.argwhere(amounts > _NEGLIGIBLE)
            if donor != receiver
        ]
    table = pd.DataFrame(rows, columns=["donor", "receiver", "metabolite", "amount"])
    return table.astype({"amount": float}).sort_values("amount", ascending=False, ignore_index=True)


@compiled
def _traced(pool: Floats, given: Floats, taken: Floats) -> Floats:
    """What each species took of what each gave, when all that is in the pool is mixed.

    Whatever else the pool gains is from no species, and whatever it loses takes its share of each.
    """
    n = given.shape[1]
    amounts, held = np.zeros((n, n)), np.zeros(n)
    for step in range(len(given)):
        present, leaving = pool[step], pool[step + 1]
        for species in range(n):
            present += given[step, species]
            leaving += taken[step, species]
        total = max(present, leaving)
        for donor in range(n if total else 0):
            share = (held[donor] + given[step, donor]) / total
            for receiver in range(n):
                amounts[donor, receiver] += share * taken[step, receiver]
            held[donor] = share * pool[step + 1]
    return amounts
