"""Each method as `fit(X, y, case) -> Fitted`. Peers get a small search over their settings."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from benchmarks.functions import Case
from sklearn_anova_rkhs import AnovaRKHSRegressor, MetamodelCV, SpaceTimeGPRegressor
from sklearn_anova_rkhs._utils.typing import Floats
from sklearn_anova_rkhs.sensitivity import sobol_indices

_MOST_CHAOS_TERMS = 1000


@dataclass(frozen=True)
class Fitted:
    predict: Callable[[Floats], Floats]
    indices: Callable[[], Floats] | None = None  # (2, inputs): first-order and total, if exact


def metamodel(kind: type, X: Floats, y: Floats, case: Case) -> Fitted:
    model = kind(problem=case.problem).fit(X, y)

    def indices() -> Floats:
        result = sobol_indices(model, second_order=False)
        return np.array([result["S1"], result["ST"]])

    return Fitted(model.predict, indices)


def sparse_chaos(X: Floats, y: Floats, case: Case) -> Fitted:
    """OpenTURNS LARS on two truncations, keeping the lower corrected leave-one-out error."""
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    ot.ResourceMap.SetAsString("LeastSquaresMetaModelSelection-DecompositionMethod", "Cholesky")
    d = case.n_inputs
    law = ot.JointDistribution([ot.Uniform(0, 1)] * d)
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    degree = max(p for p in range(1, 21) if math.comb(d + p, p) <= 2 * _MOST_CHAOS_TERMS)
    results = []
    for order, size in [
        (ot.LinearEnumerateFunction(d), math.comb(d + degree, degree)),
        (ot.HyperbolicAnisotropicEnumerateFunction(d, 0.5), _MOST_CHAOS_TERMS),
    ]:
        basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * d, order)
        algorithm = ot.FunctionalChaosAlgorithm(
            X, y[:, None], law, ot.FixedStrategy(basis, size), ot.LeastSquaresStrategy(selection)
        )
        algorithm.run()
        results.append(algorithm.getResult())
    best = min(results, key=lambda result: min(result.getErrorHistory()))

    def indices() -> Floats:
        sobol = ot.FunctionalChaosSobolIndices(best)
        return np.array([[sobol.getSobolIndex(a), sobol.getSobolTotalIndex(a)] for a in range(d)]).T

    return Fitted(lambda points: np.ravel(best.getMetaModel()(points)), indices)


def kriging(
    X: Floats, y: Floats, case: Case, kernels: tuple[str, ...] = ("matern3_2", "matern5_2", "gauss")
) -> Fitted:
    """pylibkriging with the likeliest kernel, and a nugget where the function is noisy."""
    import pylibkriging

    models = []
    for kernel in kernels:
        model = pylibkriging.Kriging(kernel, "nugget" if case.noise else "none")
        try:
            model.fit(y, np.asfortranarray(X), normalize=True)
        except RuntimeError:  # the Gaussian kernel's matrix can be singular
            continue
        models.append(model)
    best = max(models, key=lambda model: model.logLikelihood())
    return Fitted(lambda points: best.predict(np.asfortranarray(points), False)[0].ravel())


def gaussian_process(X: Floats, y: Floats, case: Case) -> Fitted:
    """scikit-learn's GP: Matérn 5/2 with one scale per input, plus white noise."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    def optimise(objective: Callable, start: Floats, bounds: Floats) -> tuple[Floats, float]:
        # Unscaled, the first step of L-BFGS overshoots and the fit can collapse to pure noise.
        def per_row(theta: Floats) -> tuple[float, Floats]:
            return tuple(part / len(X) for part in objective(theta))

        found = minimize(per_row, start, jac=True, bounds=bounds)
        return found.x, found.fun * len(X)

    smooth = kernels.ConstantKernel() * kernels.Matern(np.full(case.n_inputs, 0.5), nu=2.5)
    kernel = smooth + kernels.WhiteKernel(1e-2, (1e-10, 1))
    model = GaussianProcessRegressor(kernel, optimizer=optimise, normalize_y=True)
    with warnings.catch_warnings(action="ignore"):
        return Fitted(model.fit(X, y).predict)


def boosting(X: Floats, y: Floats, case: Case) -> Fitted:
    from sklearn.ensemble import GradientBoostingRegressor

    model = GradientBoostingRegressor(
        n_estimators=500, learning_rate=0.05, subsample=0.5, random_state=0
    )
    return Fitted(model.fit(X, y).predict)


def hdmr(X: Floats, y: Floats, case: Case) -> Fitted | None:
    """SALib's HDMR of order 2, which refuses fewer than 300 rows."""
    from SALib.analyze.hdmr import analyze

    if len(X) < 300:
        return None
    with warnings.catch_warnings(action="ignore"):
        result = analyze(dict(case.problem), X, y, K=1, R=len(X), seed=1)
    low, high = X.min(axis=0), X.max(axis=0)

    def predict(points: Floats) -> Floats:
        # It rescales by the range of the points it is given, so give it the training range.
        result.emulate(np.vstack([low, high, np.clip(points, low, high)]))
        return result["emulated"][2:] + y.mean()

    return Fitted(predict)


OURS = {
    "MetamodelCV": partial(metamodel, MetamodelCV),
    "ANOVA": partial(metamodel, AnovaRKHSRegressor),
    "GP": partial(metamodel, SpaceTimeGPRegressor),
}
METHODS = OURS | {
    "OpenTURNS": sparse_chaos,
    "pylibkriging": kriging,
    "scikit-learn GP": gaussian_process,
    "boosting": boosting,
    "HDMR": hdmr,
}
