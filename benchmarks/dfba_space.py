"""A colony on a plate, and the gut along a colon: python -m benchmarks.dfba_space"""

from functools import partial

import numpy as np

from benchmarks.measure import measure, print_table
from dfba_models import Community, Grid, GutModel, MichaelisMenten
from examples.colon import colon, infect
from sklearn_anova_rkhs import AnovaRKHSRegressor
from tests.dfba.cultures import ACETATE, OXYGEN, ecoli
from tests.dfba.reference import relative_error

COLONS = [(50,), (200,), (800,), (50, 10), (100, 20)]


def plate(km, with_acetate):
    uptakes, diffusion, bounds = {}, {"glucose": 0.02, "ecoli": 1e-5}, {}
    if with_acetate:
        uptakes["acetate"] = MichaelisMenten(ACETATE, vmax=5, km=km)
        diffusion["acetate"], bounds[OXYGEN] = 0.03, (-12, 0)
    community = Community([ecoli(km=km, uptakes=uptakes, bounds=bounds)])
    grid = Grid((50, 50), (1, 1), diffusion=diffusion)
    initial = {"glucose": 10, "ecoli": 0.5 * (np.hypot(grid.x - 0.5, grid.y - 0.5) < 0.06)}
    run = partial(community.simulate_grid, grid, initial=initial, progress=False)
    run(0.01)  # loads the compiled code
    usual, tight = measure(run), run(rtol=1e-6, atol=1e-9)
    errors = [relative_error(usual.result[name], tight[name]) for name in community.states]
    return {
        "Uptakes": ", ".join(community.states[1:]),
        "km": km,
        "Seconds": usual.seconds,
        "Error of the worst state, %": 100 * max(errors),
        "Peak MB": usual.peak_mb,
    }


def metamodels(gut, shape):
    """They learn from well-mixed runs, and are held against the exact maps on the same grid."""
    surrogates = gut.fit_surrogates(AnovaRKHSRegressor(), gut.learning_database(), progress=False)
    run = partial(infect, gut, colon(gut, shape), progress=False)
    exact = run().values
    for check in (False, True):
        timed = measure(partial(run, fluxes=surrogates, check=check))
        yield {
            "Checked": str(check),
            "Seconds": timed.seconds,
            "Error, %": 100 * relative_error(timed.result.values, exact),
            "Redone": str(bool(timed.result.redone)),
        }


def main():
    rows = [plate(km, both) for both in (False, True) for km in (1.5, 0.015, 1e-5)]
    print_table("24 h of a colony on 50 x 50 cells", rows)
    gut, rows = GutModel(), []
    infect(gut, colon(gut, (4, 2)), progress=False)
    for shape in COLONS:
        run = measure(partial(infect, gut, colon(gut, shape), progress=False))
        cost = 1e3 * run.seconds / run.result.grid.n_cells
        cells = " x ".join(map(str, shape))
        rows.append(
            {"Cells": cells, "Seconds": run.seconds, "ms per cell": cost, "Peak MB": run.peak_mb}
        )
    print_table("100 h of the infection on a grid", rows)
    print_table("The same on 200 cells, with metamodels", list(metamodels(gut, (200,))))


if __name__ == "__main__":
    main()
