"""
Metamodels of a gut infection
=============================

Learn ANOVA-RKHS metamodels of two gut bacteria, and run the infection with them::

    python examples/salmonella_metamodel.py [FOLDER] [--small]

This follows Frioux et al. (2022, hal-03635862). It prints each output's R², the errors of whole
runs and the timings, and saves four figures in FOLDER. Runs are reported plain, as in the paper,
and checked against the exact fluxes, which is the default.
"""

import argparse
import sys
import time
import timeit
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import cobra
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from tqdm.auto import tqdm

from dfba_models import GutModel
from sklearn_anova_rkhs import AnovaRKHSRegressor
from sklearn_anova_rkhs.plotting import LassoPathDisplay

FULL = {"n_runs": 60, "rows": 2000, "starts": 50, "sizes": [50, 100, 200, 500, 1000], "calls": 50}
SMALL = {"n_runs": 8, "rows": 80, "starts": 3, "sizes": [30], "calls": 3}
PANELS = {
    "Cells": ["salmonella", "faecalibacterium", "neutrophils"],
    "Oxygen and butyrate": ["oxygen", "butyrate"],
    "Reduced metabolites": ["glucose", "galactose", "thiosulfate", "nitric_oxide"],
    "Oxidised metabolites": ["glucarate", "galactarate", "tetrathionate", "nitrate"],
    "Epithelium": [
        f"epithelial_{n}" for n in ("neutrophils", "nitric_oxide", "oxygen", "butyrate")
    ],
    "Flows into the lumen": [f"{n} flow" for n in ("nitric_oxide", "oxygen", "butyrate")],
}
UNITS = {"Cells": "g/l", "Flows into the lumen": "mmol/l per hour"}


