"""Wide and long tables, kinds of time, missing cells and runs that stop early."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.space_time.peers import unexplained
from sklearn_anova_rkhs import SpaceTimeGPRegressor

from .curves import PAPER, TIMES, curves, design, noisy_runs, to_long

NEW = design(50, seed=9)
DAYS = pd.date_range("2020-03-08", periods=12)


def long_curves(model, times=TIMES, **options):
    return model.predict(pd.DataFrame(NEW, columns=list("abc")), times=times, **options)


@pytest.mark.parametrize("options", [{}, PAPER])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_wide_and_shuffled_long_tables_give_one_model(options, missing):
    (X, Y), rng = noisy_runs(15, replicates=3), np.random.default_rng(0)
    X, Y = X[2:], np.where(rng.random(Y.shape) < missing, np.nan, Y)[2:]
    wide = SpaceTimeGPRegressor(times=TIMES, **options).fit(X, Y)
    table, y = to_long(X, Y)
    order = rng.permutation(len(y))
    long = SpaceTimeGPRegressor(time_column="t", **options).fit(table.iloc[order], y[order])
    both = {"return_std": True, "include_noise": True}
    assert_array_equal(long_curves(long, **both), wide.predict(NEW, **both))
    assert_allclose(long.predict(table), wide.predict(X)[~np.isnan(Y)])
    for by_row, by_run in zip(long.leave_one_out(), wide.leave_one_out(), strict=True):
        assert_allclose(by_row, by_run[~np.isnan(Y)][order], atol=1e-8)


def test_predictions_have_the_shape_that_was_fitted():
    X, Y = noisy_runs(15)
    block = np.stack([Y, 1e6 * Y], axis=-1)
    for y in (Y[:, 0], Y[:, :1], Y, block):
        model, shape = SpaceTimeGPRegressor().fit(X, y), (50, *y.shape[1:])
        mean, deviation = model.predict(NEW, return_std=True)
        assert mean.shape == deviation.shape == model.predict_quantiles(NEW, 0.3).shape == shape
        assert model.predict_quantiles(NEW, [0.1, 0.9]).shape == (*shape, 2)
        assert model.sample_y(NEW, 3).shape == (*shape, 3)
        assert model.leave_one_out()[1].shape == y.shape
    assert_allclose(deviation[..., 1], 1e6 * deviation[..., 0], rtol=1e-3)

    table, y = to_long(X, Y)
    model = SpaceTimeGPRegressor(time_column=3).fit(table.to_numpy(), np.column_stack([y, -y]))
    assert model.predict(table.to_numpy()).shape == (180, 2)
    assert model.predict(NEW, times=[0.2, 0.3, 0.5]).shape == (50, 3, 2)
    assert model.sample_y(table.to_numpy(), 4, include_noise=True).shape == (180, 2, 4)


def test_output_and_time_pairs_in_any_order():
    X, Y = noisy_runs(15)
    table = pd.concat(
        {"I": pd.DataFrame(Y, columns=DAYS), "R": pd.DataFrame(Y**2, columns=DAYS)}, axis=1
    )
    block = SpaceTimeGPRegressor(times=DAYS).fit(X, np.stack([Y, Y**2], axis=-1)).predict(NEW)
    model = SpaceTimeGPRegressor().fit(X, table)
    assert model.output_names_ == ["I", "R"]
    assert_allclose(model.predict(NEW), np.hstack([block[..., 0], block[..., 1]]))
    assert_allclose(model.predict(NEW, times=DAYS[:2]), model.predict(NEW)[:, [0, 1, 12, 13]])
    order = np.random.default_rng(0).permutation(24)
    mixed = SpaceTimeGPRegressor().fit(X, table.iloc[:, order].swaplevel(axis=1))
    assert_allclose(mixed.predict(NEW), model.predict(NEW)[:, order])
    ragged = SpaceTimeGPRegressor().fit(X, table.iloc[:, :-5])
    assert_allclose(ragged.predict(NEW)[:, :12], block[..., 0])


@pytest.mark.parametrize(
    "labels",
    [
        np.arange(12),
        [f" {k}.0" for k in range(12)],
        DAYS,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.date,
        DAYS.to_period(),
        DAYS.astype(str),
        (DAYS + pd.Timedelta(days=1)).strftime("%d/%m/%Y"),
        DAYS.strftime("%d %b %Y"),
        DAYS - DAYS[0],
    ],
)
def test_times_as_users_save_them(labels):
    X, Y = noisy_runs(12)
    expected = SpaceTimeGPRegressor().fit(X, Y).predict(NEW)
    wide = SpaceTimeGPRegressor().fit(X, pd.DataFrame(Y, columns=labels))
    assert_allclose(wide.predict(NEW, times=labels[3:5]), expected[:, 3:5], atol=1e-6)
    long = SpaceTimeGPRegressor(time_column="t").fit(*to_long(X, Y, labels))
    assert_allclose(long_curves(long, labels), expected, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"time_kernel": "gaussian"}])
def test_uneven_unsorted_times_and_new_ones(options):
    X, times = design(40), np.random.default_rng(0).permutation(np.linspace(0, 1, 14) ** 2)
    model = SpaceTimeGPRegressor(times=times, **options).fit(X, curves(X, times))
    assert unexplained(curves(NEW, times), model.predict(NEW)) < 1e-4
    assert unexplained(curves(NEW), model.predict(NEW, times=TIMES)) < 1e-4
    with pytest.warns(UserWarning, match="outside the fitted"):
        _, deviation = model.predict(NEW, True, times=[1, 1.5])
    assert (deviation[:, 1] > 3 * deviation[:, 0]).all()


@pytest.mark.parametrize(("n_runs", "per_run"), [(200, 1), (50, 5), (40, 30), (300, 40)])
def test_times_that_no_two_runs_share(n_runs, per_run):
    X, times = design(n_runs), design(n_runs, per_run, seed=1)
    table = np.column_stack([np.repeat(X, per_run, axis=0), times.ravel()])
    model = SpaceTimeGPRegressor(time_column=-1).fit(table, curves(X, times).ravel())
    assert unexplained(curves(NEW), model.predict(NEW, times=TIMES)) < 1e-3
    assert_allclose(model.predict(table), curves(X, times).ravel(), atol=0.03)
    assert_allclose(model.leave_one_out()[0], curves(X, times).ravel(), atol=0.2)


@pytest.mark.parametrize("gaps", ["scattered", "tails", "column", "run of one output"])
def test_missing_cells_cost_little(gaps):
    X, rng = design(60), np.random.default_rng(1)
    Y = np.stack([curves(X)] * 2, axis=-1)
    lost = {
        "scattered": rng.random((60, 12)) < 0.3,
        "tails": rng.uniform(0.4, 1.4, (60, 1)) < TIMES,
        "column": np.s_[:, 5],
        "run of one output": np.s_[:9],
    }
    Y[..., 0][lost[gaps]] = np.nan
    model = SpaceTimeGPRegressor(times=TIMES).fit(X, Y)
    assert unexplained(curves(NEW), model.predict(NEW)[..., 0]) < 1e-3
    assert_array_equal(np.isnan(model.leave_one_out()[1]), np.isnan(Y))


def epidemics():
    """Whole runs, and the same cut off after their first 0."""
    X = np.repeat(design(15), 4, axis=0)
    peak = 4 + 8 * X[:, :1] + np.random.default_rng(0).normal(size=(60, 1))
    whole = np.maximum(np.round(10 * (peak - np.arange(12))), 0)
    return X, whole, np.where(np.cumsum(whole == 0, axis=1) > 1, np.nan, whole)


@pytest.mark.parametrize("layout", ["wide", "by run", "by time", "shuffled"])
def test_runs_that_stop_at_a_final_state(layout):
    X, whole, cut = epidemics()
    expected = SpaceTimeGPRegressor(times=TIMES).fit(X, whole).predict(NEW)
    table, y = to_long(X, cut)
    order = {
        "by time": np.argsort(table["t"], kind="stable"),
        "shuffled": np.random.default_rng(0).permutation(len(y)),
    }.get(layout, np.arange(len(y)))
    data, model = (table.to_numpy()[order], y[order]), SpaceTimeGPRegressor(time_column=3)
    if layout == "wide":
        data, model = (X, cut), SpaceTimeGPRegressor(times=TIMES)
    with pytest.raises(ValueError, match=r"all at the value 0\. Pass after_end='last'"):
        model.fit(*data)
    held = model.set_params(after_end="last").fit(*data).predict(NEW, times=TIMES)
    assert_array_equal(held, expected)
    missing = (
        model.set_params(after_end="missing", output_range=None)
        .fit(*data)
        .predict(NEW, times=TIMES)
    )
    assert np.abs(missing - expected)[:, -1].mean() > 1


def test_holding_different_last_values_needs_rows_in_order():
    X, Y = noisy_runs(10, replicates=3)
    Y[::4, 8:] = np.nan
    table, y = to_long(X, Y)
    model = SpaceTimeGPRegressor(time_column="t", after_end="last")
    expected = SpaceTimeGPRegressor(times=TIMES).fit(X, pd.DataFrame(Y).ffill(axis=1).to_numpy())
    assert_array_equal(long_curves(model.fit(table, y)), expected.predict(NEW))
    order = np.random.default_rng(0).permutation(len(y))
    with pytest.raises(ValueError, match="Sort the rows by run"):
        model.fit(table.iloc[order], y[order])


def test_the_callers_tables_are_left_alone():
    table, y = to_long(*noisy_runs(10), DAYS)
    before = table.copy()
    model = SpaceTimeGPRegressor(time_column="t").fit(table, y)
    model.predict(table, times=DAYS)
    pd.testing.assert_frame_equal(table, before)


def test_runs_at_their_own_times_hold_their_true_last_value():
    X = design(30)
    ends = 4 + 6 * X[:, :1]
    times = np.sort(design(30, 20, seed=1), axis=1)
    times = ends * times / times[:, -1:]
    data = np.column_stack([X.repeat(20, axis=0), times.ravel()]), (ends - times).ravel() + 2
    model = SpaceTimeGPRegressor(time_column=3, transform="log")
    with pytest.raises(ValueError, match=r"all at the value 2\."):
        model.fit(*data)
    model.set_params(after_end="last").fit(*data)
    assert_allclose(model.predict(X[X[:, 0] < 0.6], times=[9.5]), 2, atol=0.02)


@pytest.mark.parametrize("after_end", ["last", "missing"])
def test_one_long_run_does_not_coarsen_the_times_of_the_others(after_end):
    X, times = design(30), np.arange(200)
    whole = (1 + X[:, :1]) * (times % 2) + X[:, 1:2]
    Y = np.where((times < 20) | (np.arange(30) == 0)[:, None], whole, np.nan)
    model = SpaceTimeGPRegressor(time_column="t", after_end=after_end).fit(*to_long(X, Y, times))
    truth = (1 + NEW[:, :1]) * (times[:20] % 2) + NEW[:, 1:2]
    assert_allclose(long_curves(model, times[:20]), truth, atol=0.05)
