"""Check a run on surrogates against the exact flux maps, and redo it if it is wrong.

A small error in a flux can matter much or not at all, so it is carried through the equations. The
exact map is asked at a few points along the run, and each answer comes with its affine piece and
the bounds within which that holds. The run is repeated on those pieces alone. If its fluxes
then match the exact ones throughout, it stands for the exact run. If not, the pieces that it
strayed into are added, and it is repeated.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._dynamics.instructions import N_EVALUATIONS
from .._dynamics.integration import Trajectory
from .._dynamics.simulation import Simulation, rows_at, with_checkpoints
from .._fba.flux_map import LocalPieces
from .._utils.typing import Floats
from .surrogate import Surrogate

_SHARE_OF_QUERIES, _MAX_ROUNDS = 0.05, 5
_FINER_ROWS, _RTOL = 1001, 1e-3  # of the run on pieces, which is compared to 1% only
_SMALL_DEFECT = 3e-3  # below this, runs on pieces were within 0.7% of the exact ones
_RUN_TOLERANCE = 0.01  # half of the 2% that is promised
_STATE_TOLERANCE = 0.1
_TRACE = 0.01  # of the typical state; a smaller one is held to the same absolute error


class Checked(NamedTuple):
    simulation: Simulation
    trajectory: Trajectory
    redone: list[str]


def species_to_check(simulation: Simulation) -> list[str]:
    """Those on surrogates that learnt a flux map's own values. Others have another truth."""
    sources = simulation.system.sources
    return [
        species.name
        for species, source in zip(simulation.equations.species, sources, strict=True)
        if isinstance(source, Surrogate) and source.learnt_exact_fluxes
    ]


def checked_run(simulation: Simulation, times: Floats, shown: Floats, check: bool) -> Checked:
    """Run at `times`, and return the rows at those of them that are `shown`."""
    if not (check and simulation.fluxes and (names := species_to_check(simulation))):
        return Checked(simulation, rows_at(simulation.run(times), shown), [])
    others = {
        name: source for name, source in (simulation.fluxes or {}).items() if name not in names
    }
    try:
        learnt = simulation.run(times)
        if _is_confirmed(simulation, learnt, names, times, shown):
            return Checked(simulation, rows_at(learnt, shown), [])
    except (RuntimeError, ValueError):
        pass  # if the fault is not the surrogates', the exact run will raise it again
    exact = replace(simulation, fluxes=others)
    return Checked(exact, rows_at(exact.run(times), shown), names)


def _is_confirmed(
    simulation: Simulation, learnt: Trajectory, names: list[str], times: Floats, shown: Floats
) -> bool:
    equations = simulation.equations
    budget = _SHARE_OF_QUERIES * simulation.system.registers[N_EVALUATIONS]
    pieces = {one.name: LocalPieces(one.flux_map) for one in equations.species if one.name in names}
    fluxes = {**(simulation.fluxes or {}), **pieces}
    source = replace(simulation, fluxes=fluxes, rtol=max(simulation.rtol, _RTOL))
    # More rows cost a well-mixed run next to nothing. On a grid, the many cells stand for them.
    finer = with_checkpoints(times, _FINER_ROWS) if len(simulation.start) == 1 else times
    compared = [times] if np.array_equal(times, shown) else [times, shown]
    _flux_defect(simulation, learnt, pieces)
    for _ in range(_MAX_ROUNDS):
        if sum(one.n_asked for one in pieces.values()) > budget:
            return False
        run = (source := replace(source)).run(finer)
        if not all(_agree(rows_at(learnt, rows), rows_at(run, rows)) for rows in compared):
            return False
        if _flux_defect(source, run, pieces) <= _SMALL_DEFECT:
            return True
    return False


def _flux_defect(simulation: Simulation, run: Trajectory, pieces: dict[str, LocalPieces]) -> float:
    """Add the pieces along a run. Returns the largest relative error in the total of any flux."""
    defect = 0.0
    for index, values in enumerate(simulation.read_metabolisms(run)):
        if own := pieces.get(simulation.equations.species[index].name):
            present = run.states[..., index] > 0
            inputs, used = (np.ascontiguousarray(part[present]) for part in values)
            exact, biomass = own.cover(inputs), run.states[..., index][present]
            totals = biomass @ np.abs(exact)
            sizes = np.maximum(totals, _TRACE * totals.mean()) + 1e-300
            defect = max(defect, (biomass @ np.abs(used - exact) / sizes).max())
    return defect


def _agree(first: Trajectory, second: Trajectory) -> bool:
    """In all states together, and more loosely in each one, so that large ones hide no others."""
    if first.states.shape != second.states.shape or first.stopped_by != second.stopped_by:
        return False
    errors, sizes = (
        np.einsum("ijk,ijk->k", a, a) ** 0.5 for a in (first.states - second.states, second.states)
    )
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    return bool(
        abs(first.times[-1] - second.times[-1]) <= _RUN_TOLERANCE * second.times[-1]
        and np.linalg.norm(errors) <= _RUN_TOLERANCE * np.linalg.norm(sizes)
        and (errors <= _STATE_TOLERANCE * np.maximum(sizes, _TRACE * typical)).all()
    )
