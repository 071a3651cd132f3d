"""Inputs that break other tools, size limits, and what must not change the model."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.space_time.peers import unexplained
from sklearn_anova_rkhs import SpaceTimeGPRegressor

from .curves import PAPER, TIMES, curves, design, noisy_runs, to_long

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NEW = design(50, seed=9)
X, Y = noisy_runs(25, replicates=2)
MODELS = [{}, PAPER, {"time_kernel": "matern52"}]
seeds = st.integers(0, 1000)


@pytest.fixture(scope="module")
def expected():
    return SpaceTimeGPRegressor().fit(X, Y).predict(NEW, True, include_noise=True)


@pytest.mark.parametrize("options", MODELS)
def test_constant_outputs_and_times_are_predicted_exactly(options):
    round_off = 192.53 * (1 + 2e-16 * np.random.default_rng(0).integers(-2, 3, Y.shape))
    partly = np.where(TIMES < 0.2, round_off, Y + 192)
    block = np.stack([0 * Y, round_off, 0 * Y + TIMES, partly], axis=-1)
    model = SpaceTimeGPRegressor(**options, times=TIMES).fit(X, block)
    mean, deviation = model.predict(NEW, True, include_noise=True)
    fixed = np.ptp(block, axis=0) < 1e-9
    assert_allclose(mean[:, fixed], block[:, fixed], rtol=1e-14)
    assert_allclose(model.sample_y(NEW, include_noise=True)[..., 0][:, fixed], mean[:, fixed])
    assert_array_equal(deviation == 0, np.broadcast_to(fixed, mean.shape))
    assert unexplained(curves(NEW)[:, 3:] + 192, mean[:, 3:, 3]) < 0.05


def test_a_constant_input_has_no_effect(expected):
    model = SpaceTimeGPRegressor().fit(np.insert(X, 1, 7.0, axis=1), Y)
    assert_allclose(model.predict(np.insert(NEW, 1, 8.0, axis=1)), expected[0])


@given(seeds)
def test_row_order(expected, seed):
    order = np.random.default_rng(seed).permutation(len(X))
    model = SpaceTimeGPRegressor().fit(X[order], Y[order])
    assert_array_equal(model.predict(NEW, True, include_noise=True), expected)


@given(st.permutations([0, 1, 2]))
def test_column_order(expected, order):
    model = SpaceTimeGPRegressor().fit(X[:, order], Y)
    assert_allclose(model.predict(NEW[:, order], True, include_noise=True), expected, atol=1e-5)


@given(st.lists(st.integers(-9, 9), min_size=5, max_size=5), st.sampled_from([0, 1e9]))
def test_units(expected, powers, offset):
    *factors, gain, pace = 10.0 ** np.array(powers)
    model = SpaceTimeGPRegressor(times=pace * (TIMES + 3))
    model.fit((X - 5) * factors, gain * (Y + offset))
    mean, deviation = model.predict((NEW - 5) * factors, True, include_noise=True)
    assert_allclose([mean / gain - offset, deviation / gain], expected, atol=1e-4)


def test_an_input_spread_over_decades():
    points = design(50)
    model = SpaceTimeGPRegressor().fit(10 ** (9 * points - 6), curves(points))
    assert unexplained(curves(NEW), model.predict(10 ** (9 * NEW - 6))) < 0.01


def test_dependent_and_integer_inputs():
    def inputs(points):
        return np.column_stack([points[:, 0], np.round(3 * points[:, 1]), 1 - points[:, 0]])

    train, new = inputs(design(40)), inputs(NEW)
    model = SpaceTimeGPRegressor().fit(train, curves(train))
    assert unexplained(curves(new), model.predict(new)) < 1e-4


@pytest.mark.parametrize("options", MODELS)
@pytest.mark.parametrize("n_points", [1, 2, 3, 4])
def test_a_few_design_points(n_points, options):
    X, Y = noisy_runs(n_points, replicates=2)
    model = SpaceTimeGPRegressor(**options).fit(X, Y)
    mean, deviation = model.predict(NEW, True, include_noise=True)
    assert np.abs(mean - Y.mean(axis=0)).max() < 3
    assert (deviation > 0).all()


@pytest.mark.parametrize("options", MODELS)
def test_replicates_without_variance(options):
    repeated = np.repeat(design(30), np.arange(30) % 3 + 1, axis=0)
    model = SpaceTimeGPRegressor(**options).fit(repeated, curves(repeated))
    assert unexplained(curves(NEW), model.predict(NEW)) < 0.01


def spoilt(table, place, value):
    table = pd.DataFrame(table, index=[f"run{k}" for k in range(len(table))], copy=True)
    table = table.astype(object) if isinstance(value, str) else table
    table.iloc[place] = value
    return table


@pytest.mark.parametrize(
    ("options", "inputs", "y", "message"),
    [
        ({}, spoilt(X, (3, 1), np.nan), Y, "X contains NaN or inf in rows run3"),
        ({}, X, spoilt(Y, (4, 1), np.inf), "y contains inf in rows run4"),
        ({}, X, spoilt(Y, [5, 7], np.nan), "only NaN in rows run5, run7"),
        ({}, X, spoilt(Y, 2, np.nan)[0], "only NaN in rows run2"),
        ({}, spoilt(X, (0, 2), "0,5"), Y, r"not numbers: 2 \(such as '0,5'"),
        ({}, X, spoilt(Y, (0, 6), "failed"), r"not numbers: 6 \(such as 'failed'"),
        ({}, X, pd.DataFrame(Y[:, :2], columns=["I10", "R50"]), r"I10, R50.*times=\[10"),
        ({}, X, pd.DataFrame(Y[:, :2], columns=["0,5", "1,5"]), "cannot be read"),
        ({}, X, pd.DataFrame(Y[:, :2], columns=["S", "D"]), "cannot be read"),
        ({}, X, pd.DataFrame(Y[:, :2], columns=["1/3/2020", "2/3/2020"]), "day or the month"),
        ({}, X, Y[:9], "inconsistent numbers"),
        ({}, X, np.stack([Y, Y * np.nan], axis=-1), "only NaN for the output 'y1'"),
        ({"times": [1, 2]}, X, Y, "times has 2 values, but y has 12"),
        ({"times": [1, 2, 1]}, X, Y[:, :3], "times repeat: 1"),
        ({"times": [1, np.nan]}, X, Y[:, :2], "times contains NaN"),
        ({"time_column": "day"}, *to_long(X, Y), "'day' is not among the columns of X: a, b"),
        ({"time_column": 0, "times": [1]}, X, Y, "not both"),
        ({"transform": "log"}, X, Y - Y[3].min(), r"needs y > 0.*log1p"),
        ({"noise": "sample"}, X[::2], Y[::2], "needs replicates"),
        ({"kernel": "rbf"}, X, Y, "kernel must be one of"),
        ({"mu": -1}, X, Y, "mu must be"),
        ({"n_obs": 0}, X, Y, "n_obs must be"),
        ({"problem": {"names": list("abc"), "bounds": [[5, 6]] * 3}}, X, Y, "far outside"),
    ],
)
def test_errors_name_their_cause(options, inputs, y, message):
    with pytest.raises(ValueError, match=message):
        SpaceTimeGPRegressor(**options).fit(inputs, y)


def test_errors_at_prediction():
    table, y = to_long(X, Y)
    model = SpaceTimeGPRegressor(time_column="t").fit(table, y)
    with pytest.raises(ValueError, match="Out of place: t, c"):
        model.predict(table[["a", "b", "t", "c"]])
    with pytest.raises(ValueError, match="missing:\n- t"):
        model.predict(table[["a", "b", "c"]])
    with pytest.raises(ValueError, match="must be numbers"):
        model.predict(table, times=["2020-01-01"])
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_quantiles(table, [5, 95])
    with pytest.raises(ValueError, match="has no times"):
        SpaceTimeGPRegressor().fit(X, Y[:, 0]).predict(X, times=[1])


@pytest.mark.parametrize(
    ("options", "inputs", "y", "message"),
    [
        ({}, design(4001), np.zeros((4001, 5)), r"limit .* is 4,000\. Pass n_obs"),
        ({}, design(2000), np.zeros((2000, 2, 20)), r"20 output.* is 1,581\. Pass n_obs"),
        (
            {"time_column": 3},
            np.c_[design(2000).repeat(3, 0), design(6000, 1)],
            design(6000, 1),
            r"5,000\. Lower n_obs",
        ),
        ({"trend": "constant"}, design(5), design(5, 5001), "at most 5,000 times"),
        ({}, design(4000), np.broadcast_to(0.0, (4000, 7501)), r"30,000,000 values.*n_obs"),
    ],
)
def test_limits_are_refused_before_memory_is_taken(options, inputs, y, message):
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        SpaceTimeGPRegressor(**options).fit(inputs, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7 + y.nbytes / 2


def test_n_obs_lifts_the_limit_and_sampling_has_its_own():
    many = design(5001)
    model = SpaceTimeGPRegressor(n_obs=40).fit(many, curves(many))
    assert unexplained(curves(many), model.predict(many)) < 1e-3
    with pytest.raises(ValueError, match="no more than 5,000"):
        model.sample_y(many)


@pytest.mark.parametrize("n", [300, 700])
def test_a_jump_in_the_middle_of_an_input_is_not_lost(n):
    def steps(points):
        return np.prod(1 + (points > 0.5) * [3, 2, 1], axis=1)

    points = design(n)
    y = steps(points) + np.random.default_rng(0).normal(0, 2, n)
    assert SpaceTimeGPRegressor().fit(points, y).score(NEW, steps(NEW)) > 0.85


def test_uneven_noise_does_not_pass_for_signal():
    times, points = np.linspace(0, 1, 100), np.repeat(design(60), 4, axis=0)
    noise = 0.3 * points[:, [1]] * np.random.default_rng(0).normal(size=(240, 100))
    model = SpaceTimeGPRegressor().fit(points, curves(points, times) + noise)
    assert unexplained(curves(NEW, times), model.predict(NEW)) < 1e-3


def test_curves_that_decay_to_underflow():
    def decay(points):
        return (1 + points[:, :1]) * np.exp(-(700 + 100 * points[:, 1:2]) * TIMES**3)

    model = SpaceTimeGPRegressor().fit(X, decay(X))
    assert np.isfinite(model.predict(NEW, True, include_noise=True)).all()
    assert unexplained(decay(NEW), model.predict(NEW)) < 1e-4
