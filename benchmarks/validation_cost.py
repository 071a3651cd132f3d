"""What the folds cost beside a fit, and what the blend costs beside its members."""

import warnings
from functools import partial

import numpy as np

from sklearn_anova_rkhs import AnovaRKHSRegressor, MetamodelCV, SpaceTimeGPRegressor

from .honesty import many
from .measure import measure, print_table


def costs(n_runs):
    rng = np.random.default_rng(0)
    X = rng.random((n_runs, 20))
    y, row = many(X) + rng.normal(0, 0.02, n_runs), {"Runs": n_runs}
    for name, kind in {"ANOVA": AnovaRKHSRegressor, "GP": SpaceTimeGPRegressor}.items():
        fit = measure(partial(kind().fit, X, y), 3)
        folds = measure(lambda model=fit.result: model.validation_)
        row |= {
            f"{name} fit, s": fit.seconds,
            f"{name} folds, in fits": folds.seconds / fit.seconds,
        }
    blend = measure(partial(MetamodelCV().fit, X, y))
    return row | {"MetamodelCV fit, s": blend.seconds, "Its peak, MB": blend.peak_mb}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    costs(30)  # compile
    print_table("Twenty inputs", map(costs, (100, 300, 500, 2500)))
