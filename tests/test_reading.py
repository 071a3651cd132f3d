"""Tables, categories, laws and times as users have them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from benchmarks.categories import (
    LAW,
    SHIFTS,
    mixed_function,
    mixed_indices,
    mixed_runs,
    one_hot_error,
)
from sklearn_anova_rkhs import DesignKFold, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import prcc, sobol_indices

from .anova.functions import design, noisy_sample
from .gp.curves import TIMES, curves, noisy_runs, to_long

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
NEW = design(200, 3, seed=9)
LIBRARIES = [pl.from_pandas, lambda table: pa.Table.from_pandas(table, preserve_index=False)]


def test_a_category_is_one_input_with_exact_indices(kind):
    X, new = mixed_runs(200, 0), mixed_runs(500, 1)
    model = kind().fit(X, mixed_function(X))
    result = sobol_indices(model, LAW)
    assert (result.method, result["names"]) == ("exact", list(X))
    assert_allclose([result["S1"], result["ST"]], mixed_indices(), atol=0.01)
    assert 1 - model.score(new, mixed_function(new)) < one_hot_error(X, new) / 2
    with pytest.raises(ValueError, match="'site' has the category 'Z'"):
        model.predict(new.assign(site="Z"))


@settings(max_examples=3)
@given(st.permutations(list(SHIFTS)))
def test_the_levels_have_no_order(names):
    X = mixed_runs(60, 0)
    renamed = X.assign(site=X["site"].map(dict(zip(SHIFTS, names, strict=True))).astype("category"))
    y = mixed_function(X)
    first, second = (
        SpaceTimeGPRegressor().fit(table[:50], y[:50]).predict(table[50:]) for table in (X, renamed)
    )
    assert_allclose(first, second, atol=1e-4)


def test_a_listed_law_and_an_input_left_out(kind):
    X = pd.DataFrame(design(80, 2), columns=["a", "b"]).assign(a=np.arange(80) % 5 == 0)
    for table in (X, X.astype(float)):
        model = kind().fit(table, X["a"] + 1.4 * X["b"])
        assert_allclose(sobol_indices(model, {"a": [0, 1]})["ST"], [0.605, 0.395], atol=0.002)
    assert sobol_indices(model, {"a": stats.bernoulli(0.5)})["ST"][0] == pytest.approx(
        0.605, abs=0.002
    )
    with pytest.raises(ValueError, match=r"'b' lists 2 values.*scipy.stats.uniform\(0, 1\)"):
        sobol_indices(model, {"b": [0, 1]})
    with pytest.raises(ValueError, match="no input 'c'"):
        sobol_indices(model, {"c": stats.uniform()})


def test_a_function_takes_a_table_or_an_array():
    law = {"a": stats.norm(0, 2), "b": range(3)}
    for function in (lambda X: X["a"] + X["b"], lambda X: X[:, 0] + X[:, 1]):
        assert_allclose(sobol_indices(function, law)["S1"], [6 / 7, 1 / 7], atol=0.005)


@pytest.mark.parametrize("encoder", [OneHotEncoder(handle_unknown="ignore"), OrdinalEncoder()])
@pytest.mark.parametrize("levels", [["A", "B", "C"], [0, 1, 2]])
def test_an_encoder_in_a_pipeline_gives_the_raw_columns_index(kind, encoder, levels):
    X = pd.DataFrame({"x": design(60, 1)[:, 0], "site": np.resize(levels, 60)})
    y = X["x"] + np.resize([0, 3, 1], 60)
    front = make_column_transformer((encoder, ["site"]), remainder="passthrough")
    model, share = make_pipeline(front, kind()).fit(X, y), 1 / (1 + 1 / 12 / np.var([0, 3, 1]))
    salib = {"names": ["x", "site"], "bounds": [[0, 1], [0, 2]]}
    for problem in (None, {"site": levels}, salib):
        assert sobol_indices(model, problem, n_samples=1024)["ST"][1] == pytest.approx(
            share, abs=0.01
        )
    linear = make_pipeline(front, LinearRegression()).fit(X, X["x"] + np.resize([0, 1, 2], 60))
    assert sobol_indices(linear, salib, n_samples=1024)["ST"][1] == pytest.approx(8 / 9, abs=0.01)


def test_prcc_needs_an_order():
    X = mixed_runs(40, 0)
    with pytest.raises(ValueError, match="levels of 'site' have no order"):
        prcc(X, X["a"])
    ranked = X.assign(site=pd.Categorical(X["site"], list(SHIFTS)[::-1], ordered=True))
    assert prcc(ranked, X["a"] / 10 + X["site"].map(ord))["PRCC"][0] < -0.95


@pytest.mark.parametrize("convert", LIBRARIES)
def test_polars_and_pyarrow_mean_the_same_as_pandas(convert):
    X = mixed_runs(30, 0).astype({"site": "category"})
    Y = pd.DataFrame(curves(X[["a", "b"]], np.array([0, 1, 2, 4, 7]) / 7), columns=list("01247"))
    expected, model = (
        SpaceTimeGPRegressor().fit(X, Y),
        SpaceTimeGPRegressor().fit(convert(X), convert(Y)),
    )
    assert_array_equal(model.times_, [0, 1, 2, 4, 7])
    assert_array_equal(model.predict(convert(X), times=[3]), expected.predict(X, times=[3]))
    with pytest.raises(ValueError, match="Out of place"):
        model.predict(convert(X.iloc[:, ::-1]))
    assert prcc(convert(X.iloc[:, 1:]), convert(Y)).to_df().equals(prcc(X.iloc[:, 1:], Y).to_df())

    table, y = to_long(*noisy_runs(12), pd.date_range("2020-03-01", periods=12))
    table["t"] = table["t"].dt.tz_localize("Asia/Tokyo")
    long = SpaceTimeGPRegressor(time_column="t")
    assert_array_equal(
        long.fit(convert(table), y).predict(table), long.fit(table, y).predict(table)
    )
    assert len(next(DesignKFold(3, "t").split(convert(table)))[1]) == 48


def test_masked_cells_are_missing():
    X, Y = noisy_runs(20)
    hidden = design(20, 12) < 0.1
    masked = SpaceTimeGPRegressor().fit(X, np.ma.array(np.where(hidden, -999, Y), mask=hidden))
    assert_array_equal(
        masked.predict(NEW), SpaceTimeGPRegressor().fit(X, np.where(hidden, np.nan, Y)).predict(NEW)
    )
    with pytest.raises(ValueError, match="X contains NaN or inf in rows"):
        masked.predict(np.ma.array(X, mask=hidden[:, :3]))


def test_times_that_differ_by_round_off_are_one():
    X, Y = noisy_runs(21)
    table, y = to_long(X, Y)
    expected = SpaceTimeGPRegressor(time_column="t").fit(table, y).predict(table)
    summed = np.append(0, np.cumsum(np.full(11, 1 / 11)))
    table["t"] = np.resize([TIMES, summed, TIMES.astype(np.float32)], len(y))
    model = SpaceTimeGPRegressor(time_column="t").fit(table, y)
    assert len(model.times_) == 12
    assert_allclose(model.predict(table), expected, atol=1e-5)


@pytest.mark.parametrize("late", [0.01, 0.1, 0.6])
@pytest.mark.parametrize("noise", [0.0, 0.02])
def test_samples_that_are_a_little_late(late, noise):
    def level(X, days):
        return 1 + (1 + X[:, :1]) * np.exp(-(0.05 + 0.1 * X[:, 1:2]) * days)

    X, visits, days, errors = design(40, 3), np.array([0, 1, 3, 7, 14, 28]), np.arange(1, 28), []
    for times in (visits + np.zeros((40, 1)), visits + late * design(40, 6, 1)):
        y = level(X, times) + np.random.default_rng(0).normal(0, noise, times.shape)
        model = SpaceTimeGPRegressor(time_column=3).fit(
            np.c_[X.repeat(6, axis=0), times.ravel()], y.ravel()
        )
        errors.append(np.std(model.predict(NEW, times=days) - level(NEW, days)))
    assert errors[1] < 2 * errors[0]


def test_curves_that_are_flat_in_time():
    X = design(30, 3)
    assert_allclose(
        SpaceTimeGPRegressor().fit(X, np.tile(X[:, :1], 20)).predict(NEW),
        np.tile(NEW[:, :1], 20),
        atol=1e-3,
    )


@pytest.mark.parametrize("form", ["%Y%m%d", "%m/%d/%y", "%d.%m.%Y %H:%M", "%b %d, %Y"])
def test_dates_in_one_reading(form):
    X, Y = noisy_runs(12)
    days = pd.date_range("2020-01-26", periods=12)
    model = SpaceTimeGPRegressor().fit(X, pd.DataFrame(Y, columns=days.strftime(form)))
    assert_array_equal(model.times_, days)
    assert_array_equal(
        model.predict(X, times=days[8:9].strftime(form)), model.predict(X, times=["2020-02-03"])
    )


@pytest.mark.parametrize("labels", [["21-28", "28-35"], ["20-02-17", "20-02-18"]])
def test_ambiguous_labels_ask_for_times(labels):
    X, Y = noisy_runs(12)
    table = pd.DataFrame(Y[:, :2], columns=labels)
    with pytest.raises(ValueError, match="times"):
        SpaceTimeGPRegressor().fit(X, table)
    assert_array_equal(SpaceTimeGPRegressor(times=[3, 4]).fit(X, table).times_, [3, 4])


@pytest.mark.parametrize("as_text", [False, True])
def test_a_date_without_a_zone_is_in_the_fitted_one(as_text):
    X, Y = noisy_runs(12)
    days = pd.date_range("2020-03-01", periods=12, tz="Asia/Tokyo")
    model = SpaceTimeGPRegressor(times=days.astype(str) if as_text else days).fit(X, Y)
    assert_allclose(model.predict(X, times=["2020-03-03"]), model.predict(X)[:, 2:3])
    assert_allclose(model.predict(X, times=model.times_), model.predict(X))


@pytest.mark.parametrize(("column", "value"), [(1, -999), (0, 1e12), (3, 20)])
def test_a_stray_value_is_named_and_left_out(kind, column, value):
    X, y = noisy_sample(60)
    table = pd.DataFrame(np.c_[X, 1 + y / 4], [f"run{i}" for i in range(60)])
    clean = kind().fit(table.drop("run7").iloc[:, :3], table.drop("run7")[3])
    table.iloc[7, column] = value
    with pytest.warns(UserWarning, match="in rows run7, far from all"):
        model = kind().fit(table.iloc[:, :3], table[3])
    assert_allclose(model.predict(NEW), clean.predict(NEW), atol=0.02)


def test_a_long_tail_is_not_stray(kind):
    X = np.random.default_rng(3).lognormal(0, 3, (40, 2))
    kind().fit(X, X[:, 0] ** 2)
    X = design(80, 2)
    kind().fit(X, np.exp(-200 * ((X - X[0]) ** 2).sum(axis=1)))


def test_too_many_inputs_are_refused_at_once(kind):
    with pytest.raises(ValueError, match="2000 inputs; the limit is 500"):
        kind().fit(np.zeros((100, 2000)), np.zeros(100))


def test_design_folds_say_that_they_ignore_groups():
    with pytest.warns(UserWarning, match="ignores `groups`"):
        next(DesignKFold(2).split(NEW, groups=np.arange(200)))


@pytest.mark.parametrize("rate", [30, 700])
def test_runs_drawn_from_a_narrow_peak_or_a_long_decay_are_finite(rate):
    X = design(30, 2).repeat(2, axis=0)
    Y = np.exp(-rate * (5 * (TIMES - 0.2 * X[:, :1])) ** 2) * (1 + design(60, 12))
    assert np.isfinite(SpaceTimeGPRegressor().fit(X, Y).sample_y(X, 20, include_noise=True)).all()


def test_tables_and_plots_name_the_scale(kind):
    X, y = noisy_sample(40)
    result = sobol_indices(kind(transform="log").fit(X, np.exp(y)))
    assert "log scale" in repr(result)
    assert "log scale" in result._repr_html_()
    assert "log scale" in result.plot().get_xlabel()


def test_two_spellings_of_a_category_are_one_level_or_an_error():
    def levels(names, dtype=object):
        X = pd.DataFrame({"site": pd.Series(names * 6, dtype=dtype)})
        return SpaceTimeGPRegressor().fit(X, np.arange(len(X))).categories_["site"]

    assert levels(["Li\u00e8ge", "Lie\u0300ge ", "Gent"]) == ["Gent", "Li\u00e8ge"]
    assert levels(["AA", "Aa", "aa"]) == ["AA", "Aa", "aa"]
    for slip in ("north", "North."):
        with pytest.raises(ValueError, match=f"'site' has the categories 'North' and '{slip}'"):
            levels(["North", "South", slip])
    assert levels(["AaBb", "aabb"], "category") == ["AaBb", "aabb"]


def test_an_empty_column_or_a_missing_date_is_named():
    X = pd.DataFrame({"a": np.arange(6) // 2, "day": ["2020-03-09", "2020-03-11"] * 3})
    model = SpaceTimeGPRegressor(time_column="day")
    with pytest.raises(ValueError, match=r"columns 'notes'\. Drop the empty columns"):
        model.fit(X.assign(notes=np.nan), np.arange(6))
    with pytest.raises(ValueError, match="time column are missing at positions 4"):
        model.fit(X.assign(day=X["day"].mask(X.index == 4)), np.arange(6))


def test_a_polars_enum_keeps_its_order():
    levels = ["low", "medium", "high"]
    dose = pl.Series(["high", "low", "medium"] * 4, dtype=pl.Enum(levels))
    X = pl.DataFrame({"dose": dose})
    assert prcc(X, dose.to_physical().to_numpy())["PRCC"] == pytest.approx(1)
    assert SpaceTimeGPRegressor().fit(X, np.arange(12)).categories_ == {"dose": levels}
