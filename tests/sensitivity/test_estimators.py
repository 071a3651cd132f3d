"""Indices of this package's estimators, alone and inside pipelines and searches."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    PowerTransformer,
    StandardScaler,
)

from benchmarks.functions import unit_problem
from sklearn_anova_rkhs import AnovaRKHSRegressor, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .functions import (
    ISHIGAMI,
    ISHIGAMI_S1,
    ISHIGAMI_ST,
    design,
    ishigami,
    product_indices,
    shifting,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

POSITIVE = {"names": list("abc"), "bounds": [[1, 2], [1, 4], [10, 30]]}
POSITIVE_S1, POSITIVE_ST = product_indices([1.5, 2.5, 20], [1 / 12, 9 / 12, 400 / 12])


@pytest.fixture(params=[AnovaRKHSRegressor, SpaceTimeGPRegressor])
def estimator(request):
    return request.param


def positive_runs(n_runs=80):
    X = pd.DataFrame(design(POSITIVE, n_runs), columns=POSITIVE["names"])
    return X, X.prod(axis=1)


def test_ishigami(estimator):
    X = design(ISHIGAMI, 250)
    result = sobol_indices(estimator(problem=ISHIGAMI).fit(X, ishigami(X)))
    assert (result.method, result.law, result.scale) == ("exact", "problem", "original")
    assert_allclose(result["S1"], ISHIGAMI_S1, atol=0.01)
    assert_allclose(result["ST"], ISHIGAMI_ST, atol=0.01)
    assert result.pairs["S2"][("a", "c")] == pytest.approx(ISHIGAMI_ST[2], abs=0.01)
    assert result.cv_r2 > 0.98


def test_own_indices_of_the_groups_kept_sum_to_one():
    X, y = positive_runs()
    result = sobol_indices(AnovaRKHSRegressor().fit(X, y), POSITIVE)
    assert result.groups["index"].sum() == pytest.approx(1)
    assert result.groups["index"][("b", "c")] == pytest.approx(result["S2"][1, 2])


@pytest.mark.parametrize(
    ("dist", "bounds", "law"),
    [
        ("norm", [2, 0.5], stats.norm(2, 0.5)),
        ("lognorm", [0, 0.3], stats.lognorm(0.3)),
        ("logunif", [0.5, 4], stats.loguniform(0.5, 4)),
        ("triang", [1, 3, 0.2], stats.triang(0.2, 1, 2)),
    ],
)
def test_each_law_by_both_methods(estimator, dist, bounds, law):
    problem = {"names": ["a", "b"], "bounds": [bounds, [1, 3]], "dists": [dist, "unif"]}
    X = design(problem, 120)
    model = estimator().fit(X, X.prod(axis=1))
    expected = product_indices([law.mean(), 2], [law.var(), 1 / 3])
    for method in ("exact", "saltelli"):
        result = sobol_indices(model, problem, method=method, n_samples=2048)
        assert_allclose([result["S1"], result["ST"]], expected, atol=0.008)


@pytest.mark.parametrize("method", ["exact", "saltelli"])
def test_salib_groups_of_the_fitted_problem(estimator, method):
    model = estimator(problem=POSITIVE | {"groups": ["z", "b", "z"]}).fit(*positive_runs())
    result = sobol_indices(model, method=method, n_samples=2048)
    assert result["names"] == ["z", "b"]
    assert_allclose(result["S1"], [1 - POSITIVE_ST[1], POSITIVE_S1[1]], atol=0.005)
    assert_allclose(result["ST"], [1 - POSITIVE_S1[1], POSITIVE_ST[1]], atol=0.005)


def test_integer_and_constant_inputs_under_the_datas_own_law(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"count": rng.choice([1, 2, 6], 90), "fixed": 0.3, "rate": rng.random(90) + 1})
    result = sobol_indices(estimator().fit(X, X.prod(axis=1)))
    assert (result.law, result["names"]) == ("training data", list(X))
    expected = product_indices(X.mean(), X.var(ddof=0))
    assert_allclose([result["S1"], result["ST"]], expected, atol=1e-3)
    assert result["ST"][1] == result["ST_conf"][1] == 0


@pytest.mark.parametrize(
    ("front", "method"),
    [
        (StandardScaler(), "exact"),
        (make_pipeline(FunctionTransformer(np.log), MinMaxScaler()), "exact"),
        (PowerTransformer().set_output(transform="pandas"), "exact"),
        (make_column_transformer((StandardScaler(), ["c", "a"]), remainder="passthrough"), "exact"),
        (make_pipeline(StandardScaler(), PCA()), "saltelli"),
    ],
)
def test_pipelines_give_indices_of_the_raw_inputs(estimator, front, method):
    model = make_pipeline(front, estimator()).fit(*positive_runs())
    result = sobol_indices(model, POSITIVE, n_samples=1024)
    assert (result.method, result["names"]) == (method, ["a", "b", "c"])
    assert_allclose([result["S1"], result["ST"]], [POSITIVE_S1, POSITIVE_ST], atol=0.01)


def test_input_that_a_pipeline_drops_keeps_its_row(estimator):
    X, _ = positive_runs()
    front = make_column_transformer(("passthrough", ["c", "a"]))
    result = sobol_indices(make_pipeline(front, estimator()).fit(X, X["a"] * X["c"]), POSITIVE)
    expected = product_indices([1.5, 1, 20], [1 / 12, 0, 400 / 12])
    assert_allclose([result["S1"], result["ST"]], expected, atol=1e-3)


def test_search_over_a_scaled_pipeline_needs_no_problem(estimator):
    X, y = positive_runs()
    pipeline = make_pipeline(StandardScaler(), estimator())
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__n_obs": [10, None]}, cv=2).fit(X, y)
    result = sobol_indices(search)
    assert (result.method, result["names"]) == ("exact", ["a", "b", "c"])
    assert_allclose(result["ST"], product_indices(X.mean(), X.var(ddof=0))[1], atol=1e-3)
    with pytest.raises(ValueError, match="Pass a SALib problem"):
        sobol_indices(make_pipeline(FunctionTransformer(np.log), estimator()).fit(X, y))


@pytest.mark.parametrize("method", ["exact", "saltelli"])
def test_gp_at_new_times_in_the_long_layout_and_on_the_log_scale(method):
    X, times, asked = design(unit_problem(2), 30), np.linspace(0, 1.5, 12), np.array([0.3, 1.1])
    Y = shifting(X, times)
    long = pd.DataFrame(X.repeat(12, axis=0), columns=["x0", "x1"]).assign(t=np.tile(times, 30))
    for model in (
        SpaceTimeGPRegressor(times=times).fit(X, Y),
        SpaceTimeGPRegressor(time_column="t").fit(long, Y.ravel()),
        SpaceTimeGPRegressor(times=times, transform="log").fit(X, np.exp(4 * Y)),
    ):
        result = sobol_indices(model, unit_problem(2), times=asked, method=method, n_samples=1024)
        assert result.scale == (model.get_params()["transform"] or "original")
        assert_allclose(result.times, asked)
        assert_allclose(result["S1"][0], np.cos(asked) ** 2, atol=0.01)


@pytest.mark.parametrize("method", ["exact", "saltelli"])
def test_outputs_of_the_anova_model_can_be_times(method):
    X, times = design(unit_problem(2), 40), np.array([0.25, 0.5, 1.25])
    Y, options = shifting(X, times), {"method": method, "random_state": np.random.RandomState(0)}
    labelled = AnovaRKHSRegressor().fit(X, pd.DataFrame(Y, columns=times))
    for result in (
        sobol_indices(AnovaRKHSRegressor().fit(X, Y), unit_problem(2), times=times, **options),
        sobol_indices(labelled, unit_problem(2), **options),
    ):
        assert_allclose(result.times, times)
        assert_allclose(result["S1"][0], np.cos(times) ** 2, atol=0.002)


def test_problem_of_an_estimator_behind_a_scaler_gives_law_and_groups(estimator):
    inner = estimator(problem=unit_problem(3, groups=["z", "b", "z"]))
    result = sobol_indices(make_pipeline(MinMaxScaler(), inner).fit(*positive_runs()))
    assert (result.law, result["names"]) == ("problem", ["z", "b"])
    assert result["ST"][1] == pytest.approx(POSITIVE_ST[1], abs=0.01)


def test_noise_share_is_that_of_the_replicates(estimator):
    X = design(unit_problem(2), 60).repeat(8, axis=0)
    y = X.sum(axis=1) + np.random.default_rng(0).normal(0, (1 / 18) ** 0.5, len(X))
    result = sobol_indices(estimator().fit(X, y))
    assert result.noise_share == pytest.approx(0.25, abs=0.04)
    assert (np.abs(result["S1"] - 0.5) < 1.5 * result["S1_conf"]).all()
    assert (result["S1_conf"] < 0.1).all()


def test_intervals_cover_the_truth_on_a_noisy_function(estimator):
    slopes, problem = np.array([2, 1.2, 0.7, 0.03]), unit_problem(4)
    truth, covered = product_indices(np.ones(4), slopes**2 / 12), []
    for seed in range(30):
        X = design(problem, 100, seed)
        y = (1 + slopes * (X - 0.5)).prod(axis=1) + np.random.default_rng(seed).normal(0, 0.2, 100)
        result = sobol_indices(estimator(problem=problem).fit(X, y))
        errors = np.abs(np.subtract([result["S1"], result["ST"]], truth))
        covered.append(errors <= [result["S1_conf"], result["ST_conf"]])
    assert 0.88 <= np.mean(covered, axis=0)[:, :3].mean() <= 0.99
    assert np.mean(covered, axis=0)[:, 3].min() >= 0.88  # too weak for the fit to keep


def test_constant_response_is_nan_with_one_warning(estimator):
    X, y = positive_runs()
    Y = pd.DataFrame({1: y, 2: 192.53 * y / y})
    model = estimator().fit(X, Y)
    with pytest.warns(UserWarning, match="Constant responses .*times 2") as caught:
        result = sobol_indices(model, POSITIVE)
    assert len(caught) == 1
    assert np.isnan(result["S1"][:, 1]).all()
    for found in (result["ST"][:, 0], result.aggregate("equal")["ST"]):
        assert_allclose(found, POSITIVE_ST, atol=0.005)


def test_fifty_inputs_most_of_them_inert(estimator):
    X = design(unit_problem(50), 150)
    result = sobol_indices(estimator().fit(X, (1 + 3 * X[:, 7]) * (1 + X[:, 30])), unit_problem(50))
    assert ((result["S1"] >= 0) & (result["S1"] <= result["ST"]) & (result["ST"] <= 1)).all()
    assert result["S1"].sum() <= 1
    assert_allclose(
        result["ST"][[7, 30]], product_indices([2.5, 1.5], [0.75, 1 / 12])[1], atol=0.01
    )
    assert np.delete(result["ST"], [7, 30]).max() < 0.002


def test_pure_noise_shows_its_score_and_warns(estimator):
    model = estimator().fit(design(unit_problem(3), 80), np.random.default_rng(0).normal(size=80))
    with pytest.warns(UserWarning, match=r"cross-validated R\^2 is low"):
        result = sobol_indices(model)
    assert result.cv_r2 < 0.2
    assert 0 <= result["S1"].sum() <= 1


def test_dependent_inputs_warn(estimator):
    X, y = positive_runs()
    model = estimator().fit(X.assign(a=X["a"] + X["b"]), y)
    with pytest.warns(UserWarning, match="assume independent inputs.*'a' and 'b'"):
        sobol_indices(model)


def test_law_outside_the_data_and_wrong_names(estimator):
    X, y = positive_runs()
    for model in (estimator().fit(X, y), make_pipeline(StandardScaler(), estimator()).fit(X, y)):
        with pytest.warns(UserWarning, match="law of 'b' reaches well outside"):
            sobol_indices(model, POSITIVE | {"bounds": [[1, 2], [1, 6], [10, 30]]})
        with pytest.raises(ValueError, match="Only one of them has c, d"):
            sobol_indices(model, POSITIVE | {"names": list("abd")})


@pytest.mark.parametrize("kind", [AnovaRKHSRegressor, SpaceTimeGPRegressor])
@settings(max_examples=4)
@given(seed=st.integers(0, 1000))
def test_order_of_rows_and_columns_and_units_do_not_matter(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((60, 3))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2]
    rows, columns = rng.permutation(60), rng.permutation(3)
    moved = kind().fit(X[rows][:, columns] * [1e-9, -1, 1e9], 1e3 * y[rows] + 1e9)
    plain = sobol_indices(kind().fit(X, y))
    assert_allclose(sobol_indices(moved)["ST"], plain["ST"][columns], atol=2e-3)


def test_result_survives_pickle_and_joblib(estimator, tmp_path):
    X = design(unit_problem(2), 30)
    model = estimator().fit(X, shifting(X, [0.3, 0.6, 0.9]))
    result = sobol_indices(model)
    joblib.dump(result, tmp_path / "result")
    repeated = sobol_indices(model)
    for copy in (pickle.loads(pickle.dumps(result)), joblib.load(tmp_path / "result"), repeated):
        assert copy.to_df().equals(result.to_df())
        assert copy.aggregate().pairs.equals(result.aggregate().pairs)
