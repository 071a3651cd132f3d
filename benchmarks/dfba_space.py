"""The gut along a colon, exact and with metamodels: python -m benchmarks.dfba_space"""

from functools import partial

from benchmarks.measure import measure, print_table
from dfba_models import GutModel
from examples.colon import colon, infect
from sklearn_anova_rkhs import AnovaRKHSRegressor
from tests.dfba.reference import relative_error


def main():
    gut, rows = GutModel(), []
    surrogates = gut.fit_surrogates(AnovaRKHSRegressor(), gut.learning_database(), progress=False)
    infect(gut, colon(gut, (4, 2)), fluxes=surrogates, progress=False)  # compiles
    for shape in [(50,), (200,), (800,), (50, 10), (100, 20)]:
        run = partial(infect, gut, colon(gut, shape), progress=False)
        exact, learnt = measure(run), measure(partial(run, fluxes=surrogates))
        rows.append(
            {
                "Cells": " x ".join(map(str, shape)),
                "Exact, s": exact.seconds,
                "ms per cell": 1e3 * exact.seconds / exact.result.grid.n_cells,
                "Metamodels, s": learnt.seconds,
                "Their error, %": 100 * relative_error(learnt.result.values, exact.result.values),
                "Peak MB": max(exact.peak_mb, learnt.peak_mb),
            }
        )
    print_table("100 h of the infection on a grid", rows)


if __name__ == "__main__":
    main()
