"""Time every public call, cold and warm, from a tenth to ten times the usual size.

    python -m benchmarks.public_calls [FAMILY ...]

Each family and size gets a fresh process. The first starts with no compiled code, so its cold
times are those of a new installation. A family yields calls, and is sent each call's result.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.measure import measure, print_table
from benchmarks.space_time import data

SCALES = {"small": 0.1, "usual": 1, "ten times": 10}
PROBLEM = {"num_vars": 8, "names": list("abcdefgh"), "bounds": [[0.0, 1.0]] * 8}


def curves(n_rows, n_times=100, replicates=1):
    rng = np.random.default_rng(0)
    X = rng.random((int(n_rows), 8)).repeat(replicates, axis=0)
    a, b, c, d, e = X.T[:5, :, None]
    t = np.linspace(0.05, 1, n_times)
    Y = (1 + a) * np.exp(-3 * b * t) + np.sin(4 * c * t + d) * t + 0.2 * np.abs(e - 0.4)
    return X, Y + 0.02 * rng.normal(size=Y.shape)


def drawn(artist):
    import matplotlib.pyplot as plt

    figure = plt.gcf()
    figure.canvas.draw()
    plt.close(figure)


def validated(model):
    """A copy with its folds fitted. The model itself would fit them only once."""
    copy = pickle.loads(pickle.dumps(model))
    assert len(copy.validation_)
    return copy


def anova(scale):
    """1,000 rows x 8 inputs; predictions at 10,000 rows"""
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from sklearn_anova_rkhs import AnovaRKHSRegressor, anova_rkhs_path, plotting
    from sklearn_anova_rkhs.sensitivity import sobol_indices

    X, Y = curves(1000 * scale, 2)
    y, new = Y[:, 1], curves(10_000 * scale, 1)[0]
    model = yield "fit", lambda: AnovaRKHSRegressor().fit(X, y)
    yield "predict", lambda: model.predict(new)
    model = yield "validation_", lambda: validated(model)
    yield "predict, return_std", lambda: model.predict(new, return_std=True)
    yield "components", lambda: model.components(new)
    yield "as_function, row by row", lambda: list(map(model.as_function(), new))
    yield "sobol_indices", lambda: sobol_indices(model, PROBLEM)
    pipeline = make_pipeline(StandardScaler(), AnovaRKHSRegressor())
    yield "Pipeline.fit", lambda: pipeline.fit(X, y)
    yield "Pipeline.predict", lambda: pipeline.predict(new)
    yield "sobol_indices of a Pipeline", lambda: sobol_indices(pipeline, PROBLEM)
    search = GridSearchCV(AnovaRKHSRegressor(), {"mu": [1e-3, 1e-2]}, cv=2)
    yield "GridSearchCV, 5 fits", lambda: search.fit(X, y)
    paper = AnovaRKHSRegressor(0.01, max_order=2, kernel="matern32", penalty="coef", relax=False)
    yield "fit, the paper's settings", lambda: paper.fit(X, y)
    path = yield "anova_rkhs_path", lambda: anova_rkhs_path(X, y)
    yield "LassoPathDisplay", lambda: drawn(plotting.LassoPathDisplay(path).plot())
    yield "EffectsDisplay", lambda: drawn(plotting.EffectsDisplay.from_estimator(model))


def gp(scale):
    """150 designs x 4 replicates x 100 times; predictions at 1,000 rows"""
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from sklearn_anova_rkhs import DesignKFold, SpaceTimeGPRegressor, plotting
    from sklearn_anova_rkhs.sensitivity import sobol_indices

    X, Y = curves(150 * scale, replicates=4)
    new = curves(1000 * scale, 1)[0]
    model = yield "fit", lambda: SpaceTimeGPRegressor().fit(X, Y)
    long = np.column_stack([X.repeat(100, axis=0), np.tile(np.arange(100), len(X))])
    yield "fit, long layout", lambda: SpaceTimeGPRegressor(time_column=8).fit(long, Y.ravel())
    gaps = np.where(np.random.default_rng(0).random(Y.shape) < 0.4, np.nan, Y)
    yield "fit, 40% missing", lambda: SpaceTimeGPRegressor().fit(X, gaps)
    yield "predict", lambda: model.predict(new)
    yield "as_function, row by row", lambda: list(map(model.as_function(), new))
    model = yield "validation_", lambda: validated(model)
    yield "predict, return_std", lambda: model.predict(new, return_std=True)
    yield "predict, return_cov at a tenth", lambda: model.predict(new[::10], return_cov=True)
    yield "predict_quantiles", lambda: model.predict_quantiles(new, [0.05, 0.95])
    yield "sample_y, 10 draws at a tenth", lambda: model.sample_y(new[::10], 10)
    yield "leave_one_out", model.leave_one_out
    yield "sobol_indices", lambda: sobol_indices(model, PROBLEM)
    yield "Pipeline.fit", lambda: make_pipeline(StandardScaler(), SpaceTimeGPRegressor()).fit(X, Y)
    search = GridSearchCV(SpaceTimeGPRegressor(), {"mu": [1e-4, 1e-2]}, cv=DesignKFold(2))
    yield "GridSearchCV, 5 fits", lambda: search.fit(X, Y)
    yield "CurveDisplay", lambda: drawn(plotting.CurveDisplay.from_estimator(model, X[:12], Y[:12]))
    yield "LeaveOneOutDisplay", lambda: drawn(plotting.LeaveOneOutDisplay.from_estimator(model))


def sensitivity(scale):
    """1,000 runs x 8 inputs x 100 times; windows on 200 runs; 8,192 Saltelli samples"""
    from SALib import ProblemSpec

    from sklearn_anova_rkhs import sensitivity as sa

    X, Y = curves(1000 * scale)
    correlations = yield "prcc", lambda: sa.prcc(X, Y, PROBLEM)
    size = 2 ** round(np.log2(8192 * scale))
    result = yield (
        "sobol_indices, Saltelli",
        lambda: sa.sobol_indices(lambda X: np.sin(X @ Y[:8]), PROBLEM, n_samples=size),
    )
    yield "aggregate", result.aggregate
    yield "to_df", result.to_df
    yield "plot, curves", lambda: drawn(result.plot())
    yield "plot, heatmap", lambda: drawn(result.plot(kind="heatmap"))
    agreement = yield "trend_agreement", lambda: sa.trend_agreement(result, correlations)
    yield "plot, agreement", lambda: drawn(agreement.plot())
    yield "orthogonal_array", lambda: sa.orthogonal_array(PROBLEM, size // 8)
    yield "multiresolution_sobol", lambda: sa.multiresolution_sobol(X[::5], Y[::5], PROBLEM)
    spec = ProblemSpec(PROBLEM).set_samples(X).set_results(Y[:, -1])
    yield "ProblemSpec.analyze, PRCC", lambda: spec.analyze(sa.analyze_prcc)
    yield "ProblemSpec.analyze, metamodel", lambda: spec.analyze(sa.analyze_metamodel)
    sampled = ProblemSpec(PROBLEM).sample_sobol(size, seed=1)
    yield "ProblemSpec.evaluate", lambda: sampled.evaluate(spec.analysis.model.predict)


def choice(scale):
    """200 runs x 8 inputs, and 30 times for curves; predictions at 10,000 rows"""
    from sklearn_anova_rkhs import MetamodelCV, SpaceTimeGPRegressor
    from sklearn_anova_rkhs.sensitivity import sobol_indices

    (X, Y), new = curves(200 * scale, 30), curves(10_000 * scale, 1)[0]
    model = yield "fit", lambda: MetamodelCV().fit(X, np.exp(Y[:, -1]))
    yield "predict", lambda: model.predict(new)
    yield "predict, return_std", lambda: model.predict(new, return_std=True)
    yield "as_function, row by row", lambda: list(map(model.as_function(), new))
    yield "sobol_indices", lambda: sobol_indices(model, PROBLEM)
    yield "fit, curves", lambda: MetamodelCV().fit(X, Y)
    peaks = data.chromatogram(X, np.linspace(0, 1, 100))
    aligned = yield "GP fit, aligned", lambda: SpaceTimeGPRegressor(align=True).fit(X, peaks)
    yield "its predict, at a tenth", lambda: aligned.predict(new[::10])
    aligned = yield "its validation_", lambda: validated(aligned)
    yield "its sobol_indices", lambda: sobol_indices(aligned, PROBLEM)


def study(scale):
    """a GP of 100 runs x 8 inputs x 30 times, and one of its last time, with folds fitted"""
    from sklearn_anova_rkhs import SpaceTimeGPRegressor
    from sklearn_anova_rkhs.calibration import calibrate, history_match
    from sklearn_anova_rkhs.design import initial_design, suggest
    from sklearn_anova_rkhs.sensitivity import propagate, shapley_effects, sobol_indices

    X, Y = curves(100 * scale + 1, 30)
    gp, last = (SpaceTimeGPRegressor(problem=PROBLEM).fit(X[1:], y[1:]) for y in (Y, Y[:, -1]))
    gp, last = validated(gp), validated(last)
    yield "initial_design", lambda: initial_design(PROBLEM, len(X))
    yield "suggest 4, accuracy of curves", lambda: suggest(gp, 4)
    yield "suggest 4, minimum", lambda: suggest(last, 4, goal="minimum")
    yield "suggest 4, threshold", lambda: suggest(last, 4, goal="threshold", threshold=2)
    posterior = yield "calibrate", lambda: calibrate(gp, Y[0])
    yield "its predict_quantiles", lambda: posterior.predict_quantiles([0.05, 0.95])
    yield "its plot", lambda: drawn(posterior.plot())
    left = yield "history_match", lambda: history_match(gp, Y[0], noise=0.02, discrepancy=0)
    yield "its sample", lambda: left.sample(20)
    yield "propagate, probability", lambda: propagate(last).probability(above=2)
    yield "propagate, fan chart", lambda: drawn(propagate(gp).plot())
    yield "shapley_effects", lambda: shapley_effects(last)
    yield "shapley_effects, of draws", lambda: shapley_effects(last, posterior.draws)
    yield "sobol_indices, of a peak", lambda: sobol_indices(gp, of=np.max)


FAMILIES = {family.__name__: family for family in (anova, gp, choice, sensitivity, study)}


def time_family(name, size):
    """{call: (first seconds, later seconds, peak MB)}. Slow calls at the larger sizes run once."""
    warnings.simplefilter("ignore")
    calls, result, found = FAMILIES[name](SCALES[size]), None, {}
    while True:
        try:
            label, call = calls.send(result)
        except StopIteration:
            return found
        first = measure(call)
        later = measure(call) if size == "small" or first.seconds < 2 else first
        result, found[label] = first.result, (first.seconds, later.seconds, first.peak_mb)


def import_seconds(package):
    """Beyond `import sklearn`."""
    code = (
        "import time, sklearn; start = time.perf_counter(); "
        f"import {package}; print(time.perf_counter() - start)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))


def main(names):
    os.environ.update(MPLBACKEND="Agg")
    packages = ("sklearn_anova_rkhs", "sklearn_anova_rkhs.sensitivity")
    print_table("Imports", [{"package": name, "s": import_seconds(name)} for name in packages])
    for name in names:
        found = {}
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            for size in SCALES:
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    found[size] = fresh.submit(time_family, name, size).result()
        rows = [
            {
                "call": label,
                "small, cold, s": first,
                **{f"{size}, s": found[size][label][1] for size in SCALES},
                "peak MB at ten times": found["ten times"][label][2],
            }
            for label, (first, _, _) in found["small"].items()
        ]
        print_table(f"{name}: usually {FAMILIES[name].__doc__}", rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(FAMILIES))
