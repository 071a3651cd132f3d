"""What a run would cost if a solver answered each of its flux queries.

The queries of a real run are recorded and replayed, so the integrator, its tolerances and its
steps are the same on both sides. Only the solver's time is counted for the peer.
"""

import time
import warnings

import highspy
import numpy as np
from cobra.util import create_stoichiometric_matrix

STRETCHES = 10


class _Recorder:
    def __init__(self, flux_map):
        self.flux_map, self.queries = flux_map, []

    def predict(self, limits):
        self.queries.extend(limits)
        return self.flux_map.predict(limits)


def record_queries(community, simulate):
    """`simulate` takes `fluxes`. Returns each species' queries, in order."""
    recorders = {name: _Recorder(one.flux_map) for name, one in community.species.items()}
    simulate(fluxes=recorders)
    return {name: np.array(recorder.queries) for name, recorder in recorders.items()}


def replay(solve, queries, n_timed):
    """Seconds for all the queries, from `n_timed` of them in unbroken stretches, or from all."""
    length = len(queries) if n_timed is None else n_timed // STRETCHES
    spent = []
    for part in np.array_split(queries, STRETCHES):
        solve(part[0])  # not timed: a real run comes here with a warm basis
        for limits in part[1 : 1 + length]:
            start = time.perf_counter()
            solve(limits)
            spent.append(time.perf_counter() - start)
    return np.mean(spent) * len(queries)


def cobra_solver(model, flux_map):
    """One call of optimize() for growth alone, as in cobra's own dynamic FBA example."""
    model = model.copy()
    exchanges = model.reactions.get_by_any(flux_map.uptakes)

    def solve(limits):
        for reaction, limit in zip(exchanges, limits, strict=True):
            reaction.lower_bound = -limit
        with warnings.catch_warnings(action="ignore"):  # a starving cell is infeasible
            return model.optimize()

    return solve


def highs_solver(model, flux_map):
    """One warm-started solve for growth alone, with no fluxes read back."""
    highs, rows = highspy.Highs(), create_stoichiometric_matrix(model, "lil").tocsr()
    highs.silent()
    lower, upper = np.array(model.reactions.list_attr("bounds")).T.copy()
    costs = -np.array(model.reactions.list_attr("objective_coefficient"))
    uptakes = np.array([model.reactions.index(id_) for id_ in flux_map.uptakes])
    highs.addVars(len(lower), lower, upper)
    highs.changeColsCost(len(lower), np.arange(len(lower)), costs)
    zeros = np.zeros(rows.shape[0])
    highs.addRows(len(zeros), zeros, zeros, rows.nnz, rows.indptr, rows.indices, rows.data)

    def solve(limits):
        highs.changeColsBounds(len(uptakes), uptakes, -limits, upper[uptakes])
        highs.run()

    return solve


def peer_seconds(community, models, simulate, n_timed=None):
    """The number of queries in a run, and their cost in cobra and in HiGHS."""
    cobra = highs = 0.0
    recorded = record_queries(community, simulate)
    for name in models:
        queries = recorded[name]
        flux_map = community.species[name].flux_map
        cobra += replay(cobra_solver(models[name], flux_map), queries, n_timed)
        highs += replay(highs_solver(models[name], flux_map), queries, n_timed)
    return sum(map(len, recorded.values())), cobra, highs
