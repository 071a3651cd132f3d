"""SpaceTimeGPRegressor against principal components with one GP each, on public simulators."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict

from sklearn_anova_rkhs import DesignKFold, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .measure import measure, print_table
from .space_time import data, peers


def varying(X: pd.DataFrame) -> pd.DataFrame:
    return X.loc[:, X.nunique() > 1]


def five_folds(name: str, X: pd.DataFrame, Y: pd.DataFrame) -> dict[str, object]:
    folds, values = list(DesignKFold(5).split(X)), Y.to_numpy()
    ours = cross_val_predict(SpaceTimeGPRegressor(), X, Y, cv=folds)
    peer = cross_val_predict(peers.component_gps(varying(X).shape[1]), varying(X), values, cv=folds)
    errors = [peers.unexplained(values, predicted) for predicted in (ours, peer)]
    return {"Data": name, "Ours": errors[0], "Components + GPs": errors[1]}


def citycovid_speed(folder: Path) -> None:
    X, Y = data.citycovid(folder)
    inputs = varying(X)
    problem = {"num_vars": 4, "names": list(inputs), "bounds": inputs.agg(["min", "max"]).T.values}

    def peer() -> None:
        for output in Y.columns.levels[0]:
            model = peers.component_gps(4).fit(inputs.to_numpy(), Y[output].to_numpy())
            peers.saltelli(model.predict, problem)

    model = SpaceTimeGPRegressor()
    ours = measure(lambda: sobol_indices(model.fit(X, Y)))
    runs = {"SpaceTimeGPRegressor": ours, "Components + GPs, Saltelli": measure(peer)}
    print_table(
        "CityCOVID: fit, and indices of both outputs at every time",
        [
            {"Model": name, "s": r.seconds, "Ratio": r.seconds / ours.seconds, "MB": r.peak_mb}
            for name, r in runs.items()
        ],
    )
    print(f"\nIts pickle takes {len(pickle.dumps(model)) / 1e6:.1f} MB.")


if __name__ == "__main__":
    folder = peers.data_folder()
    rows = [five_folds("Sicopolis", *data.sicopolis(folder))]
    citycovid_speed(folder)
    X, Y = data.citycovid(folder)
    rows += [
        five_folds(f"CityCOVID, {name}", X, Y[name]) for name in np.unique(Y.columns.levels[0])
    ]
    print_table("Unexplained variance over five folds", rows)
