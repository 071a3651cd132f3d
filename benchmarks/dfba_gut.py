"""The gut model's speed, metamodels and ensembles: python -m benchmarks.dfba_gut"""

import subprocess
import sys
from functools import partial
from timeit import timeit

import numpy as np
from sklearn.metrics import r2_score

from benchmarks.dfba_peers import peer_seconds
from benchmarks.measure import measure, print_table
from dfba_models import GutModel
from dfba_models._fba.flux_map import LocalPieces
from examples.salmonella_metamodel import pair_fluxes
from sklearn_anova_rkhs import AnovaRKHSRegressor
from tests.dfba.cultures import shipped

N_REPEATS = 500
NEW_PROCESS = """
import time; start = time.perf_counter()
from dfba_models import GutModel; imported = time.perf_counter()
gut = GutModel(); built = time.perf_counter()
gut.simulate(); print(imported - start, built - imported, time.perf_counter() - built)
"""


def share_asked(gut, surrogates, starts):
    """The check's queries of the exact maps over the surrogates' own, in each run."""
    counts, cover = [], LocalPieces.cover

    class Counted:
        def __init__(self, name):
            self.source = gut.community.species[name].flux_map

        def predict(self, limits):
            counts[-1][1] += len(limits)
            return self.source.predict(limits)

    def counted_cover(pieces, points):
        before = pieces.n_asked
        fluxes = cover(pieces, points)
        counts[-1][0] += pieces.n_asked - before
        return fluxes

    LocalPieces.cover = counted_cover
    for row in range(len(starts)):
        counts.append([0, 0])
        for fluxes in surrogates, {name: Counted(name) for name in surrogates}:
            gut.ensemble(starts[row : row + 1], fluxes=fluxes, progress=False)
    LocalPieces.cover = cover
    return np.divide(*np.transpose(counts))


def accuracy(gut, seed):
    database, unseen = (gut.learning_database(random_state=s) for s in (seed, seed + 10))
    surrogates = gut.fit_surrogates(AnovaRKHSRegressor(), database, progress=False)
    starts = gut.random_starts(500, random_state=100 + seed)
    run = partial(gut.ensemble, starts, progress=False)
    exact, plain = run(), run(fluxes=surrogates, check=False)
    checked = (timed := measure(partial(run, fluxes=surrogates))).result
    plain_errors, errors = (
        100 * np.linalg.norm(one - exact, axis=1) / np.linalg.norm(exact, axis=1)
        for one in (plain, checked)
    )
    scores = [r2_score(*pair) for pair in pair_fluxes(gut, surrogates, unseen).values()]
    return surrogates, {
        "Database": seed,
        "Lowest R^2": f"{min(scores):.4f}",
        "Plain: median, %": np.median(plain_errors),
        "worst, %": plain_errors.max(),
        "over 2%, %": 100 * (plain_errors > 2).mean(),
        "Checked: worst, %": errors.max(),
        "redone, %": 100 * len(checked.attrs["redone"]) / len(starts),
        "ms a run": 1e3 * timed.seconds / len(starts),
        "most asked, %": 100 * share_asked(gut, surrogates, starts[:30]).max(),
    }


def speed(gut, surrogates, first_run):
    model = shipped("salmonella").copy()
    model.reactions.ATPM.lower_bound = 0
    _, cobra, highs = peer_seconds(gut.community, {"salmonella": model}, gut.simulate)
    runs = {"cobra optimize()": cobra, "warm-started HiGHS": highs}
    runs["exact map, first run of a process"] = first_run
    for label, options in {
        "metamodels, checked": {"fluxes": surrogates},
        "metamodels, plain": {"fluxes": surrogates, "check": False},
        "exact map, repeat run": {},
    }.items():
        run = partial(gut.simulate, **options)
        run()
        runs[label] = timeit(run, number=N_REPEATS) / N_REPEATS  # a mean, as the peers' times are
    return [
        {"Fluxes from": label, "Run, ms": 1e3 * s, "Over cobra": cobra / s, "Over HiGHS": highs / s}
        for label, s in runs.items()
    ]


def main():
    for _ in range(2):  # the first fills the caches
        printed = subprocess.check_output([sys.executable, "-c", NEW_PROCESS])
    seconds = dict(
        zip(["import", "GutModel()", "first run"], map(float, printed.split()), strict=True)
    )
    gut = GutModel()
    table = gut.random_starts(1000).assign(virulence=np.linspace(0.015, 0.035, 1000))
    gut.simulate()
    run, tables = partial(gut.ensemble, table, progress=False), []
    for label, n_jobs in {"n_jobs=2, workers' start included": 2, "n_jobs=1": 1}.items():
        timed = measure(partial(run, n_jobs=n_jobs))
        seconds[f"1,000 runs, {label}"] = timed.seconds
        tables.append(timed.result)
    print_table("Cost of each step", [{"Step": k, "Seconds": s} for k, s in seconds.items()])
    print(f"\nLargest difference between the ensembles: {np.ptp(tables, axis=0).max():.1g}")
    fits, rows = zip(*(accuracy(gut, seed) for seed in range(3)), strict=True)
    print_table("500 unseen starts", rows)
    print_table("One run of the gut", speed(gut, fits[0], seconds["first run"]))


if __name__ == "__main__":
    main()
