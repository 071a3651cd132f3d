"""The gut model's speed, metamodels and ensembles: python -m benchmarks.dfba_gut"""

from functools import partial

import numpy as np
from sklearn.metrics import r2_score

from benchmarks.dfba_peers import peer_seconds
from benchmarks.measure import measure, print_table
from dfba_models import GutModel
from dfba_models._gut.organisms import reduced_commensal_model, salmonella_model
from examples.salmonella_metamodel import assess, pair_fluxes
from sklearn_anova_rkhs import AnovaRKHSRegressor


def accuracy(gut, label, surrogates, unseen):
    errors = assess(gut, surrogates, gut.random_starts(20, random_state=2))
    scores = [r2_score(*pair) for pair in pair_fluxes(gut, surrogates, unseen).values()]
    percents = {f"{name}, %": 100 * errors[name] for name in ("reference", "median", "worst")}
    return {"Metamodels": label, "Lowest R^2": f"{min(scores):.4f}"} | percents


def speed(gut, surrogates):
    models = {"salmonella": salmonella_model(), "faecalibacterium": reduced_commensal_model()}
    models["salmonella"].reactions.ATPM.lower_bound = 0
    _, cobra, highs = peer_seconds(gut.community, models, gut.simulate, 200)
    runs = {"cobra optimize()": cobra, "warm-started HiGHS": highs}
    for label, fluxes in {"metamodels": surrogates, "stored regions": None}.items():
        runs[label] = measure(partial(gut.simulate, fluxes=fluxes), 20).seconds
    return [
        {"Fluxes from": label, "Run, ms": 1e3 * s, "Over cobra": cobra / s, "Over HiGHS": highs / s}
        for label, s in runs.items()
    ]


def main():
    steps = {"GutModel()": measure(GutModel)}
    gut = steps["GutModel()"].result
    steps["first run"] = measure(gut.simulate)
    table = gut.random_starts(1000).assign(virulence=np.linspace(0.015, 0.035, 1000))
    parallel = steps["1,000 runs, n_jobs=2, workers' start included"] = measure(
        lambda: gut.ensemble(table, n_jobs=2, progress=False)
    )
    serial = steps["1,000 runs, n_jobs=1"] = measure(lambda: gut.ensemble(table, progress=False))
    database = steps["learning_database()"] = measure(gut.learning_database)
    fitted = steps["fit_surrogates(AnovaRKHSRegressor())"] = measure(
        lambda: gut.fit_surrogates(AnovaRKHSRegressor(), database.result, progress=False)
    )
    refined = steps["refine_surrogates()"] = measure(
        lambda: gut.refine_surrogates(fitted.result, database.result, progress=False)[0]
    )
    rows = [{"Step": k, "Seconds": m.seconds, "Peak MB": m.peak_mb} for k, m in steps.items()]
    print_table("Cost of each step", rows)
    difference = np.abs(parallel.result - serial.result).max().max()
    print(f"\nLargest difference between the two ensembles: {difference:.1g}")

    print_table("One run of the gut", speed(gut, fitted.result))
    unseen = gut.learning_database(random_state=1)
    trials = {
        "default: 2,000 rows from 60 runs": fitted.result,
        "refined: 500 rows more": refined.result,
        "2,000 rows from 300 runs": gut.fit_surrogates(
            AnovaRKHSRegressor(), gut.learning_database(300), progress=False
        ),
    }
    print_table("Accuracy", [accuracy(gut, *trial, unseen) for trial in trials.items()])


if __name__ == "__main__":
    main()
