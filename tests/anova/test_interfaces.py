import ctypes
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_anova_rkhs import AnovaRKHSRegressor

from .functions import design, noisy_sample


@parametrize_with_checks([AnovaRKHSRegressor(), AnovaRKHSRegressor(relax=False)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def two_outputs():
    X, y = noisy_sample(120, 4)
    Y = pd.DataFrame({"bumpy": y, "product": np.prod(X + 0.2, axis=1)})
    return AnovaRKHSRegressor().fit(X, Y), 1.4 * design(150, 4, seed=1) - 0.2


def test_search_over_mu_and_n_obs_in_a_pipeline():
    grid = {"anovarkhsregressor__mu": [1e-3, 1.0], "anovarkhsregressor__n_obs": [8, None]}
    search = GridSearchCV(make_pipeline(StandardScaler(), AnovaRKHSRegressor()), grid, cv=2)
    best = search.fit(*noisy_sample()).best_params_
    assert list(best.values()) == [1e-3, None]


def test_every_way_to_evaluate_agrees(two_outputs):
    model, X = two_outputs
    assert max(map(len, model.groups_[1])) == 4
    expected = model.components(X).T.groupby(level="output").sum().T
    assert_allclose(model.predict(X), expected, atol=1e-12)
    function = model.as_function()
    assert_allclose([function(point) for point in X], expected, atol=1e-12)
    assert_allclose(function([0, 1, 0, 1]), model.predict([[0, 1, 0, 1]])[0])

    out, pointer = np.empty(2), ctypes.POINTER(ctypes.c_double)
    function.ctypes(*(array.ctypes.data_as(pointer) for array in (function.data, X[3], out)))
    assert_allclose(out, expected.iloc[3], atol=1e-12)
    assert function.address == ctypes.cast(function.ctypes, ctypes.c_void_p).value


def test_the_function_is_safe_on_bad_points(two_outputs):
    function = two_outputs[0].as_function()
    assert np.isnan(function([np.nan, 0, 0, 0])).all()
    assert np.isfinite(function([np.inf, -np.inf, 0, 0])).all()
    for point in ([0.5] * 3, np.zeros((4, 4))):
        with pytest.raises(ValueError, match="one value for each input"):
            function(point)


def test_survives_pickle_joblib_and_skops(two_outputs, tmp_path):
    model, X = two_outputs
    joblib.dump(model, tmp_path / "model")
    stored = skops.io.dumps(model)
    for copy in (
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model", mmap_mode="r"),
        skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored)),
    ):
        assert_array_equal(copy.predict(X, return_std=True), model.predict(X, return_std=True))
    assert_array_equal(
        pickle.loads(pickle.dumps(model.as_function()))(X[0]), model.as_function()(X[0])
    )


def test_same_result_for_any_n_jobs():
    X, y = noisy_sample()
    Y = np.column_stack([y, y**2])
    serial, parallel = (AnovaRKHSRegressor(n_obs=60, n_jobs=n).fit(X, Y) for n in (None, 2))
    assert_array_equal(serial.predict(X), parallel.predict(X))


def test_n_obs_past_the_data_takes_all_of_it():
    X, y = noisy_sample()
    few, more, every = (AnovaRKHSRegressor(n_obs=n).fit(X, y) for n in (20, 1000, None))
    assert few.inputs_.n_points == 20
    assert_array_equal(more.predict(X), every.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"mu": -1},
        {"mu": "best"},
        {"mu": [0.1, 0.2]},
        {"mu": np.nan},
        {"n_obs": 0},
        {"n_obs": 0.5},
        {"max_order": 0},
        {"kernel": "rbf"},
        {"length_scale": 0},
        {"length_scale": [1, 1]},
        {"penalty": "l1"},
        {"gamma": -0.1},
        {"relax": "no"},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        AnovaRKHSRegressor(**options).fit(*noisy_sample(20))
