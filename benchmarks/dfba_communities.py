"""Communities against one cobra optimize() per evaluation: python -m benchmarks.dfba_communities"""

from functools import partial

import numpy as np

from benchmarks.dfba_peers import peer_seconds
from benchmarks.measure import measure, print_table
from dfba_models import Community, MichaelisMenten, Species
from tests.dfba.cultures import cross_feeding, diauxie, monod, shipped

SHARED = """glc__D fru gal man xyl__D arab__L rib__D glcn glcr mnl sbt__D tre malt glyc ac etoh for
lac__D lac__L pyr succ fum mal__L akg ala__L ser__L asp__L glu__L no3 o2""".split()  # noqa: SIM905


def ten_species():
    """Five strains each of E. coli and Salmonella. All take up all 30, at random rates."""
    rng, species, models = np.random.default_rng(0), [], {}
    for i in range(10):
        name = f"strain {i}"
        models[name] = shipped(["iJO1366", "salmonella"][i % 2])
        uptakes = {
            m: MichaelisMenten(f"EX_{m}_e", vmax=rng.uniform(0.5, 5), km=10 ** rng.uniform(-2, 0))
            for m in SHARED
        }
        species.append(Species(name, models[name], uptakes=uptakes))
    initial = dict.fromkeys(models, 0.002) | {m: rng.uniform(0.2, 2) for m in SHARED}
    return Community(species, initial=initial), models


def compare(label, build, t_end, n_timed, repeats):
    built = measure(build)
    community, models = built.result
    simulate = partial(community.simulate, t_end)
    first = measure(simulate)
    n_solves = sum(one.flux_map.n_solves for one in community.species.values())
    later = measure(simulate, repeats)
    n_queries, cobra, highs = peer_seconds(community, models, simulate, n_timed)
    return {
        "Case": label,
        "Queries": n_queries,
        "Solved": n_solves,
        "Set-up, s": built.seconds,
        "First run, s": first.seconds,
        "Later run, ms": 1e3 * later.seconds,
        "cobra, s": cobra,
        "First / cobra": cobra / first.seconds,
        "Later / cobra": cobra / later.seconds,
        "First / HiGHS": highs / first.seconds,
        "Later / HiGHS": highs / later.seconds,
        "Peak MB": first.peak_mb,
    }


def main():
    Community([monod()], initial={"cells": 1, "sugar": 1}).simulate()  # compiles
    textbook, genome_scale, _ = map(shipped, ["textbook", "iJO1366", "salmonella"])
    rows = [
        compare("textbook, diauxie", partial(diauxie, textbook), 12, 400, 50),
        compare("textbook, cross-feeding", partial(cross_feeding, textbook), 16, 400, 50),
        compare("iJO1366, diauxie", partial(diauxie, genome_scale), 12, 200, 50),
        compare("ten species, 30 metabolites", ten_species, 12, 20, 1),
    ]
    print_table("Speed-up of a run over a solver call per evaluation", rows)


if __name__ == "__main__":
    main()
