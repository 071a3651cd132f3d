"""SpaceTimeGPRegressor's errors and intervals, on synthetic curves and on stochastic models."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean, qmc

from sklearn_anova_rkhs import DesignKFold, SpaceTimeGPRegressor
from sklearn_anova_rkhs._utils.typing import Floats

from .measure import measure, print_table
from .space_time import data, peers

ENDS = [0.025, 0.975]
# Curves, inputs, design points, and the noise as a share of their deviation.
FAMILIES = [
    (data.oscillator, 4, 80, 0.0),
    (data.oscillator, 6, 100, 0.3),
    (data.pulse, 6, 100, 0.0),
    (data.logistic, 8, 120, 0.0),
    (data.logistic, 5, 40, 0.1),
    (data.kinked, 5, 100, 0.0),
    (data.shifting, 12, 100, 0.1),
    (data.drug, 5, 50, 0.0),
    (data.drug, 5, 100, 0.2),
    (data.front, 6, 100, 0.0),
    (data.switch, 4, 100, 0.0),
    (data.beats, 10, 100, 0.05),
]


def families() -> None:
    t, rows = np.linspace(0, 1, 60), []
    for curves, n_inputs, n, noise in FAMILIES:
        found = []
        for seed in range(10, 13):
            rng = np.random.default_rng(seed)
            X, new = qmc.LatinHypercube(n_inputs, seed=seed).random(n), rng.random((500, n_inputs))
            truth = curves(np.vstack([X, new]), t)
            runs = truth + noise * truth.std(0).mean() * data.persistent_noise(
                truth.shape, 0.7, rng
            )
            ours = SpaceTimeGPRegressor().fit(X, runs[:n])
            peer = peers.component_gps(n_inputs).fit(X, runs[:n])
            errors = [peers.unexplained(truth[n:], model.predict(new)) for model in (ours, peer)]
            found.append([*errors, peers.coverage(runs[n:], ours.predict_quantiles(new, ENDS))])
        error, peer_error, covered = np.mean(found, axis=0)
        rows.append(
            {
                "Curves": f"{curves.__name__}, {n} x {n_inputs}, noise {noise:g}",
                "Ours": error,
                "Components + GPs": peer_error,
                "Ratio": peer_error / error,
                "95% coverage": covered,
            }
        )
    means = {key: gmean([row[key] for row in rows]) for key in list(rows[0])[1:]}
    print_table("Unexplained variance", [*rows, {"Curves": "geometric mean", **means}])


def moving_features() -> None:
    rows = []
    for curves in (data.seir, data.chromatogram, data.breakthrough, data.ringing):
        t, found = np.linspace(0, 1, 300), []
        for seed in range(10, 13):
            X, new = (
                qmc.LatinHypercube(4, seed=seed).random(100),
                qmc.Sobol(4, seed=seed).random(512),
            )
            models = (
                SpaceTimeGPRegressor(align=align, output_range=ends)
                for align, ends in (("auto", "auto"), (False, None))
            )
            ours, plain = (model.fit(X, curves(X, t)).predict(new) for model in models)
            found.append([peers.unexplained(curves(new, t), own) for own in (ours, plain)])
        error, plain_error = np.mean(found, axis=0)
        rows.append(
            {
                "Curves": curves.__name__,
                "Default": error,
                "Not aligned": plain_error,
                "Ratio": plain_error / error,
            }
        )
    print_table("Moving peaks and fronts, from 100 runs", rows)


def interval_row(name: str, Y: Floats, interval: Floats) -> dict[str, object]:
    score = peers.interval_score(Y, interval)
    return {"Model": name, "Coverage": peers.coverage(Y, interval), "Interval score": score}


def metawards(folder: Path) -> None:
    X, y = data.metawards(folder)
    model = SpaceTimeGPRegressor(time_column="day", transform="log1p", after_end="last")
    fit = measure(partial(model.fit, X, y))
    print_table("metawards", [{"Rows": len(X), "Fit, s": fit.seconds, "MB": fit.peak_mb}])

    (inputs, runs), days = data.whole_runs(X, y), model.times_
    ours, blind, raw = np.empty((3, *runs.shape, 2))
    folds = zip(DesignKFold(5, "day").split(X), DesignKFold(5).split(inputs), strict=True)
    for (rows, _), (train, test) in folds:
        model.fit(X.iloc[rows], y.iloc[rows])
        ours[test] = model.predict_quantiles(inputs.iloc[test], ENDS, times=days)
        logs = np.log1p(runs[train])
        blind[test] = np.expm1(peers.normal_interval(logs.mean(0), logs.std(0))).clip(0)
        raw[test] = peers.normal_interval(runs[train].mean(0), runs[train].std(0)).clip(0)
    print_table(
        "metawards: 95% intervals for new runs, five folds of designs",
        [
            interval_row(name, runs, interval)
            | {"On log(1 + I)": peers.interval_score(np.log1p(runs), np.log1p(interval))}
            for name, interval in [
                ("SpaceTimeGPRegressor", ours),
                ("Each day's mean and deviation of log(1 + I)", blind),
                ("Each day's mean and deviation of I", raw),
            ]
        ],
    )


def sir(folder: Path) -> None:
    (X, Y), (new, runs) = data.sir(folder, "training"), data.sir(folder, "validation")
    model = SpaceTimeGPRegressor(times=[10, 25, 50]).fit(X, Y)
    intervals = {"SpaceTimeGPRegressor": model.predict_quantiles(new, ENDS)}
    for kernel in ("Gaussian", "Matern5_2", "Matern3_2"):
        columns = [peers.hetgp_interval(X, y, new, kernel) for y in Y.reshape(len(Y), -1).T]
        intervals[f"hetGPy, {kernel}"] = np.stack(columns, axis=1).reshape(*runs.shape, 2)
    intervals["Each time's mean and deviation"] = peers.normal_interval(Y.mean(0), Y.std(0))
    print_table(
        "sir: 95% intervals for the validation runs",
        [interval_row(name, runs, interval) for name, interval in intervals.items()],
    )


if __name__ == "__main__":
    folder = peers.data_folder()
    metawards(folder)
    sir(folder)
    families()
    moving_features()
