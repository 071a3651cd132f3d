"""Which inputs of the CityCOVID epidemic model drive hospitalisations and deaths, and when.

FOLDER holds citycovid_parameters.csv and citycovid_results.csv, the 700 runs that Sandia
published with doi:10.1002/sim.70029 (MIT licence), in the GitHub repository
sandialabs/Bayesian-calibration-of-stochastic-agent-based-model-via-random-forest.

    python examples/citycovid.py FOLDER [--runs 700] [--figures FOLDER]
"""

import argparse
from pathlib import Path

import pandas as pd

from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import prcc, sobol_indices


def read_runs(folder):
    """The inputs that were varied, and a table with (output, day) columns."""
    X = pd.read_csv(folder / "citycovid_parameters.csv", index_col=0)
    Y = pd.read_csv(folder / "citycovid_results.csv", header=[0, 1], index_col=0)
    return X.loc[:, X.nunique() > 1], Y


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
    return indices


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, help="learn from this many runs only")
    parser.add_argument("--figures", type=Path, default=Path())
    arguments = parser.parse_args()
    main(arguments.folder, arguments.runs, arguments.figures)
