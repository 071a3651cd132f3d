"""Every public call of dfba_models, cold and warm: python -m benchmarks.dfba_calls

Each size runs in a new process. The small one runs twice: first with empty caches, as after an
install, and then with the caches that this left.
"""

import os
import pickle
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from multiprocessing import get_context

import numpy as np

from benchmarks.measure import measure, print_table

GLUCOSE, OXYGEN = "EX_glc__D_e", "EX_o2_e"
SIZES = "10,000 queries; runs of 100 h; 100 cells; 200 runs; databases of 500 rows; 2 species"


def drawn(axes):
    import matplotlib.pyplot as plt

    np.ravel(axes)[0].figure.canvas.draw()
    plt.close("all")


def calls(scale):
    """Yields (label, call), and is sent each call's result."""
    import dfba_models as dfba
    from sklearn_anova_rkhs import AnovaRKHSRegressor

    data, hours, quiet = files("cobra") / "data", 100 * scale, {"progress": False}
    path = data / "textbook.xml.gz"
    flux_map = yield "FluxMap", lambda: dfba.FluxMap(path, [GLUCOSE, OXYGEN])
    limits = 20 * np.random.default_rng(0).random((10_000 * scale, 2))
    yield "FluxMap.predict", lambda: flux_map.predict(limits)
    yield "FluxMap.reaction_fluxes, a tenth as many", lambda: flux_map.reaction_fluxes(limits[::10])
    uptakes = {"glucose": dfba.MichaelisMenten(GLUCOSE, vmax=10, km=0.1)}
    ecoli = yield "Species", lambda: dfba.Species("ecoli", path, uptakes=uptakes)
    start = {"ecoli": 0.01, "glucose": 10}
    protocols = {
        "chemostat": {"dilution": 0.2, "inflow": {"glucose": 10}},
        "Feed": {"volume": 1, "feeds": [dfba.Feed(flow=0.01, concentrations={"glucose": 100})]},
        "Transfer": {"transfers": [dfba.Transfer(every=8, keep=0.01, medium={"glucose": 10})]},
        "Dose": {
            "dilution": "ecoli",
            "doses": [dfba.Dose(when="glucose < 1", amounts={"glucose": 9})],
        },
    }
    yield "Community", lambda: dfba.Community([ecoli], initial=start, **protocols["chemostat"])
    for name, options in protocols.items():
        community = dfba.Community([ecoli], initial=start, **options)
        yield f"simulate, {name}", lambda community=community: community.simulate(hours)

    open_ = "ca2 cl co2 cobalt2 cu2 fe2 fe3 h2o h k mg2 mn2 mobd na1 nh4 ni2 pi so4 zn2 glc__D o2"
    medium = {f"EX_{name}_e": 10 for name in open_.split()}
    models = {f"strain {i}": data / "iJO1366.xml.gz" for i in range(2 * scale)}
    bounds = {name: {OXYGEN: (-i, 0)} for i, name in enumerate(models)}
    diet = yield "from_models", lambda: dfba.Community.from_models(models, medium, bounds=bounds)
    run = yield "simulate, on a diet", lambda: diet.simulate(24)
    yield "Run.fluxes", lambda: run.fluxes
    yield "Run.reaction_fluxes", lambda: run.reaction_fluxes("strain 1")
    yield "Run.limiting", lambda: run.limiting("strain 1")
    yield "Run.cross_feeding", run.cross_feeding
    yield "Run.plot", lambda: drawn(run.plot())
    yield "Run.plot_cross_feeding", lambda: drawn(run.plot_cross_feeding())
    yield "A Run's pickle", lambda: pickle.loads(pickle.dumps(run))

    gut = yield "GutModel", dfba.GutModel
    states = yield "GutModel.simulate", lambda: gut.simulate(hours)
    yield "epithelial_flows", lambda: gut.epithelial_flows(states)
    grid = yield "Grid", lambda: dfba.Grid(100 * scale, 10.0, diffusion=0.05)
    field = yield "simulate_grid", lambda: gut.simulate_grid(grid, **quiet)
    yield "GridRun.mean and to_frame", lambda: (field.mean(), field.to_frame())
    yield "GridRun.plot", lambda: drawn(field.plot("salmonella"))
    starts = yield "random_starts", lambda: gut.random_starts(200 * scale)
    yield "ensemble", lambda: gut.ensemble(starts, **quiet)
    database = yield "learning_database", lambda: gut.learning_database(30 * scale, 500 * scale)
    regressor = AnovaRKHSRegressor()
    fits = yield "fit_surrogates", lambda: gut.fit_surrogates(regressor, database, **quiet)
    yield "Surrogate.predict", lambda: fits["salmonella"].predict(database["salmonella"][0])
    yield "simulate, checked surrogates", lambda: gut.simulate(hours, fluxes=fits)
    yield "refine_surrogates", lambda: gut.refine_surrogates(fits, database, n_runs=10, **quiet)


def time_calls(scale):
    """{call: (first seconds, later seconds, peak MB)}. Slow calls are not repeated."""
    warnings.simplefilter("ignore")
    steps, result, found = calls(scale), None, {}
    while True:
        try:
            label, call = steps.send(result)
        except StopIteration:
            return found
        first = measure(call)
        later = measure(call) if first.seconds < 3 else first
        result, found[label] = first.result, (first.seconds, later.seconds, first.peak_mb)


def main():
    found = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(MPLBACKEND="Agg", NUMBA_CACHE_DIR=cache, XDG_CACHE_HOME=cache)
        for scale in (1, 1, 10):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                found.append(fresh.submit(time_calls, scale).result())
    cold, small, large = found
    rows = [
        {
            "Call": label,
            "After an install, s": cold[label][0],
            "First, s": small[label][0],
            "Again, s": small[label][1],
            "Ten times, first, s": large[label][0],
            "Ten times, again, s": large[label][1],
            "Peak MB": large[label][2],
        }
        for label in small
    ]
    print_table(f"Usually {SIZES}", rows)


if __name__ == "__main__":
    main()
