"""
A whole study on a budget of 100 runs
=====================================

How likely is an epidemic to fill the hospitals? The first 60 runs are spread out, and the other 40
go where the answer is in doubt. This simulator is fast, so the answer can be checked::

    python examples/budget_study.py [FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.design import initial_design, suggest
from sklearn_anova_rkhs.sensitivity import propagate, sobol_indices

LAW = {
    "R0": stats.triang(0.3, 1.6, 1.6),
    "infectious days": stats.uniform(4, 4),
    "share admitted": stats.beta(20, 980),
    "days in hospital": stats.uniform(6, 6),
    "policy": ["none", "masks"],
}
DAYS, BEDS = np.arange(0, 240, 2), 800


def simulate(X):
    """The beds in use in a town of 100,000, from an SIR model in steps of a quarter day."""
    r0, infectious, admitted, stay = X[list(LAW)[:4]].to_numpy().T
    rate = r0 / infectious * np.where(X["policy"] == "masks", 0.85, 1)
    susceptible, ill, beds, curves = 1e5, 20.0, np.zeros(len(X)), []
    for step in range(4 * DAYS[-1] + 1):
        if step % 8 == 0:
            curves.append(beds)
        infected, leaving = rate * susceptible * ill / 1e5 / 4, ill / infectious / 4
        susceptible, ill = susceptible - infected, ill + infected - leaving
        beds = beds + admitted * leaving - beds / stay / 4
    return pd.DataFrame(np.transpose(curves), columns=DAYS)


def main(figures=Path()):
    X = initial_design(LAW, 60)
    Y = simulate(X)
    model = SpaceTimeGPRegressor(problem=LAW).fit(X, Y)
    while len(X) < 100:
        new = suggest(model, 10, goal="threshold", threshold=BEDS, of=np.max)
        X, Y = (pd.concat(both, ignore_index=True) for both in ([X, new], [Y, simulate(new)]))
        model.fit(X, Y)
    print(model.validation_.round(3))

    risk = propagate(model, of=np.max).probability(above=BEDS)
    truth = propagate(simulate, LAW, of=np.max, n_samples=2**16).probability(above=BEDS)
    print(pd.DataFrame({"from 100 runs": risk, "from the simulator": truth}).round(4))

    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 3.6), layout="constrained")
    propagate(model).plot(left)
    left.axhline(BEDS, color="k", linewidth=0.8)
    left.set(title="Beds in use", xlabel="Day")
    sobol_indices(model, of={"Peak of beds in use": np.max}, second_order=False).plot(middle)
    right.plot(Y.max(axis=1), ".")
    right.axhline(BEDS, color="k", linewidth=0.8)
    right.set(title="Later runs seek the threshold", xlabel="Run", ylabel="Peak")
    figures.mkdir(parents=True, exist_ok=True)
    figure.savefig(figures / "budget_study.png", dpi=150)
    return risk, truth


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
