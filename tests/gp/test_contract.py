"""scikit-learn's conventions, searches, folds and persistence."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_anova_rkhs import DesignKFold, SpaceTimeGPRegressor

from .curves import PAPER, TIMES, curves, design, noisy_runs, to_long


@parametrize_with_checks([SpaceTimeGPRegressor(), SpaceTimeGPRegressor(model="separable")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_transform_is_a_parameter_and_not_a_method():
    model = clone(SpaceTimeGPRegressor().set_params(transform="log"))
    assert model.get_params()["transform"] == "log"
    assert "transform='log'" in repr(model)
    assert "log" in estimator_html_repr(model)
    assert not hasattr(make_pipeline(StandardScaler(), model), "transform")


def test_grid_search_over_mu_and_n_obs_in_a_pipeline():
    grid = {"spacetimegpregressor__mu": [1e-3, 30], "spacetimegpregressor__n_obs": [6, None]}
    pipeline = make_pipeline(StandardScaler(), SpaceTimeGPRegressor())
    search = GridSearchCV(pipeline, grid, cv=DesignKFold(3), error_score="raise")
    search.fit(*noisy_runs(30, replicates=2))
    assert list(search.best_params_.values()) == [1e-3, None]
    assert search.best_score_ > 0.9


def test_n_obs_takes_nested_sets_of_design_points():
    X, Y = noisy_runs(30, replicates=2)
    fits = [SpaceTimeGPRegressor(n_obs=n).fit(X, Y) for n in (8, 16, 99)]
    few, more, everything = (~np.isnan(fit.leave_one_out()[0][:, 0]) for fit in fits)
    assert [few.sum(), more.sum(), everything.sum()] == [16, 32, 60]
    assert more[few].all()


def test_zero_mu_interpolates():
    X, Y = noisy_runs(20)
    assert_allclose(SpaceTimeGPRegressor(mu=0).fit(X, Y).predict(X), Y, atol=1e-4)


def test_design_folds_keep_replicates_together_in_any_row_order():
    table, _ = to_long(*noisy_runs(11, replicates=3))
    table["t"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table["t"], "D")
    shuffled = table.sample(frac=1, random_state=0)
    folds = list(DesignKFold(4, time_column="t").split(table))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(table)))
    for (train, test), (_, same) in zip(folds, DesignKFold(4, 3).split(shuffled), strict=True):
        assert set(table["a"].iloc[train]).isdisjoint(table["a"].iloc[test])
        assert len(test) in (2 * 36, 3 * 36)
        assert set(shuffled.index[same]) == set(test)
    with pytest.raises(ValueError, match="more than the 11 distinct"):
        next(DesignKFold(12, "t").split(table))
    with pytest.raises(ValueError, match="'day' is not among"):
        next(DesignKFold(2, "day").split(table))


@pytest.mark.filterwarnings("error")
def test_score_warns_only_of_folds_that_split_replicates():
    X, Y = noisy_runs(20, replicates=2)
    assert cross_val_score(SpaceTimeGPRegressor(), X, Y, cv=DesignKFold(2)).min() > 0.5
    assert SpaceTimeGPRegressor(n_obs=15).fit(X, Y).score(X, Y) > 0.9
    with pytest.warns(UserWarning, match="DesignKFold"):
        cross_val_score(SpaceTimeGPRegressor(), X, Y, cv=KFold(2, shuffle=True, random_state=0))


def test_score_is_r2_without_the_missing_cells():
    X, Y = noisy_runs()
    model = SpaceTimeGPRegressor().fit(X, pd.DataFrame(Y, columns=TIMES))
    new, weights = design(20, seed=1), np.arange(20.0)
    truth, predicted = curves(new), model.predict(new)
    expected = r2_score(truth, predicted, sample_weight=weights)
    assert_allclose(model.score(new, truth, weights), expected)
    assert_allclose(
        model.score(new, pd.DataFrame(truth, columns=TIMES).iloc[:, ::-1], weights), expected
    )
    with pytest.raises(ValueError, match="columns of y differ"):
        model.score(new, pd.DataFrame(truth, columns=TIMES + 5))
    each = r2_score(truth, predicted, multioutput="raw_values")
    each[0] = r2_score(truth[5:, 0], predicted[5:, 0])
    truth[:5, 0] = np.nan
    assert_allclose(model.score(new, truth), each.mean())


@pytest.mark.parametrize("options", [{}, PAPER, {"time_kernel": "matern32"}])
def test_fitted_models_survive_saving(options, tmp_path):
    X, Y = noisy_runs(12, replicates=3)
    table = pd.DataFrame(Y * (1 + 9 * TIMES), columns=pd.date_range("2020-03-01", periods=12))
    model = SpaceTimeGPRegressor(**options).fit(X, table)
    joblib.dump(model, tmp_path / "model")
    saved = skops.io.dumps(model)
    for copy in (
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model"),
        skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved)),
    ):
        assert_allclose(copy.predict(X, True), model.predict(X, True), rtol=1e-9)
        assert_array_equal(copy.times_, table.columns)


def test_same_result_for_any_n_jobs():
    X, Y = noisy_runs()
    Y = np.stack([Y, Y**2, -Y], axis=-1)
    first, second = (SpaceTimeGPRegressor(n_obs=20, n_jobs=n).fit(X, Y) for n in (1, 2))
    assert_array_equal(first.predict(X, True), second.predict(X, True))
    assert_array_equal(first.sample_y(X, 2), second.sample_y(X, 2))
