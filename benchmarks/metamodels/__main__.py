"""AnovaRKHSRegressor against five peers on the same functions and designs.

The peers take about 15 minutes once; their scores are kept in output/benchmark-cache.
"""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.functions import CASES
from benchmarks.measure import print_table
from benchmarks.metamodels.methods import METHODS, OURS
from benchmarks.metamodels.scoring import INDEX_FLOOR, MSE_FLOOR, cached_score, score

SIZES, SEEDS = (120, 400), range(3)


def mean_scores() -> pd.DataFrame:
    """Floored means over the seeds, by (function, held out, rows, method)."""
    score(OURS, CASES[0].name, 50, 0)  # compile
    records = []
    for case, n_rows in tqdm([(case, n_rows) for case in CASES for n_rows in SIZES]):
        for method in METHODS:
            for seed in SEEDS:
                found = (score if method == OURS else cached_score)(method, case.name, n_rows, seed)
                if found is not None:
                    keys = {"function": case.name, "held out": case.held_out, "rows": n_rows}
                    records.append({**keys, "method": method, **found})
    means = pd.DataFrame(records).groupby(["function", "held out", "rows", "method"], sort=False)
    return means.mean().clip(
        lower=pd.Series({"mse": MSE_FLOOR, "index error": INDEX_FLOOR, "seconds": 0}), axis=1
    )


def main() -> None:
    with threadpool_limits(1):
        scores = mean_scores()
    peers = [method for method in METHODS if method != OURS]
    tables = {name: scores[name].unstack(sort=False)[list(METHODS)] for name in scores}
    summary = [{"peer": peer} for peer in peers]
    for name, table in tables.items():
        logs = np.log(table[peers].div(table[OURS], axis=0))
        for row, peer in zip(summary, peers, strict=True):
            row[name] = float(np.exp(logs[peer].mean()))
            if name != "seconds":
                row[f"{name}, held out"] = float(np.exp(logs[peer].xs(True, level=1).mean()))
    print_table("Peer over AnovaRKHS, geometric mean", summary)
    for name in ("mse", "index error"):
        table = tables[name]
        wins = table[peers].lt(table[OURS], axis=0)
        table = table.map(lambda value: "" if np.isnan(value) else f"{value:.1e}")
        table["peers that win"] = [", ".join(row.index[row]) for _, row in wins.iterrows()]
        table = table.reset_index().replace({"held out": {True: "yes", False: ""}})
        print_table(name, table.to_dict("records"))


if __name__ == "__main__":
    main()
