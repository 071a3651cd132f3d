"""
Constants from a growth curve
=============================

Fit uptake constants and ATP maintenance to a growth curve::

    python examples/growth_curve.py [FOLDER]

The measurements are made up: a run of the textbook E. coli model at known constants, plus noise. So
the posterior can be held against the truth. Put your own table of times by states in their place.
"""

import argparse
from functools import partial
from importlib.resources import files
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import loguniform, uniform

from dfba_models import Community, MichaelisMenten, Species
from sklearn_anova_rkhs.calibration import calibrate

TRUTH = {"vmax": 8.5, "km": 0.8, "maintenance": 12.0}
PRIOR = {"vmax": uniform(5, 10), "km": loguniform(0.05, 5), "maintenance": uniform(0, 25)}
NOISE = {"ecoli": 0.01, "glucose": 0.15}  # g/l and mmol/l


def batch_culture():
    ecoli = Species(
        "ecoli",
        files("cobra") / "data" / "textbook.xml.gz",
        uptakes={"glucose": MichaelisMenten("EX_glc__D_e", vmax="vmax", km="km")},
        bounds={"ATPM": ("maintenance", 1000)},
    )
    return Community([ecoli], initial={"ecoli": 0.02, "glucose": 10}, parameters=TRUTH)


def main(folder="output"):
    folder, culture = Path(folder), batch_culture()
    folder.mkdir(parents=True, exist_ok=True)
    observed = culture.simulate(times=np.arange(0.5, 9.1, 0.5)).states
    observed += np.random.default_rng(0).normal(0, list(NOISE.values()), observed.shape)

    runs = partial(culture.ensemble, times=observed.index, progress=False)
    posterior = calibrate(runs, observed, PRIOR, noise=list(NOISE.values()), discrepancy=0)
    print(posterior.to_df().assign(truth=TRUTH).round(2))

    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    hours = np.linspace(0, 9, 91)
    curves = culture.ensemble(posterior.draws.sample(200, random_state=0), times=hours)
    for ax, (state, unit) in zip(axes, {"ecoli": "g/l", "glucose": "mmol/l"}.items(), strict=True):
        ax.fill_between(hours, *curves[state].quantile([0.025, 0.975]).to_numpy(), label="95% band")
        ax.plot(observed[state], "k.", label="observed")
        ax.set(xlabel="time, h", ylabel=f"{state}, {unit}")
    axes[0].legend()
    figure.savefig(folder / "growth_curve.png", dpi=110)
    print(f"The figure is in {folder}")
    return posterior


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Constants from a growth curve.")
    parser.add_argument("folder", nargs="?", default="output", help="where the figure goes")
    main(**vars(parser.parse_args()))
