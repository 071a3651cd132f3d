"""Calibration against drawn truths, and CityCOVID against the observations."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.calibration import calibrate
from sklearn_anova_rkhs.design import initial_design

from .measure import measure, print_table
from .space_time import data

TIMES = np.linspace(0.02, 1, 30)


def outbreak(X, t, rng):
    """New cases of a chain binomial SIR among 5,000, at each of the times."""
    contact, recovery = 0.4 + 0.5 * X[:, 0], 0.15 + 0.15 * X[:, 1]
    ill, cases = np.round(20 + 60 * X[:, 2]).astype(int), []
    susceptible = 5000 - ill
    for _ in t:
        cases.append(rng.binomial(susceptible, -np.expm1(-contact * ill / 5000)))
        susceptible, ill = susceptible - cases[-1], ill + cases[-1] - rng.binomial(ill, recovery)
    return np.transpose(cases).astype(float)


# The simulator, its inputs, design points, replicates, and the deviation of the measurements.
SIMULATORS = {
    "drug": (lambda X, t, rng: data.drug(X, t), 3, 60, 1, 0.02),
    "oscillator": (lambda X, t, rng: data.oscillator(X, t), 4, 30, 1, 0.01),
    "outbreak": (outbreak, 3, 60, 8, 3.0),
}


def coverage(n_truths=100):
    rows = []
    for name, (simulate, n_inputs, n_points, replicates, noise) in SIMULATORS.items():
        rng, law = np.random.default_rng(0), {f"x{a}": stats.uniform() for a in range(n_inputs)}
        X = initial_design(law, n_points).to_numpy().repeat(replicates, axis=0)
        model = SpaceTimeGPRegressor(times=TIMES, problem=law).fit(X, simulate(X, TIMES, rng))
        held, widths = [], []
        for truth in rng.random((n_truths, n_inputs)):
            observed = simulate(truth[None], TIMES, rng)[0] + rng.normal(0, noise, len(TIMES))
            tables = [
                calibrate(model, observed, **options).to_df()
                for options in ({"noise": noise, "discrepancy": 0}, {})
            ]
            held.append(
                [((table["low"] <= truth) & (truth <= table["high"])).mean() for table in tables]
            )
            if replicates == 1 and len(widths) < 10:
                exact = calibrate(
                    lambda X, f=simulate: f(X.to_numpy(), TIMES, None),
                    observed,
                    law,
                    noise=noise,
                    discrepancy=0,
                )
                widths.append((tables[0]["std"] / exact.to_df()["std"]).mean())
        found = dict(
            zip(
                ["Noise given, no discrepancy", "Both inferred"],
                np.mean(held, axis=0),
                strict=True,
            )
        )
        rows.append(
            {
                "Simulator": name,
                "R^2": model.cv_r2_,
                **found,
                "Width over the simulator's": np.mean(widths) if widths else "",
            }
        )
    print_table(f"Share of 95% intervals that hold the truth, over {n_truths} truths", rows)


def chicago(folder: Path):
    """The runs, the observations, and the authors' posterior means."""
    X, Y = data.citycovid(folder)
    observed = pd.read_csv(
        folder / "citycovid/observed_chicago.csv", index_col="date", parse_dates=True
    )
    authors = pd.read_csv(folder / "citycovid/posterior_samples.csv").mean()
    return X, Y, observed, authors.set_axis(X.columns[X.nunique() > 1])


def forecast_coverage(model, observed, last="2020-05-05"):
    bands = calibrate(model, observed[:last]).predict_quantiles([0.025, 0.975]).reshape(2, -1, 2)
    later = observed[observed.index > last].reindex(model.times_)[model.output_names_].to_numpy().T
    return np.sum((bands[..., 0] <= later) & (later <= bands[..., 1])) / np.sum(~np.isnan(later))


def surmise_draws(X, Y, observed):
    """Its principal-component GP, and its random-walk sampler with tuned steps and errors of 5%."""
    from surmise import set_RNG
    from surmise.calibration import calibrator
    from surmise.emulation import emulator

    set_RNG(np.random.default_rng(0))
    inputs = X.loc[:, X.nunique() > 1]
    U = ((inputs - inputs.min()) / (inputs.max() - inputs.min())).to_numpy()
    seen = observed.unstack().dropna()
    table = Y.set_axis(
        pd.MultiIndex.from_tuples((name, pd.Timestamp(day)) for name, day in Y.columns), axis=1
    )[seen.index]
    cells = np.arange(len(seen), dtype=float)[:, None]

    class Prior:
        def lpdf(theta):
            return np.where(((theta >= 0) & (theta <= 1)).all(axis=1), 0.0, -np.inf)[:, None]

        def rnd(n):
            return np.random.default_rng(0).random((n, 4))

    fit = measure(lambda: emulator(cells, U, table.to_numpy().T, method="PCGP"))
    y = seen.to_numpy()
    options = {
        "sampler": "metropolis_hastings",
        "nSamples": 20_000,
        "nBurnSamples": 2000,
        "theta0": U[:1] * 0 + 0.5,
    }
    options |= {
        "stepType": "normal",
        "stepParam": np.array([0.02, 0.05, 0.05, 0.1]),
        "verbose": False,
    }
    run = measure(
        lambda: calibrator(cells, y, (0.05 * y) ** 2, Prior, options, fit.result, "directbayes")
    )
    return fit.seconds, run.seconds, run.result.info["thetarnd"]


def citycovid(folder=Path("../shared/data")):
    import emcee

    X, Y, observed, authors = chicago(folder)
    fit = measure(lambda: SpaceTimeGPRegressor().fit(X, Y))
    folds = measure(lambda: fit.result.cv_r2_)
    run = measure(lambda: calibrate(fit.result, observed))
    table = run.result.to_df().loc[authors.index].assign(authors=authors)
    print_table("CityCOVID: the posterior", table.reset_index().to_dict("records"))
    print(
        "\nCalibrated up to 5 May, the 95% forecast holds "
        f"{forecast_coverage(fit.result, observed):.0%}."
    )
    rows = [("Ours", fit.seconds + folds.seconds, run.seconds, table["ess"].min())]
    peer_fit, peer_run, draws = surmise_draws(X, Y, observed)
    rows.append(
        (
            "surmise",
            peer_fit,
            peer_run,
            len(draws) / max(emcee.autocorr.integrated_time(draws[:, None], quiet=True).max(), 1),
        )
    )
    print_table(
        "CityCOVID: speed",
        [
            {
                "Tool": name,
                "Emulator, s": a,
                "Sampling, s": b,
                "Effective draws": n,
                "Per second of sampling": n / b,
            }
            for name, a, b, n in rows
        ],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["coverage", "citycovid"]:
        globals()[name]()
