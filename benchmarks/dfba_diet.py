"""Whole genome-scale models on a diet: python -m benchmarks.dfba_diet DATA_FOLDER"""

import gzip
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import measure, print_table
from dfba_models import Community
from tests.dfba.cultures import five_species

HOURS, DILUTION, VMAX, KM, INOCULUM, EULER_STEP = 48, 0.05, 10, 0.01, 0.001, 0.1


def ours(folder, n_strains):
    """Further strains of each species have lower limits on 20 random nutrients of their own."""
    paths, medium = five_species(folder)
    usual, rng = Community.from_models(paths, medium), np.random.default_rng(0)
    usual.simulate(0.01)  # loads the compiled code
    models = {f"{name} {i}": path for i in range(n_strains) for name, path in paths.items()}
    bounds = {}
    for strain in list(models)[len(paths) :]:
        eaten = medium.index.intersection(list(usual.species[strain.split()[0]].uptakes))
        slower = rng.choice(eaten, 20, replace=False).tolist()
        bounds[strain] = {id_: (-rng.uniform(0.5, VMAX), 1000) for id_ in slower}
    built = measure(lambda: Community.from_models(models, medium, dilution=DILUTION, bounds=bounds))
    community = built.result
    first = measure(lambda: community.simulate(HOURS))
    changed = {name: 1.01 * value for name, value in community.initial.items()}
    again = measure(lambda: community.simulate(HOURS, initial=changed))
    row = {
        "Species": len(models),
        "Set-up, s": built.seconds,
        "First run, s": first.seconds,
        "Start changed by 1%, s": again.seconds,
        "Regions": sum(one.flux_map.n_regions for one in community.species.values()),
        "Peak MB": again.peak_mb,
    }
    return row, first.result.limits, first.result.fluxes


def read(path):
    import cobra

    if str(path).endswith(".json.gz"):
        return cobra.io.from_json(gzip.decompress(path.read_bytes()))
    return cobra.io.read_sbml_model(str(path))


def cobra_loop(models, medium):
    """Euler steps with one slim_optimize for each species, and no tie-break. Returns seconds."""
    ids = pd.Index(sorted({r.id for model in models.values() for r in model.exchanges}))
    members = [(m, list(m.exchanges)) for m in models.values()]
    places = [ids.get_indexer([r.id for r in exchanges]) for _, exchanges in members]
    inflow = medium.reindex(ids, fill_value=0.0).to_numpy()
    levels, biomass, start = inflow.copy(), np.full(len(models), INOCULUM), time.perf_counter()
    for _ in range(round(HOURS / EULER_STEP)):
        limits = np.minimum(VMAX * levels / (KM + levels), levels / (EULER_STEP * biomass.sum()))
        change, growth = DILUTION * (inflow - levels), np.zeros(len(models))
        for i, ((model, exchanges), own) in enumerate(zip(members, places, strict=True)):
            for reaction, limit in zip(exchanges, limits[own].tolist(), strict=True):
                reaction.lower_bound = -limit
            if rate := model.slim_optimize(error_value=0.0):
                growth[i] = rate
                change[own] += biomass[i] * np.array([reaction.flux for reaction in exchanges])
        levels = np.maximum(levels + EULER_STEP * change, 0.0)
        biomass *= 1 + EULER_STEP * (growth - DILUTION)
    return time.perf_counter() - start


def growth_error(models, limits, fluxes):
    """The largest difference from cobra's optimum along the run."""
    errors = []
    for name, model in models.items():
        model.tolerance = 1e-9
        for hour, row in limits[f"{name} 0"].iterrows():
            for id_, limit in row.items():
                model.reactions.get_by_id(id_).lower_bound = -limit
            errors.append(
                model.slim_optimize(error_value=0.0) - fluxes[f"{name} 0", "growth"][hour]
            )
    return np.abs(errors).max()


def main(folder):
    results = []
    for n_strains in (1, 1, 2, 4):  # the first fills the caches
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            results.append(fresh.submit(ours, folder, n_strains).result())
    print_table("Ours, each in a new process", [row for row, *_ in results[1:]])
    paths, medium = five_species(folder)
    reading = measure(lambda: {name: read(path) for name, path in paths.items()})
    loop, (row, limits, fluxes) = measure(lambda: cobra_loop(reading.result, medium)), results[1]
    comparison = {
        "Reading, s": reading.seconds,
        "Loop, s": loop.result,
        "Peak MB": loop.peak_mb,
        "Over our first run": loop.result / row["First run, s"],
        "Over our changed run": loop.result / row["Start changed by 1%, s"],
        "Largest error of our growth": growth_error(reading.result, limits, fluxes),
    }
    print_table("The cobra loop, for five species", [comparison])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
