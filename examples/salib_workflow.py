"""
A study in SALib
================

Few runs of a slow model, a tuned metamodel, then Sobol' indices and PRCC. The model is the
concentration of a drug in the blood after one oral dose::

    python examples/salib_workflow.py [--runs 200] [--figures FOLDER]
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from SALib import ProblemSpec
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_anova_rkhs import AnovaRKHSRegressor, DesignKFold, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import analyze_metamodel, analyze_prcc, sobol_indices

PROBLEM = {
    "names": ["absorption rate", "clearance", "volume", "bioavailability"],
    "bounds": [[0.6, 3.0], [2.0, 8.0], [np.log(40), 0.15], [0.6, 1.0, 0.5]],
    "dists": ["logunif", "unif", "lognorm", "triang"],
}
HOURS = np.linspace(0.25, 24, 96)


def concentration(X):
    """In mg/l after 100 mg, with a row for each run and a column for each hour."""
    absorption, clearance, volume, bioavailability = X.T[:, :, None]
    elimination = clearance / volume
    height = 100 * bioavailability / volume * absorption / (absorption - elimination)
    return height * (np.exp(-elimination * HOURS) - np.exp(-absorption * HOURS))


def peak(X):
    return concentration(X).max(axis=1)


def search(estimator, n_runs):
    """Both estimators take `mu` and `n_obs`. The scaler stands for any step of your own."""
    pipeline = Pipeline([("scale", StandardScaler()), ("model", estimator)])
    grid = {"model__mu": np.logspace(-6, -2, 3), "model__n_obs": [n_runs // 2, None]}
    return GridSearchCV(pipeline, grid, cv=DesignKFold(3))


def main(n_runs=200, figures=Path()):
    spec = ProblemSpec(PROBLEM).sample_latin(n_runs, seed=1).evaluate(peak)
    print("PRCC of the peak", spec.analyze(analyze_prcc).to_df().round(3), sep="\n")

    spec.analyze(analyze_metamodel, estimator=search(AnovaRKHSRegressor(), n_runs))
    metamodel = spec.analysis.model
    print(f"\nIndices of the peak, with {metamodel.best_params_}", spec.to_df().round(3), sep="\n")

    # The metamodel can stand in for the simulator in any of SALib's own analyses.
    check = ProblemSpec(PROBLEM).sample_sobol(1024, seed=1).evaluate(metamodel.predict)
    print("\nSALib's ST of the metamodel:", check.analyze_sobol(seed=1).analysis["ST"].round(3))

    curves = search(SpaceTimeGPRegressor(times=HOURS), n_runs)
    over_time = sobol_indices(curves.fit(spec.samples, concentration(spec.samples)), spec)
    summary = over_time.aggregate().to_df().round(3)
    print(f"\nIndices of the whole curve, with {curves.best_params_}", summary, sep="\n")

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
    spec.plot(ax=left).set_title("Peak concentration")
    over_time.plot(right).set(title="Concentration over time", xlabel="Hours after the dose")
    figures.mkdir(parents=True, exist_ok=True)
    figure.savefig(figures / "salib_workflow.png", dpi=150)
    return spec.analysis, over_time


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A study in SALib.")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--figures", type=Path, default=Path())
    arguments = parser.parse_args()
    main(arguments.runs, arguments.figures)
