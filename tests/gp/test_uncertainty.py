"""Noise, intervals, draws and transforms."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from benchmarks.space_time import data, peers
from benchmarks.space_time.peers import unexplained
from sklearn_anova_rkhs import SpaceTimeGPRegressor

from .curves import TIMES, curves, design, noisy_runs, to_long

NEW = design(1000, seed=9)


def noise_size(X):
    return 0.03 * 8 ** X[:, 2:] * (0.5 + TIMES)


def simulate(X, seed):
    noise = data.persistent_noise((len(X), 12), 0.9, np.random.default_rng(seed))
    return curves(X) + noise_size(X) * noise


@pytest.mark.parametrize("options", [{}, {"time_kernel": "matern52"}])
@pytest.mark.parametrize(("n", "replicates"), [(30, 20), (100, 2), (200, 1)])
def test_noise_follows_the_inputs_and_time(n, replicates, options):
    X = np.repeat(design(n), replicates, axis=0)
    model = SpaceTimeGPRegressor(**options).fit(X, simulate(X, 1))
    whole, of_mean = (model.predict(NEW, True, include_noise=flag)[1] for flag in (True, False))
    ratio = np.sqrt(whole**2 - of_mean**2) / noise_size(NEW)
    assert np.abs(np.log(ratio)).mean() < 0.25  # a constant variance would give 0.6
    interval = model.predict_quantiles(NEW, [0.025, 0.975])
    assert 0.92 < peers.coverage(simulate(NEW, 2), interval) < 0.98
    assert 0.85 < model.leave_one_out()[1].std() < 1.15


def test_intervals_for_the_mean_of_deterministic_simulators():
    new, covered = design(500, 5, seed=9), []
    for simulator, seed in product([data.oscillator, data.logistic, data.drug], range(4)):
        X = design(70, 5, seed)
        model = SpaceTimeGPRegressor().fit(X, simulator(X, TIMES[1:]))
        interval = model.predict_quantiles(new, [0.025, 0.975], include_noise=False)
        covered.append(peers.coverage(simulator(new, TIMES[1:]), interval))
    assert 0.9 < np.mean(covered) < 0.98
    assert min(covered) > 0.8


def test_leave_one_out_errors_are_those_of_new_points():
    X = design(100)
    Y = simulate(X, 1)
    model = SpaceTimeGPRegressor().fit(X, Y)
    expected = unexplained(simulate(NEW, 2), model.predict(NEW))
    assert_allclose(unexplained(Y, model.leave_one_out()[0]), expected, rtol=0.3)


@pytest.mark.parametrize("include_noise", [False, True])
def test_draws_and_quantiles_match_the_prediction(include_noise):
    X = np.repeat(design(25), 5, axis=0)
    model = SpaceTimeGPRegressor().fit(X, simulate(X, 1) * (1 + 5 * TIMES))
    mean, deviation = model.predict(NEW[:5], True, include_noise=include_noise)
    draws = model.sample_y(NEW[:5], 5000, include_noise=include_noise)
    assert_allclose((draws.mean(axis=-1) - mean) / deviation, 0, atol=0.06)
    assert_allclose(draws.std(axis=-1), deviation, rtol=0.05)
    quantile = model.predict_quantiles(NEW[:5], 0.9, include_noise=include_noise)
    assert_allclose(quantile, norm.ppf(0.9, mean, deviation))


@pytest.mark.parametrize("layout", ["wide", "long", "shuffled"])
def test_drawn_runs_keep_the_noises_memory(layout):
    X = np.repeat(design(60), 8, axis=0)
    Y, twice = simulate(X, 1), NEW[[0, 0]]
    if layout == "wide":
        draws = SpaceTimeGPRegressor().fit(X, Y).sample_y(twice, 2000, include_noise=True)
    else:
        table, y = to_long(X, Y)
        order = np.arange(len(y)) if layout == "long" else np.argsort(design(len(y), 1)[:, 0])
        model = SpaceTimeGPRegressor(time_column="t").fit(table.iloc[order], y[order])
        draws = model.sample_y(to_long(twice, Y[:2])[0], 2000, include_noise=True)
    first, second = draws.reshape(2, 12, -1)
    memory = np.corrcoef(first - second)
    assert_allclose([memory.diagonal(lag).mean() for lag in (1, 4)], [0.9, 0.9**4], atol=0.1)


@pytest.mark.parametrize(("name", "back"), [("log", np.exp), ("log1p", np.expm1)])
def test_transforms_predict_on_the_original_scale(name, back):
    X, Y = noisy_runs()
    plain = SpaceTimeGPRegressor().fit(X, Y + 3)
    model = SpaceTimeGPRegressor(transform=name).fit(X, back(Y + 3))
    ends = [0.05, 0.5, 0.95]
    assert_allclose(
        model.predict_quantiles(NEW, ends), back(plain.predict_quantiles(NEW, ends)), rtol=1e-5
    )
    assert_allclose(model.leave_one_out()[0], back(plain.leave_one_out()[0]), rtol=1e-5)
    mean, deviation = model.predict(NEW[:4], True, include_noise=True)
    assert_allclose(mean, back(plain.predict(NEW[:4])), rtol=1e-5)
    draws = model.sample_y(NEW[:4], 5000, include_noise=True)
    assert_allclose(draws.std(axis=-1), deviation, rtol=0.05)


def test_counts_stay_at_or_above_zero():
    X, Y = noisy_runs(noise=0.3)
    model = SpaceTimeGPRegressor(transform="log1p").fit(X, np.round(np.maximum(Y, 0)))
    assert model.predict_quantiles(NEW, 0.01).min() == 0
