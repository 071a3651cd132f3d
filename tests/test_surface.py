"""What every estimator offers alike: covariances, draws, weights, transforms and functions."""

import ctypes
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.model_selection import KFold, PredefinedSplit

import sklearn_anova_rkhs
from sklearn_anova_rkhs import AnovaRKHSRegressor, SpaceTimeGPRegressor

from .anova.functions import bumpy, design, noisy_sample
from .gp.curves import PAPER, TIMES, curves, noisy_runs, to_long

NEW = design(6, 3, seed=9)


def assert_draws_match(draws, covariance):
    deviation = np.sqrt(covariance.diagonal())
    assert_allclose(
        np.cov(draws) / np.outer(deviation, deviation),
        covariance / np.outer(deviation, deviation),
        atol=0.06,
    )


@pytest.mark.parametrize("include_noise", [False, True])
@pytest.mark.parametrize("transform", [None, "log"])
def test_covariance_between_rows(kind, transform, include_noise):
    X, y = noisy_sample(60, noise=0.2)
    model = kind(transform=transform).fit(X, np.exp(y))
    new = np.vstack([NEW, NEW[:1] + 0.02, NEW[:1]])
    mean, covariance = model.predict(new, return_cov=True, include_noise=include_noise)
    assert_allclose(
        covariance.diagonal(), model.predict(new, True, include_noise=include_noise)[1] ** 2
    )
    assert_array_equal(mean, model.predict(new))
    assert_draws_match(model.sample_y(new, 20_000, include_noise=include_noise), covariance)
    assert (covariance[0, -1] < 0.99 * covariance[0, 0]) == include_noise


@pytest.mark.parametrize("include_noise", [False, True])
@pytest.mark.parametrize("options", [{}, {"transform": "log"}, {"model": "separable"}], ids=str)
def test_covariance_over_times_and_outputs(options, include_noise):
    X, Y = noisy_runs(25, replicates=3, noise=0.2)
    block = np.exp(np.stack([Y, -Y], axis=2) / 2)
    model = SpaceTimeGPRegressor(**options).fit(X, block)
    covariance = model.predict(NEW[:2], return_cov=True, include_noise=include_noise)[1]
    deviation = model.predict(NEW[:2], True, include_noise=include_noise)[1].reshape(2, -1)
    assert_allclose(np.diagonal(covariance, axis1=1, axis2=2), deviation**2)
    draws = model.sample_y(NEW[:2], 20_000, include_noise=include_noise).reshape(2, 24, -1)
    assert_draws_match(draws[1], covariance[1])
    correlation = covariance[1] / np.outer(deviation[1], deviation[1])
    assert correlation[::2, 1::2].diagonal().mean() < -0.3  # the same noise, mirrored


def test_covariance_between_the_rows_of_a_long_table():
    table, y = to_long(*noisy_runs(20, replicates=2))
    model = SpaceTimeGPRegressor(time_column="t").fit(table, y)
    rows = table.iloc[[0, 1, 5, 12, 30, 31]]
    covariance = model.predict(rows, return_cov=True, include_noise=True)[1]
    assert_allclose(covariance.diagonal(), model.predict(rows, True, include_noise=True)[1] ** 2)
    assert_draws_match(model.sample_y(rows, 20_000, include_noise=True), covariance)


def test_outputs_with_the_same_noise_are_drawn_together():
    X, y = noisy_sample(100, noise=0.3)
    model = AnovaRKHSRegressor().fit(X, np.column_stack([y, y + X[:, 2]]))
    assert model.predict(NEW, return_cov=True)[1].shape == (6, 6, 2)
    assert np.corrcoef(model.sample_y(NEW[:1], 2000, include_noise=True)[0])[0, 1] > 0.8


def test_quantiles_are_normal_where_the_runs_are(kind):
    model = kind().fit(*noisy_sample(300, noise=0.2))
    mean, deviation = model.predict(NEW, True, include_noise=True)
    assert_allclose(model.predict_quantiles(NEW, 0.9), norm.ppf(0.9, mean, deviation))
    assert model.noise_variance_ == pytest.approx(0.04, rel=0.25)


def test_a_weight_is_a_repeated_row_and_a_small_one_hardly_counts(kind):
    X, y = noisy_sample(50)
    counts = np.random.default_rng(0).integers(0, 4, 50)
    repeated = kind().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(
        kind().fit(X, y, counts).predict(NEW, True), repeated.predict(NEW, True), atol=1e-7
    )
    spoilt, weights = y + 2 * (np.arange(50) < 10), np.where(np.arange(50) < 10, 1e-4, 1)
    assert_allclose(kind().fit(X, spoilt, weights).predict(NEW), bumpy(NEW), atol=0.15)


