"""Our three estimators against five peers on the same functions and designs.

The peers take about 15 minutes once; their scores are kept in output/benchmark-cache.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.functions import CASES
from benchmarks.measure import print_table
from benchmarks.metamodels.methods import METHODS, OURS
from benchmarks.metamodels.scoring import INDEX_FLOOR, MSE_FLOOR, cached_score, score

SIZES, SEEDS = (120, 400), range(3)


def mean_scores() -> pd.DataFrame:
    """Floored means over the seeds, by (function, held out, noisy, rows, method)."""
    score("MetamodelCV", CASES[0].name, 50, 0)  # compile
    records = []
    for case, n_rows in tqdm([(case, n_rows) for case in CASES for n_rows in SIZES]):
        for method in METHODS:
            for seed in SEEDS:
                found = (score if method in OURS else cached_score)(method, case.name, n_rows, seed)
                if found is not None:
                    keys = {
                        "function": case.name,
                        "held out": case.held_out,
                        "noisy": case.noise > 0,
                        "rows": n_rows,
                    }
                    records.append({**keys, "method": method, **found})
    means = pd.DataFrame(records).groupby(
        ["function", "held out", "noisy", "rows", "method"], sort=False
    )
    return means.mean().clip(
        lower=pd.Series({"mse": MSE_FLOOR, "index error": INDEX_FLOOR, "seconds": 0}), axis=1
    )


def main() -> None:
    with threadpool_limits(1):
        scores = mean_scores()
    peers = [method for method in METHODS if method not in OURS]
    tables = {name: scores[name].unstack(sort=False)[list(METHODS)] for name in scores}
    for name in ("mse", "index error"):
        table = tables[name]
        ratios = table[list(OURS)].div(table[peers].min(axis=1), axis=0)
        ratios["MetamodelCV over the better of the two"] = table["MetamodelCV"] / table[
            ["ANOVA", "GP"]
        ].min(axis=1)
        subsets = {"noise-free": "not noisy", "noisy": "noisy", "held out": "`held out`"}
        rows = [
            {"Functions": label, **ratios.query(rule).agg(gmean)} for label, rule in subsets.items()
        ]
        print_table(f"{name} over that of the best peer in each case, geometric mean", rows)
    seconds = tables["seconds"].div(tables["seconds"]["pylibkriging"], axis=0)
    print_table("CPU time over pylibkriging's", [np.exp(np.log(seconds).mean()).to_dict()])
    mse = tables["mse"]
    table = mse[list(OURS)].assign(peer=mse[peers].min(axis=1)).map("{:.1e}".format)
    table = table.assign(which=mse[peers].idxmin(axis=1)).droplevel("noisy").reset_index()
    print_table("mse", table.replace({"held out": {True: "yes", False: ""}}).to_dict("records"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
