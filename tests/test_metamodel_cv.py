import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.functions import (
    g_function,
    g_indices,
    ishigami,
    ishigami_indices,
    true_indices,
    unit_problem,
)
from benchmarks.honesty import inside
from benchmarks.real_simulators.splits import split
from benchmarks.space_time.peers import unexplained
from sklearn_anova_rkhs import AnovaRKHSRegressor, MetamodelCV, SpaceTimeGPRegressor
from sklearn_anova_rkhs.plotting import CurveDisplay, EffectsDisplay, LeaveOneOutDisplay
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .anova.functions import bumpy, design, noisy_sample
from .gp.curves import TIMES, curves, noisy_runs, to_long

NEW = design(500, 4, 99)


@parametrize_with_checks(
    [MetamodelCV([LinearRegression(), SpaceTimeGPRegressor(kernel="matern52")], cv=2)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def skewed(X):
    return np.exp(3 * X[:, 0] + 2 * X[:, 1] * X[:, 2] + np.sin(4 * X[:, 3]))


def ridge(X):
    return np.tanh(4 * (X @ [1, -0.8, 0.6, 0.4] - 0.6))


@pytest.mark.parametrize(
    ("function", "winner"), [(skewed, "transformed|logarithm"), (ridge, "oblique|transformed")]
)
def test_it_beats_both_estimators_where_a_scale_or_a_direction_helps(function, winner):
    X = design(70, 4)
    model, *plain = (
        kind().fit(X, function(X))
        for kind in (MetamodelCV, AnovaRKHSRegressor, SpaceTimeGPRegressor)
    )
    assert (
        1 - model.score(NEW, function(NEW))
        < min(1 - own.score(NEW, function(NEW)) for own in plain) / 10
    )
    board = model.leaderboard_.loc["y"]
    assert board["weight"].sum() == pytest.approx(1)
    assert board["weight"].filter(regex=winner).sum() > 0.9

    result = sobol_indices(model, unit_problem(4), n_samples=4096)
    assert (result.method, result.scale) == ("saltelli", "original")
    assert (
        np.abs([result["S1"], result["ST"]] - true_indices(function, 4, 2**22))
        <= [result["S1_conf"], result["ST_conf"]]
    ).all()
    mean, deviation = model.predict(NEW, return_std=True)
    assert np.mean(np.abs(mean - function(NEW)) < 1.96 * deviation) > 0.8  # on one design
    assert_allclose([model.as_function()(x)[0] for x in NEW[:5]], mean[:5], rtol=1e-7, atol=1e-7)
    copy = pickle.loads(pickle.dumps(model))
    assert_allclose(copy.validation_, model.validation_)
    effect = EffectsDisplay.from_estimator(model, [0], problem=unit_problem(4)).effects[0]
    assert np.var(effect.values) / result.variance == pytest.approx(result["S1"][0], abs=0.06)


def test_a_clear_winner_is_taken_alone_with_its_exact_indices():
    X = design(120, 3)
    model = MetamodelCV(problem=unit_problem(3)).fit(X, ishigami(X))
    assert model.leaderboard_["weight"].max() == 1
    assert_array_equal(
        model.predict(NEW[:, :3]),
        AnovaRKHSRegressor(problem=unit_problem(3)).fit(X, ishigami(X)).predict(NEW[:, :3]),
    )
    result = sobol_indices(model)
    assert result.method == "exact"
    assert_allclose([result["S1"], result["ST"]], ishigami_indices(), atol=1e-4)


def test_a_blend_of_product_forms_is_integrated_exactly():
    model = MetamodelCV({"a": AnovaRKHSRegressor(), "g": SpaceTimeGPRegressor()}).fit(
        *noisy_sample(60, noise=0.2)
    )
    assert model.leaderboard_["weight"].min() > 0.1
    exact, sampled = (
        sobol_indices(model, unit_problem(3), method=method) for method in ("exact", "saltelli")
    )
    assert_allclose(exact["ST"], sampled["ST"], atol=0.003)


def test_any_regressor_can_be_a_candidate():
    def steps(X):
        return (X[:, 0] > 0.5) + 2.0 * (X[:, 1] > 0.3)

    X = design(150, 4)
    model = MetamodelCV([LinearRegression(), ExtraTreesRegressor(20, random_state=0)]).fit(
        X, steps(X)
    )
    assert model.leaderboard_.index[0] == ("y", "ExtraTreesRegressor")
    assert model.cv_r2_ == pytest.approx(model.score(NEW, steps(NEW)), abs=0.04)
    assert model.as_function()(NEW[0]) == pytest.approx(model.predict(NEW[:1]))
    low, high = model.predict_quantiles(NEW, [0.025, 0.975]).T
    assert np.mean((low <= steps(NEW)) & (steps(NEW) <= high)) > 0.88
    with pytest.raises(ValueError, match="candidates must be"):
        MetamodelCV(["forest"]).fit(X, steps(X))


def test_curves_in_each_layout_and_numbers_beside_them():
    X, Y = noisy_runs(25, replicates=2)
    new = NEW[:, :3]
    wide = MetamodelCV(n_jobs=1).fit(X, pd.DataFrame(Y, columns=TIMES))
    assert unexplained(curves(new), wide.predict(new)) < 0.01
    long = MetamodelCV(time_column="t", n_jobs=2).fit(*to_long(X, Y))
    assert_allclose(
        long.predict(pd.DataFrame(new, columns=list("abc")), times=TIMES), wide.predict(new)
    )
    assert_allclose(wide.as_function()(new[0]), wide.predict(new[:1])[0], atol=1e-7)
    assert wide.predict(new[:2], return_cov=True)[1].shape == (2, 12, 12)
    assert len(CurveDisplay.from_estimator(wide, X[:4], Y[:4]).lines_) == 2
    assert LeaveOneOutDisplay.from_estimator(wide, kind="residuals").ax_.get_xlabel() == "Observed"

    numbers = MetamodelCV().fit(X, pd.DataFrame({"bumpy": bumpy(X), "flat": 2.0}))
    assert (numbers.times_, list(numbers.validation_.index)) == (None, ["bumpy", "flat"])
    assert_array_equal(numbers.predict(new)[:, 1], 2)


@pytest.mark.parametrize("n_runs", [1, 2, 4, 9])
def test_very_few_runs(n_runs):
    X, y = noisy_sample(n_runs)
    assert np.isfinite(MetamodelCV().fit(X, y).predict(NEW[:, :3], return_std=True)).all()


def test_pure_noise_is_not_flattered_by_the_choice():
    rng = np.random.default_rng(0)
    assert MetamodelCV().fit(rng.random((40, 10)), rng.normal(size=40)).cv_r2_ < 0.2


def test_intervals_hold_at_new_points_of_a_factorial(shared_data):
    """Between the levels the members disagree widely, which must not set the scale on them."""
    data = split(shared_data, "wheat", 1)
    band = MetamodelCV().fit(data.X, data.Y).predict_quantiles(data.X_test, [0.025, 0.975])
    assert np.mean((band[..., 0] <= data.Y_test) & (data.Y_test <= band[..., 1])) > 0.92


def test_sampled_indices_of_a_kinked_blend_are_nearly_exact():
    X = design(300, 10)
    model = MetamodelCV({"log": AnovaRKHSRegressor(transform="log")}, problem=unit_problem(10))
    result = sobol_indices(model.fit(X, g_function(X)), second_order=False)
    assert result.method == "saltelli"
    assert_allclose([result["S1"], result["ST"]], g_indices(), atol=1e-3)


def test_a_product_is_fitted_as_a_sum_of_logarithms():
    def rate(X):
        return (0.5 + X[:, 0]) * np.exp(-(3 + 4 * X[:, 1]) / (0.6 + X[:, 2]))

    new = design(500, 3, 99)
    models = (MetamodelCV().fit(X, rate(X)) for X in (design(40, 3, seed) for seed in range(6)))
    assert np.median([unexplained(rate(new), model.predict(new)) for model in models]) < 1e-9


def test_an_output_of_two_values_is_not_transformed():
    X = design(120, 4)
    errors = MetamodelCV().fit(X, inside(X)).leaderboard_.loc["y", "rmse"]
    assert errors["GP"] == errors["GP, transformed"] == errors["GP, logarithm"]
    assert errors["ANOVA"] == errors["ANOVA, transformed"] == errors["ANOVA, logarithm"]
