import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from SALib.analyze import sobol
from SALib.sample import sobol as sobol_sample
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression

from benchmarks.functions import unit_problem
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .functions import ISHIGAMI, ISHIGAMI_S1, ISHIGAMI_ST, design, ishigami, shifting


def test_ishigami():
    result = sobol_indices(ishigami, ISHIGAMI)
    assert (result.method, result.law, result["names"]) == ("saltelli", "problem", ["a", "b", "c"])
    assert_allclose(result["S1"], ISHIGAMI_S1, atol=0.005)
    assert_allclose(result["ST"], ISHIGAMI_ST, atol=0.005)
    assert result["S2"][0, 2] == pytest.approx(ISHIGAMI_ST[2], abs=0.005)
    assert np.isnan(result["S2"][np.tril_indices(3)]).all()
    assert result.variance == pytest.approx(13.8446, rel=0.005)
    assert np.isnan([result.cv_r2, result.noise_share]).all()


@pytest.mark.parametrize("groups", [None, ["g", "h", "g", "k"]])
def test_sample_and_estimates_are_those_of_salib(groups):
    problem = {
        "num_vars": 4,
        "names": list("abcd"),
        "bounds": [[0, 1], [0.5, 0.3], [0.1, 2], [0, 2, 0.2]],
        "dists": ["unif", "norm", "logunif", "triang"],
        "groups": groups,
    }
    seen = []

    def model(X):
        seen.append(X)
        return (1 + X.sum(axis=1)) ** 2 + 8 * X.prod(axis=1)

    ours = sobol_indices(model, problem, n_samples=2048, random_state=3)
    rows = np.vstack(seen[1:])
    X = sobol_sample.sample(dict(problem), 2048, seed=np.random.default_rng(3))
    assert_allclose(np.sort(rows, axis=0), np.sort(X, axis=0), atol=1e-4)
    theirs = sobol.analyze(problem, model(X), seed=1)
    for key in ("S1", "ST", "S2"):
        assert_allclose(ours[key], theirs[key], atol=2e-4)
    for key in ("S1_conf", "ST_conf"):
        assert_allclose(ours[key], theirs[key], rtol=0.6)


def test_times_and_outputs_keep_their_axes_and_labels():
    times = np.array([0.2, 0.6, 1.3])

    def model(X):
        curves = {"up": shifting(X, times), "down": shifting(X[:, ::-1], times)}
        return pd.concat({k: pd.DataFrame(v, columns=times) for k, v in curves.items()}, axis=1)

    result = sobol_indices(model, unit_problem(2), n_samples=1024)
    assert result["S2"].shape == (2, 2, 3, 2)
    assert (result.output_names, list(result.times)) == (["up", "down"], list(times))
    assert_allclose(result["S1"][0].T, [np.cos(times) ** 2, np.sin(times) ** 2], atol=0.01)
    assert result.to_df().loc[("x1", 0.6, "down"), "ST"] == result["ST"][1, 1, 1]


def test_aggregate_weighs_by_variance_or_equally_and_skips_constant_times():
    def model(X):
        wobble = 192.53 * (X[:, 0] + (1 - X[:, 0])) * X[:, 1] / X[:, 1]
        return np.column_stack([3 * X[:, 0], X[:, 1], wobble])

    with pytest.warns(UserWarning, match="'y' at times 30") as caught:
        result = sobol_indices(model, unit_problem(2), times=[10, 20, 30], n_samples=1024)
    assert len(caught) == 1
    assert np.isnan(result["ST"][:, 2]).all()
    assert_allclose(result.aggregate()["ST"], [0.9, 0.1], atol=0.005)
    assert_allclose(result.aggregate(weights="equal")["ST"], [0.5, 0.5], atol=0.005)
    assert 0 < result.aggregate()["ST_conf"][0] < 0.1
    with pytest.raises(ValueError, match="'variance' or 'equal'"):
        result.aggregate("mean")


