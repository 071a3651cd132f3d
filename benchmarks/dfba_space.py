"""The gut along a colon, exact and with metamodels: python -m benchmarks.dfba_space"""

from functools import partial

from benchmarks.measure import measure, print_table
from dfba_models import GutModel
from examples.colon import colon, infect
from sklearn_anova_rkhs import AnovaRKHSRegressor
from tests.dfba.reference import relative_error

SHAPES = {(50,): False, (200,): True, (800,): False, (50, 10): False, (100, 20): True}


def main():
    gut, rows = GutModel(), []
    surrogates = gut.fit_surrogates(AnovaRKHSRegressor(), gut.learning_database(), progress=False)
    infect(gut, colon(gut, (4, 2)), fluxes=surrogates, progress=False)  # compiles
    for shape, with_metamodels in SHAPES.items():
        run = partial(infect, gut, colon(gut, shape), progress=False)
        exact = measure(run)
        row = {
            "Cells": " x ".join(map(str, shape)),
            "Exact, s": exact.seconds,
            "ms per cell": 1e3 * exact.seconds / exact.result.grid.n_cells,
            "Peak MB": exact.peak_mb,
            "Metamodels, s": "",
            "Their error, %": "",
        }
        if with_metamodels:
            learnt = measure(partial(run, fluxes=surrogates))
            row["Metamodels, s"] = learnt.seconds
            row["Their error, %"] = 100 * relative_error(learnt.result.values, exact.result.values)
        rows.append(row)
    print_table("100 h of the infection on a grid", rows)


if __name__ == "__main__":
    main()
