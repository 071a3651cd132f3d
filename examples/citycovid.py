"""
CityCOVID: from the runs to a calibrated forecast
=================================================

Which inputs of an agent-based epidemic model matter and when, and what the model forecasts for
Chicago once it is calibrated up to 5 May 2020::

    python examples/citycovid.py FOLDER [--runs 700] [--figures FOLDER]

FOLDER holds citycovid_parameters.csv, citycovid_results.csv and observed_chicago.csv: the 700 runs
and the observations that Sandia published with doi:10.1002/sim.70029 (MIT licence), in the GitHub
repository sandialabs/Bayesian-calibration-of-stochastic-agent-based-model-via-random-forest.
"""

import argparse
from pathlib import Path

import pandas as pd

from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.calibration import calibrate
from sklearn_anova_rkhs.sensitivity import prcc, propagate, sobol_indices

LAST_SEEN = "2020-05-05"


def read_runs(folder):
    """The inputs that were varied, and a table with (output, day) columns."""
    X = pd.read_csv(folder / "citycovid_parameters.csv", index_col=0)
    Y = pd.read_csv(folder / "citycovid_results.csv", header=[0, 1], index_col=0)
    return X.loc[:, X.nunique() > 1], Y


def forecast(model, observed, figures):
    """Calibrate on the early observations, and draw the later ones over the forecast."""
    posterior = calibrate(model, observed[:LAST_SEEN])
    print(posterior.to_df().round(3).to_string())
    last = propagate(model, posterior.draws, times=model.times_[-1:])
    print(last.quantile([0.05, 0.95]).round().to_string())

    posterior.plot()[0, 0].figure.savefig(figures / "citycovid_posterior.png", dpi=150)
    panels, later = posterior.plot(kind="forecast"), observed[observed.index > LAST_SEEN]
    for panel, name in zip(panels, model.output_names_, strict=True):
        panel.plot(later[name], "k.", markersize=4)
        panel.set_xlabel("Black dots were not used")
    panels[0].figure.savefig(figures / "citycovid_forecast.png", dpi=150)


def main(folder, n_runs=None, figures=Path()):
    X, Y = read_runs(folder)
    model = SpaceTimeGPRegressor(n_obs=n_runs).fit(X, Y)

    # No run has a case in the first days, so both calls warn that those have no indices.
    indices, correlations = sobol_indices(model), prcc(X, Y)
    summary = indices.aggregate()
    print(summary.to_df().round(3).to_string())
    trust = {"cross-validated R^2": summary.cv_r2, "noise share": summary.noise_share}
    print(pd.DataFrame(trust, index=summary.output_names).round(4))

    figures.mkdir(parents=True, exist_ok=True)
    indices.plot()[0].figure.savefig(figures / "citycovid_indices.png", dpi=150)
    correlations.plot()[0].figure.savefig(figures / "citycovid_prcc.png", dpi=150)
    observed = pd.read_csv(folder / "observed_chicago.csv", index_col="date", parse_dates=True)
    forecast(model, observed[model.output_names_], figures)
    return indices


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="CityCOVID, from the runs to a calibrated forecast."
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, help="learn from this many runs only")
    parser.add_argument("--figures", type=Path, default=Path())
    arguments = parser.parse_args()
    main(arguments.folder, arguments.runs, arguments.figures)