def main(folder="output", small=False):
    folder, size, seconds = Path(folder), SMALL if small else FULL, {}
    folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def step(name):
        print(f"{name} ...", flush=True)
        start = time.perf_counter()
        yield
        seconds[name] = time.perf_counter() - start

    with step("Reading the models"):
        gut = GutModel()
    with step("Building a learning database and an unseen one"):
        database = gut.learning_database(size["n_runs"], size["rows"], random_state=0)
        unseen = gut.learning_database(size["n_runs"], size["rows"], random_state=1)
    with step("Searching over mu and n_obs for each flux"):
        grid = {
            "mu": [1e-3] if small else [3e-4, 3e-3, 3e-2],
            "n_obs": [size["rows"] // 4, size["rows"]],
        }
        holdout = ShuffleSplit(1, test_size=0.25, random_state=0)
        search = GridSearchCV(AnovaRKHSRegressor(), grid, cv=holdout)
        surrogates = gut.fit_surrogates(search, database, progress=sys.stderr.isatty())
    with step("Timing cobra"):
        cobra_seconds = time_cobra(gut, size["calls"])
    with step("Fitting to fewer rows"):
        starts = gut.random_starts(size["starts"], random_state=2)
        trials = {
            n_obs: assess(
                gut,
                gut.fit_surrogates(AnovaRKHSRegressor(n_obs=n_obs), database, progress=False),
                starts,
            )
            for n_obs in tqdm(size["sizes"], "n_obs", delay=1, disable=None)
        }
        trials[size["rows"]] = tuned = assess(gut, surrogates, starts)
        checked = assess(gut, surrogates, starts, check=True)
    with step("Drawing"):
        fluxes = pair_fluxes(gut, surrogates, unseen)
        exact_seconds = time_run(gut)
        trade_off = pd.DataFrame(trials).T
        figures = {
            "runs": draw_runs(gut, surrogates),
            "fluxes": draw_fluxes(fluxes),
            "lasso_paths": draw_paths(gut, surrogates, database),
            "error_and_speed": draw_trade_off(trade_off, checked, cobra_seconds, exact_seconds),
        }
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.png", dpi=110)

    print("\nChosen by the search (the other fluxes are a constant share of their limits)")
    for species, surrogate in surrogates.items():
        for name, fitted in surrogate.estimators.items():
            print(f"  {species + ' ' + name:42}{fitted.best_params_}")
    print("\nR^2 on the unseen database")
    for name, pair in fluxes.items():
        print(f"  {name:42}{r2_score(*pair):.4f}")
    print(f"\nError of the reference run: {tuned['reference']:.2%}")
    print(f"Errors of {len(starts)} unseen starts")
    for name, errors in {"plain": tuned, "checked": checked}.items():
        line = f"median {errors['median']:.2%}, worst {errors['worst']:.2%}"
        print(f"  {name:9}{line}, {errors['redone']} redone with exact fluxes")
    print(f"\nOne run with cobra's optimize(): about {cobra_seconds:.0f} s")
    for name, run in {
        "plain metamodels": tuned["seconds"],
        "checked metamodels": checked["seconds"],
        "stored regions": exact_seconds,
    }.items():
        print(f"  with {name}: {1e3 * run:.1f} ms, {cobra_seconds / run:,.0f} times faster")
    print("Those are repeat runs, and cobra's time is scaled up from a stretch of the queries.")
    print("\nSeconds", *(f"{spent:7.1f}  {name}" for name, spent in seconds.items()), sep="\n")
    print(f"\nFigures are in {folder}")


def time_run(gut, **options):
    return min(timeit.repeat(lambda: gut.simulate(**options), number=1, repeat=5))


def time_cobra(gut, n_calls):
    """Estimate a run's time in cobra, from a stretch of the queries that it makes of Salmonella."""
    flux_map, queries = gut.community.species["salmonella"].flux_map, []

    class Recorder:
        def predict(self, limits):
            queries.extend(limits)
            return flux_map.predict(limits)

    gut.simulate(fluxes={"salmonella": Recorder()})
    model = cobra.io.read_sbml_model(str(files("cobra") / "data" / "salmonella.xml.gz"))
    model.reactions.ATPM.lower_bound = 0
    stamps = []
    for limits in queries[len(queries) // 2 :][: n_calls + 1]:
        for reaction, limit in zip(flux_map.uptakes, limits, strict=True):
            model.reactions.get_by_id(reaction).lower_bound = -limit
        model.optimize()
        stamps.append(time.perf_counter())  # so the first solve, which is cold, is not counted
    return np.diff(stamps).mean() * len(queries)


def assess(gut, surrogates, starts, check=False):
    """Errors are Frobenius norms on the hourly grid, relative to that of the exact run."""
    options = {"fluxes": surrogates, "check": check}
    exact, learnt = (gut.ensemble(starts, progress=False, **one) for one in ({}, options))
    errors = np.linalg.norm(learnt - exact, axis=1) / np.linalg.norm(exact, axis=1)
    run = gut.simulate()
    return {
        "reference": np.linalg.norm(gut.simulate(**options) - run) / np.linalg.norm(run),
        "median": np.median(errors),
        "worst": errors.max(),
        "redone": len(learnt.attrs["redone"]),
        "seconds": time_run(gut, **options),
    }


def pair_fluxes(gut, surrogates, database):
    pairs = {}
    for species, (X, Y) in database.items():
        names = ["growth", *gut.community.species[species].metabolites]
        for name, exact, learnt in zip(
            names, Y.to_numpy().T, surrogates[species].predict(X).T, strict=True
        ):
            pairs[f"{species} {name}"] = exact, learnt
    return pairs


def panels(n_panels, n_columns, width, height):
    n_rows = -(-n_panels // n_columns)
    size = width * n_columns, height * n_rows
    figure, axes = plt.subplots(n_rows, n_columns, figsize=size, layout="constrained")
    for unused in axes.flat[n_panels:]:
        unused.remove()
    return figure, axes.flat[:n_panels]


def draw_runs(gut, surrogates):
    runs = gut.simulate(), gut.simulate(fluxes=surrogates, check=False)
    exact, learnt = (run.join(gut.epithelial_flows(run).add_suffix(" flow")) for run in runs)
    figure, axes = panels(len(PANELS), 3, 4.4, 3.3)
    for ax, (title, names) in zip(axes, PANELS.items(), strict=True):
        for name in names:
            (line,) = ax.plot(exact[name], linewidth=4, alpha=0.35)
            ax.plot(learnt[name], "--", color=line.get_color(), label=name.replace("_", " "))
        ax.set(title=title, xlabel="time, h", ylabel=UNITS.get(title, "mmol/l"))
        ax.legend(fontsize="small")
    figure.suptitle("Exact fluxes (broad lines) and metamodels (dashes); the dose comes at 40 h")
    return figure


def draw_fluxes(pairs):
    figure, axes = panels(len(pairs), 5, 2.9, 2.8)
    for ax, (name, (exact, learnt)) in zip(axes, pairs.items(), strict=True):
        ax.plot(exact, learnt, ".", markersize=3, alpha=0.5)
        ax.axline((exact[0], exact[0]), slope=1, color="black", linewidth=0.6)
        ax.set_title(f"{name.replace('_', ' ')}\n$R^2$ = {r2_score(exact, learnt):.4f}", size=10)
    figure.supxlabel("exact flux on the unseen database")
    figure.supylabel("metamodel")
    return figure


def draw_paths(gut, surrogates, database):
    problems = {}
    for species, surrogate in surrogates.items():
        names = dict(
            zip(surrogate.outputs[1:], gut.community.species[species].metabolites, strict=True)
        )
        for flux, (inputs, target) in surrogate.training_data(*database[species]).items():
            title = " ".join(names.get(word, word) for word in [f"{species}:", *flux.split()])
            problems[title] = inputs.rename(columns=names), target
    figure, axes = panels(len(problems), 3, 5.6, 3.6)
    mus = np.logspace(-0.3, -3.3, 10)
    estimator = AnovaRKHSRegressor(n_obs=500, max_order=2, kernel="matern32", length_scale=0.5)
    for ax, title in zip(axes, tqdm(problems, "lasso paths", delay=1, disable=None), strict=True):
        LassoPathDisplay.from_estimator(estimator, *problems[title], mus=mus, ax=ax)
        ax.set_title(title)
    return figure


def draw_trade_off(trials, checked, cobra_seconds, exact_seconds):
    figure, (left, right) = panels(2, 2, 5, 3.8)
    labels = {"reference": "reference run", "median": "median of starts", "worst": "worst start"}
    for name, label in labels.items():
        left.loglog(100 * trials[name], "o-", label=label)
    left.loglog(trials.index[-1], 100 * checked["worst"], "k*", label="worst start, checked")
    left.set(xlabel="n_obs (the last point is tuned by the search)", ylabel="error of a run, %")
    right.semilogx(cobra_seconds / trials.seconds, "o-", label="plain metamodels")
    right.semilogx(trials.index[-1], cobra_seconds / checked["seconds"], "k*", label="checked")
    right.axhline(cobra_seconds / exact_seconds, color="black", label="exact, with stored regions")
    right.set(xlabel="n_obs", ylabel="speed over cobra's optimize()")
    right.set_ylim(0, 1.1 * right.get_ylim()[1])
    left.legend()
    right.legend()
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Metamodels of a gut infection.")
    parser.add_argument("folder", nargs="?", default="output", help="where the figures go")
    parser.add_argument("--small", action="store_true", help="a quick, inaccurate run")
    main(**vars(parser.parse_args()))
