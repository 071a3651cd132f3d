"""AnovaRKHSRegressor: fit against kriging, prediction against a GP, and growth with size."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from benchmarks.functions import CASES, g_function, ishigami, robot_arm
from benchmarks.measure import measure, print_table
from benchmarks.metamodels.methods import OURS, kriging
from benchmarks.metamodels.scoring import index_error
from sklearn_anova_rkhs import AnovaRKHSRegressor

BY_NAME = {case.name: case for case in CASES}


def against_kriging() -> None:
    methods = {
        "ANOVA": OURS["ANOVA"],
        "pylibkriging, Matérn 3/2": lambda X, y, case: kriging(X, y, case, ("matern3_2",)),
    }
    rows = []
    for name, n_rows in (("g-function", 1000), ("Ishigami", 200)):
        case = BY_NAME[name]
        X_test, y_test = case.test_data()
        for method, fit in methods.items():
            results = []
            for seed in range(3):
                X, y = case.training_data(n_rows, seed)
                run = measure(lambda fit=fit, X=X, y=y, case=case: fit(X, y, case))
                mse = np.mean((run.result.predict(X_test) - y_test) ** 2)
                results.append([run.seconds, mse, index_error(run.result, case), run.peak_mb])
            means = zip(
                ("fit, s", "MSE", "index error", "peak MB"), np.mean(results, 0), strict=True
            )
            rows.append({"function": name, "rows": n_rows, "method": method, **dict(means)})
    print_table("Against kriging, means over three seeds", rows)


def prediction() -> None:
    rows = []
    for name in ("g-function", "robot arm", "noisy Friedman"):
        case = BY_NAME[name]
        X, y = case.training_data(1000, 0)
        points = np.random.default_rng(0).random((50_000, case.n_inputs))
        model = AnovaRKHSRegressor().fit(X, y)
        kernel = kernels.Matern(np.ones(case.n_inputs), nu=2.5)
        peer = GaussianProcessRegressor(kernel, alpha=1e-6, optimizer=None).fit(X, y)
        ours, theirs = (
            measure(lambda fitted=fitted, points=points: fitted.predict(points), 3).seconds
            for fitted in (model, peer)
        )
        function = model.as_function()
        calls = measure(lambda f=function, points=points: [f(point) for point in points], 3)
        rows.append(
            {
                "function": name,
                "predict, µs a row": 1e6 * ours / len(points),
                "scikit-learn GP, µs a row": 1e6 * theirs / len(points),
                "ratio": theirs / ours,
                "as_function, µs a call": 1e6 * calls.seconds / len(points),
            }
        )
    print_table("Prediction from 1,000 training points", rows)


def scale() -> None:
    rng = np.random.default_rng(0)
    rows = []
    for name, function, n_rows, n_inputs in [
        ("Ishigami", ishigami, 100, 3),
        ("largest input", lambda X: X.max(axis=1), 100, 3),
        ("g-function", lambda X: g_function(X[:, :10]), 2000, 100),
        ("robot arm", lambda X: robot_arm(X[:, :8]), 2000, 100),
        *[("g-function", g_function, n_rows, 10) for n_rows in (10_000, 100_000, 1_000_000)],
    ]:
        X, X_test = rng.random((n_rows, n_inputs)), rng.random((5000, n_inputs))
        y = function(X)
        run = measure(lambda X=X, y=y: AnovaRKHSRegressor().fit(X, y), 3 if n_rows < 1000 else 1)
        rows.append(
            {
                "function": name,
                "rows": f"{n_rows:,}",
                "inputs": n_inputs,
                "fit, s": run.seconds,
                "peak MB": run.peak_mb,
                "1 - R^2": 1 - run.result.score(X_test, function(X_test)),
            }
        )
    print_table("Size", rows)


if __name__ == "__main__":
    X, y = BY_NAME["Ishigami"].training_data(50, 0)
    AnovaRKHSRegressor(problem=BY_NAME["Ishigami"].problem).fit(X, y).as_function()(X[0])
    scale()
    against_kriging()
    prediction()
