"""
The two-stage study of Chen et al. (2019), on the gut model
===========================================================

25 parameters take four levels each in an orthogonal array of 128 runs, and each run is repeated
from 15 random starts. Three outputs are followed over 250 times, on a logarithmic scale. The
study's windows of time are then drawn beside the indices at every time::

    python examples/two_stage_study.py [--parameters 25] [--replicates 15] [--figures FOLDER]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from joblib import parallel_config

from dfba_models import GutModel, GutParameters
from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import multiresolution_sobol, orthogonal_array, sobol_indices

PARAMETERS = """
    dilution_rate neutrophil_killing glucose_inflow oxygen_supply virulence depletion_time
    oxygen_toxicity oxygen_toxicity_half_saturation neutrophil_transfer nitric_oxide_transfer
    oxygen_transfer butyrate_transfer glucose_oxidation galactose_oxidation thiosulfate_oxidation
    neutrophil_decay oxygen_decay butyrate_half_saturation neutrophil_capacity galactose_inflow
    thiosulfate_inflow max_uptake neutrophil_activation butyrate_oxidation virulence_threshold
""".split()  # noqa: SIM905
OUTPUTS = ["salmonella", "faecalibacterium", "butyrate"]
SPREAD = 0.2  # each parameter moves by this share of its default, either way
FLOOR = 1e-3  # added before the logarithm, as 1 is added to a count
HOURS = np.linspace(0.4, 100, 250)  # Salmonella arrives at 40 h, and has no indices before that
WINDOWS = [(HOURS[first - 1], HOURS[last - 1]) for first, last in [(1, 28), (29, 168), (169, 250)]]


def gut_problem(n_parameters):
    names = PARAMETERS[:n_parameters]
    defaults = np.array([getattr(GutParameters(), name) for name in names])
    bounds = np.outer(defaults, [1 - SPREAD, 1 + SPREAD])
    return {"num_vars": len(names), "names": names, "bounds": bounds}


def simulate(gut, X, starts):
    """The logarithm of each output at each time, for each row of parameters and its start."""
    return np.log(gut.ensemble(X.join(starts), times=HOURS, outputs=OUTPUTS) + FLOOR)


def run_design(gut, problem, n_replicates, n_designs=128):
    points = orthogonal_array(problem, n_designs)
    X = pd.DataFrame(points.repeat(n_replicates, axis=0), columns=problem["names"])
    Y = simulate(gut, X, gut.random_starts(len(X))).dropna()  # a failed run is a row of NaN
    return X.loc[Y.index], Y


def draw(study, every_time):
    results = {"3 windows": study.coarse.sobol, "10 inside the second": study.fine.sobol}
    figure, panels = plt.subplots(3, 3, figsize=(14, 12), sharey=True, layout="constrained")
    for row, output in zip(panels, OUTPUTS, strict=True):
        for ax, (title, result) in zip(
            row, (results | {"every time": every_time}).items(), strict=True
        ):
            result.plot(ax, kind="heatmap", output=output)
            ax.set(title=f"{output}: {title}", xlabel="Hours")
    return figure


def main(n_parameters=25, n_replicates=15, n_designs=128, figures=Path()):
    problem = gut_problem(n_parameters)
    X, Y = run_design(GutModel(), problem, n_replicates, n_designs)

    study = multiresolution_sobol(X, Y, problem, windows=WINDOWS, zoom=1, fine_windows=10)
    every_time = sobol_indices(SpaceTimeGPRegressor().fit(X, Y), problem)

    summary = every_time.aggregate()
    print(
        "Total indices over all times", summary.to_df()["ST"].unstack(sort=False).round(3), sep="\n"
    )
    trust = {"cross-validated R^2": summary.cv_r2, "noise share": summary.noise_share}
    print(pd.DataFrame(trust, index=OUTPUTS).round(3))

    figures.mkdir(parents=True, exist_ok=True)
    draw(study, every_time).savefig(figures / "two_stage_indices.png", dpi=130)
    study.fine.agreement.plot()[0].figure.savefig(figures / "two_stage_agreement.png", dpi=130)
    return study, every_time


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="The two-stage study, on the gut model.")
    parser.add_argument("--parameters", type=int, default=25)
    parser.add_argument("--replicates", type=int, default=15)
    parser.add_argument("--figures", type=Path, default=Path())
    arguments = parser.parse_args()
    with parallel_config(n_jobs=-1):
        main(arguments.parameters, arguments.replicates, figures=arguments.figures)