def test_fixed_input_has_no_index():
    problem = {"names": list("abc"), "bounds": [[0, 1], [2, 2], [0, 1]]}
    result = sobol_indices(lambda X: X[:, 0] * X[:, 1] + X[:, 2], problem)
    assert_allclose(result["ST"], [0.8, 0, 0.2], atol=1e-3)
    assert result["ST"][1] == 0


@given(st.integers(0, 1000), st.integers(1, 50), st.integers(16, 100))
def test_bounds_hold_however_poor_the_sample(seed, n_inputs, n_samples):
    weights = np.random.default_rng(seed).normal(size=n_inputs) ** 5
    problem = unit_problem(n_inputs)
    result = sobol_indices(lambda X: np.sin(X @ weights), problem, n_samples=n_samples)
    assert ((result["S1"] >= 0) & (result["S1"] <= result["ST"]) & (result["ST"] <= 1)).all()
    assert result["S1"].sum() <= 1


@given(st.floats(-9, 9), st.sampled_from([0, 1e9]))
def test_units_of_the_output_do_not_matter(exponent, offset):
    def moved(X):
        return (ishigami(X) + offset) * 10**exponent

    plain, found = (sobol_indices(f, ISHIGAMI, n_samples=64) for f in (ishigami, moved))
    assert_allclose(found.to_df(), plain.to_df(), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_foreign_regressor_gets_its_named_columns():
    X = pd.DataFrame(design(unit_problem(2), 100), columns=["x0", "x1"])
    model = LinearRegression().fit(X, 2 * X["x0"] + X["x1"])
    assert_allclose(sobol_indices(model, unit_problem(2))["S1"], [0.8, 0.2], atol=1e-3)
    with pytest.raises(ValueError, match="Only one of them has rate, x1"):
        sobol_indices(model, unit_problem(2) | {"names": ["x0", "rate"]})


def test_same_seed_same_result_and_problem_left_alone():
    problem = dict(ISHIGAMI)
    first, again, other = (
        sobol_indices(ishigami, problem, n_samples=64, random_state=seed)["ST"]
        for seed in (0, np.int64(0), 1)
    )
    assert_array_equal(first, again)
    assert (first != other).any()
    assert problem == ISHIGAMI


def test_memory_does_not_hold_the_whole_sample():
    times = np.linspace(0, 1, 500)
    tracemalloc.start()
    sobol_indices(lambda X: shifting(X, times), unit_problem(10), second_order=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8192 * 12 * 500 * 8 / 3


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (ishigami, {"problem": None}, ValueError, "Pass a SALib problem"),
        (ishigami, {"method": "exact"}, ValueError, "Use method='saltelli'"),
        (ishigami, {"method": "fast"}, ValueError, "method must be"),
        (ishigami, {"n_samples": 1e4}, ValueError, "n_samples must be an integer"),
        (ishigami, {"n_samples": 10**9}, ValueError, "limit of 16,777,216. Lower n_samples"),
        (ishigami, {"times": [1, 2]}, ValueError, "times has 2 values"),
        (lambda x: x[0] + x[1], {}, ValueError, "function of one point"),
        (ishigami, {"times": []}, ValueError, "`times` is empty"),
        (lambda X: np.full(len(X), "0,5"), {}, ValueError, "not numbers"),
        (lambda X: None, {}, ValueError, "a row for each row"),
        (lambda X: np.where(X[:, 0] > 3, np.nan, 1), {}, ValueError, r"in rows \d.*first at a=3"),
        (lambda X: np.zeros((len(X), 10**6)), {}, ValueError, "limit of 2,500,000.*second_order"),
        (RandomForestRegressor(), {}, NotFittedError, "not fitted"),
        ("model.pkl", {}, TypeError, "not a str"),
    ],
)
def test_bad_calls_name_their_cause(model, options, error, message):
    with pytest.raises(error, match=message):
        sobol_indices(model, **{"problem": ISHIGAMI} | options)
