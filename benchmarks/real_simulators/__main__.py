"""Our estimators beside three peers on runs of eight real simulators, over three splits.

The peers take about half an hour once; their predictions are kept in output/benchmark-cache.
"""

import time

import numpy as np
import pandas as pd
from scipy.stats import gmean
from tqdm import tqdm

from sklearn_anova_rkhs import AnovaRKHSRegressor, MetamodelCV, SpaceTimeGPRegressor

from ..measure import print_table
from ..space_time.peers import data_folder, normal_interval
from .peers import PEERS, peer_prediction
from .splits import CURVES, NUMBERS, SEEDS, split, unexplained

OURS = {"MetamodelCV": MetamodelCV, "ANOVA": AnovaRKHSRegressor, "GP": SpaceTimeGPRegressor}


def our_prediction(kind, name, data):
    """Means, 95% intervals for a new run, the error claimed, and CPU seconds of the fits."""
    start = time.process_time()
    models = [kind().fit(data.X, y) for y in (data.Y.T if name in NUMBERS else [data.Y])]
    seconds = time.process_time() - start
    mean = np.column_stack([model.predict(data.X_test) for model in models])
    ends = [
        model.predict_quantiles(data.X_test, [0.025, 0.975]).reshape(len(mean), -1, 2)
        for model in models
    ]
    claimed = np.array([np.sqrt(np.mean(model.validation_["rmse"] ** 2)) for model in models])
    return mean, np.concatenate(ends, axis=1), claimed, seconds


def records(folder, name, seed):
    data = split(folder, name, seed)
    pooled = {"axis": 0} if name in NUMBERS else {"keepdims": True}
    for method in [*OURS, *PEERS]:
        if method == "ANOVA" and name in CURVES:
            continue
        if method in OURS:
            mean, interval, claimed, seconds = our_prediction(OURS[method], name, data)
        else:
            mean, deviation, seconds = peer_prediction(folder, method, name, seed)
            interval, claimed = normal_interval(mean, deviation), np.nan
        (low, high), runs = np.moveaxis(interval, -1, 0), data.runs_test
        misses = np.maximum(low - runs, 0) + np.maximum(runs - high, 0)
        columns = {
            "unexplained": unexplained(name, data, mean),
            "held": np.mean(misses == 0, **pooled).ravel(),
            "score": np.mean(high - low + 40 * misses, **pooled).ravel(),
            "true over claimed": np.sqrt(np.mean((runs - mean) ** 2, **pooled)).ravel() / claimed,
        }
        yield (
            pd.DataFrame(columns)
            .rename_axis("output")
            .assign(simulator=name, seed=seed, method=method, seconds=seconds)
        )


def main():
    folder, cases = data_folder(), [(name, seed) for name in NUMBERS + CURVES for seed in SEEDS]
    table = pd.concat(part for case in tqdm(cases) for part in records(folder, *case)).reset_index()
    table = table.set_index(["simulator", "output", "seed", "method"])
    ratios = (
        table[["unexplained", "score", "seconds"]]
        / table[["unexplained", "score", "seconds"]].xs("pylibkriging", level="method")
    ).dropna(how="all")
    by_output = ratios.groupby(["simulator", "output", "method"]).agg(gmean)
    methods = [method for method in [*OURS, *PEERS] if method != "pylibkriging"]

    def summary(column, names):
        found = (
            by_output[column]
            .groupby(["simulator", "method"])
            .agg(gmean)
            .unstack()
            .reindex(list(names))[methods]
        )
        found.loc["geometric mean"] = gmean(found)
        return found.astype(object).fillna("").reset_index().to_dict("records")

    print_table(
        "Numbers: unexplained variance over pylibkriging's", summary("unexplained", NUMBERS)
    )
    print_table(
        "Curves: the same, over principal components with pylibkriging",
        summary("unexplained", CURVES),
    )
    rows = []
    for names, kind in ((NUMBERS, "numbers"), (CURVES, "curves")):
        for method in [*OURS, "pylibkriging"]:
            if method == "ANOVA" and kind == "curves":
                continue
            own, relative = (
                part.xs(method, level="method").loc[list(names)] for part in (table, by_output)
            )
            rows.append(
                {
                    "Method": f"{method}, {kind}",
                    "Worst output": relative["unexplained"].max(),
                    "True over claimed error": own["true over claimed"].median()
                    if method in OURS
                    else "",
                    "Runs held": own["held"].groupby("simulator").mean().mean(),
                    "Interval score": gmean(relative["score"].groupby("simulator").agg(gmean)),
                    "CPU time": gmean(relative["seconds"].groupby("simulator").agg(gmean)),
                }
            )
    print_table("Honesty and cost; ratios are over pylibkriging's", rows)


if __name__ == "__main__":
    main()