@pytest.mark.parametrize("transform", [None, "log1p", "logit"])
def test_the_function_is_the_prediction(kind, transform):
    X, y = noisy_sample(60)
    table = pd.DataFrame(
        {"a": 10 ** (4 * X[:, 0]), "b": X[:, 1], "site": np.resize(list("xyz"), 60)}
    )
    shares = np.clip(y / 2 + 0.2 * (table["site"] == "y"), 0, 1)
    model = kind(transform=transform, output_range=(0, 1)).fit(table, shares)
    function = pickle.loads(pickle.dumps(model.as_function()))
    assert_allclose(
        [function(point)[0] for point in table.to_numpy()], model.predict(table), atol=1e-9
    )
    with pytest.raises(ValueError, match="one value for each input"):
        function([1.0, 0.5])
    out, pointer = np.empty(1), ctypes.POINTER(ctypes.c_double)
    point = np.array([*table.iloc[1, :2], model.categories_["site"].index("y")])
    function.ctypes(*(array.ctypes.data_as(pointer) for array in (function.data, point, out)))
    assert_allclose(out, model.predict(table[1:2]), atol=1e-9)


@pytest.mark.parametrize("options", [{}, PAPER])
def test_the_function_gives_curves_as_they_were_fitted(options):
    X, Y = noisy_runs(20, replicates=2)
    Y[:, 0] = 3
    table = pd.concat({"I": pd.DataFrame(Y * (1 + 9 * TIMES)), "R": pd.DataFrame(Y**2)}, axis=1)
    for y in (table.iloc[:, ::-1].iloc[:, :-2], np.stack([Y, -Y], axis=2)):
        model = SpaceTimeGPRegressor(**options).fit(X, y)
        assert_allclose(model.as_function()(NEW[0]), model.predict(NEW)[0], atol=1e-7)
        assert_allclose(
            model.as_function([2.5, 4])(NEW[0]), model.predict(NEW, times=[2.5, 4])[0], atol=1e-7
        )


def test_a_fit_that_raises_leaves_the_estimator_as_it_was(kind):
    X, y = noisy_sample(30)
    table = pd.DataFrame(X, columns=list("abc"))
    model = kind().fit(table, y)
    before = model.predict(table)
    for fresh in (model, clone(model)):
        with pytest.raises(ValueError, match="NaN"):
            fresh.fit(table[["c", "a"]], np.nan * y)
    assert_array_equal(model.predict(table), before)
    assert not [name for name in vars(fresh) if name.endswith("_")]


def test_fitted_attributes_can_be_read():
    X = pd.DataFrame(design(40, 3), columns=list("abc"))
    model = SpaceTimeGPRegressor().fit(X, curves(X))
    assert model.model_ == "components"
    assert model.length_scales_["c"] > 10 * model.length_scales_["a"]
    assert list(model.validation_.columns) == ["r2", "rmse", "coverage", "interval_score"]
    assert model.validation_.loc["y", "r2"] == model.cv_r2_ > 0.999
    assert model.noise_variance_.shape == TIMES.shape
    assert SpaceTimeGPRegressor(model="separable").fit(X, curves(X)).model_ == "separable"
    with pytest.raises(ValueError, match="time_kernel applies to the separable"):
        SpaceTimeGPRegressor(model="components", time_kernel="gaussian").fit(X, curves(X))


def test_a_splitter_gives_the_errors_of_refitting_by_hand(kind):
    X, y = noisy_sample(60, noise=0.2)
    model = kind(cv=PredefinedSplit(np.where(np.arange(60) % 3, -1, 0))).fit(X, y)
    by_hand = kind().fit(np.delete(X, np.s_[::3], axis=0), np.delete(y, np.s_[::3]))
    assert model.validation_["rmse"].item() == pytest.approx(
        np.std(by_hand.predict(X[::3]) - y[::3]), rel=0.1
    )
    assert kind(cv=KFold(3)).fit(X, y).cv_r2_ > 0.8
    with pytest.raises(ValueError, match="cv must be"):
        kind(cv=1).fit(X, y)


def test_fit_and_predict_do_not_pay_for_the_folds(kind):
    model = kind().fit(*noisy_sample(30))
    model.score(NEW, bumpy(NEW))
    assert "refits" not in vars(model.posterior_.outputs[0])
    model.predict(NEW, return_std=True)
    assert len(model.posterior_.outputs[0].refits) == 5
    X = design(2500, 2)
    assert len(AnovaRKHSRegressor().fit(X, X[:, 0]).posterior_.outputs[0].refits) == 1


def test_a_pickle_from_another_version_warns():
    saved = pickle.dumps(sklearn_anova_rkhs.MetamodelCV())
    older = saved.replace(sklearn_anova_rkhs.__version__.encode(), b"0.0.1")
    with pytest.warns(InconsistentVersionWarning, match="0.0.1"):
        pickle.loads(older)
    with warnings.catch_warnings(action="error"):
        pickle.loads(saved)
