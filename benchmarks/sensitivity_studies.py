"""Indices over time on real models: CityCOVID against its authors, the gut against itself.

python -m benchmarks.sensitivity_studies [FOLDER]    # FOLDER holds citycovid/
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import parallel_config
from SALib.analyze.sobol import first_order, total_order
from SALib.sample import latin, sobol

from dfba_models import GutModel
from examples import citycovid, two_stage_study
from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .measure import measure, print_table

N_PARAMETERS, N_BASE = 5, 1024


def against_the_authors(folder):
    X, Y = citycovid.read_runs(folder)
    result = sobol_indices(SpaceTimeGPRegressor().fit(X, Y))
    rows = {"Input": result["names"]}
    for key, file in (("S1", "first"), ("ST", "total")):
        rows[key] = np.nanmean(result[key], axis=(1, 2))
        rows[f"Their {key}"] = pd.read_csv(folder / f"sobol_{file}_importance.csv").iloc[:, 1]
    return pd.DataFrame(rows).to_dict("records")


def simulator_runs(gut, problem, seed):
    """Saltelli's design, run twice. The rows of one base point share a random start."""
    X = sobol.sample(problem, N_BASE, calc_second_order=False, seed=seed)
    X = pd.DataFrame(X, columns=problem["names"])
    tables = []
    for repeat in range(2):
        starts = gut.random_starts(N_BASE, random_state=10 * seed + repeat)
        starts = starts.loc[starts.index.repeat(N_PARAMETERS + 2)].reset_index(drop=True)
        tables.append(two_stage_study.simulate(gut, X, starts).to_numpy())
    return np.reshape(tables, (2, N_BASE, N_PARAMETERS + 2, -1))


def sampled_indices(runs):
    """S1 and ST of the mean over starts, (2, inputs, responses), and that mean's share of variance.

    A variance of the two tables' sum, less that of their difference, is free of the starts.
    """
    partials, variances = [], []
    for Y in (runs[0] + runs[1], runs[0] - runs[1]):
        A, *swapped, B = (Y - Y.mean(axis=(0, 1))).transpose(1, 0, 2)
        indices = [[order(A, AB, B) for AB in swapped] for order in (first_order, total_order)]
        variances.append(np.vstack([A, B]).var(axis=0))
        partials.append(variances[-1] * np.array(indices))
    whole = np.where(variances[1] > 0, variances[0] - variances[1], np.nan)
    return (partials[0] - partials[1]) / whole, whole / sum(variances)


def error_row(name, n_runs, seconds, errors):
    return {
        "Indices from": name,
        "Runs": f"{n_runs:,}",
        "Seconds": seconds,
        "S1, mean": errors[0].mean(),
        "S1, largest": errors[0].max(),
        "ST, mean": errors[1].mean(),
        "ST, largest": errors[1].max(),
    }


def against_the_simulator():
    gut, problem = GutModel(), two_stage_study.gut_problem(N_PARAMETERS)
    sampled = measure(lambda: np.hstack([simulator_runs(gut, problem, seed) for seed in (1, 2)]))
    reference, signal_share = sampled_indices(sampled.result)
    # Elsewhere the starts make nearly all the variance, and the reference itself is noise.
    kept = signal_share > 0.2
    print(f"\nThe parameters make over 20% of the variance in {kept.sum()} of {len(kept)} cells.")
    halves = [sampled_indices(half)[0] for half in np.split(sampled.result, 2, axis=1)]
    n_runs = sampled.result[..., 0].size
    own_error = np.abs(halves[0] - halves[1])[..., kept] / 2
    yield error_row("The reference (its own error)", n_runs, sampled.seconds, own_error)

    def hypercube():
        points = latin.sample(problem, 128, seed=1)
        X = pd.DataFrame(points.repeat(15, axis=0), columns=problem["names"])
        return X, two_stage_study.simulate(gut, X, gut.random_starts(len(X)))

    designs = {
        "GP, orthogonal array": lambda: two_stage_study.run_design(gut, problem, 15),
        "GP, Latin hypercube": hypercube,
    }
    for name, run in designs.items():
        found = measure(lambda run=run: sobol_indices(SpaceTimeGPRegressor().fit(*run()), problem))
        indices = np.swapaxes([found.result["S1"], found.result["ST"]], 2, 3)
        errors = np.abs(indices.reshape(reference.shape) - reference)
        yield error_row(name, 128 * 15, found.seconds, errors[..., kept])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Constant responses")
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    print_table("CityCOVID, mean over times and outputs", against_the_authors(data / "citycovid"))
    with parallel_config(n_jobs=-1):
        print_table("Gut model, error against sampling the simulator", against_the_simulator())
