"""Responses on which a flexible model can do worse than a plain one, and runs far from normal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_anova_rkhs import SpaceTimeGPRegressor

from .anova.functions import design
from .gp.curves import TIMES

NEW = design(1000, 2, 99)


def capped(X):
    return np.minimum(X @ [2, 1], 1)


def ripple(X):
    x = 0.5 + 2 * X[:, 0]
    return np.sin(10 * np.pi * x) / (2 * x) + (x - 1) ** 4


@pytest.mark.parametrize(
    ("function", "shape", "noise"), [(capped, (60, 2), 0), (ripple, (500, 1), 0.1)]
)
def test_no_worse_than_the_plain_kernel(function, shape, noise):
    errors, new = [], NEW[:, : shape[1]]
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.random(shape)
        y = function(X) + rng.normal(0, noise, len(X))
        models = (SpaceTimeGPRegressor(kernel=kernel).fit(X, y) for kernel in ("auto", "matern52"))
        errors.append([1 - model.score(new, function(new)) for model in models])
    ours, plain = np.mean(errors, axis=0)
    assert ours < 1.1 * plain


def test_a_ripple_on_a_trend_is_found():
    def response(X):
        return 2 * X[:, 0] ** 2 + 0.1 * np.sin(60 * X[:, 0]) + X[:, 1:].sum(axis=1) ** 2 / 2

    new = design(500, 3, 99)
    for rng in map(np.random.default_rng, range(3)):
        X = rng.random((400, 3))
        model = SpaceTimeGPRegressor().fit(X, response(X) + 0.02 * rng.normal(size=400))
        assert model.score(new, response(new)) > 0.999  # the ripple is 0.009 of the variance


@pytest.mark.parametrize("mu", ["auto", 0])
@pytest.mark.parametrize(
    "x", [np.array([1, 3, 4, 6, 8, 11, 11.5]), 25 * design(20, 1)[:, 0], 55 * design(40, 1)[:, 0]]
)
def test_a_wave_on_few_points_is_not_taken_for_noise(kind, x, mu):
    new = np.linspace(x.min(), x.max(), 200)
    assert kind(mu=mu).fit(x[:, None], np.sin(x)).score(new[:, None], np.sin(new)) > 0.85


def test_counts_and_shares_stay_possible():
    X = design(80, 2)
    counts = np.random.default_rng(0).poisson(np.exp(8 * X[:, :1] * TIMES - 4))
    shares = expit(20 * (X[:, :1] + TIMES - 1))
    for Y, top in ((counts, np.inf), (shares, 1), (shares[:, 6], 1)):
        model = SpaceTimeGPRegressor().fit(X, Y)
        for values in (
            model.predict(NEW),
            model.predict_quantiles(NEW, [0.001, 0.999]),
            model.sample_y(NEW[:50], 20, include_noise=True),
        ):
            assert 0 <= values.min() <= values.max() <= top


def test_a_range_is_set_only_where_the_data_rest_on_it(kind):
    X = 0.1 + 0.9 * design(60, 2)
    assert kind(output_range="auto").fit(X, X.sum(axis=1) - 0.2).predict([[0.05, 0.05]]) < -0.05
    assert kind(output_range=(0, None)).fit(X, X.sum(axis=1) - 0.2).predict([[0.05, 0.05]]) == 0
    with pytest.raises(ValueError, match=r"outside output_range=\(0, 1\) in rows"):
        kind(output_range=(0, 1)).fit(X, X.sum(axis=1))


def test_the_logit_fits_shares_that_reach_their_ends(kind):
    X = design(60, 2)
    assert_allclose(
        kind(transform="logit").fit(X, expit(X @ [9, -6])).predict(NEW),
        expit(NEW @ [9, -6]),
        atol=1e-4,
    )
    rounded = kind(transform="logit").fit(X, expit(X @ [9, -9]).round(2))
    assert rounded.score(NEW, expit(NEW @ [9, -9])) > 0.99
    with pytest.raises(ValueError, match="needs 0 <= y <= 1"):
        kind(transform="logit").fit(X, 2 * X[:, 0])


@pytest.mark.parametrize("replicates", [1, 20])
@pytest.mark.parametrize("slope", [0, 0.5])
def test_runs_that_die_out(kind, slope, replicates):
    X, rng = design(400 // replicates, 2).repeat(replicates, axis=0), np.random.default_rng(0)
    alive = rng.random(400) > 0.3 + slope * (X[:, 0] - 0.5)
    model = kind(transform="log1p").fit(X, alive * rng.normal(950 + 100 * X[:, 1], 25))
    new = np.array([[0.15, 0.5], [0.85, 0.5]])
    assert_allclose(model.predict_quantiles(new, 0.975), 1047, atol=15)
    draws = model.sample_y(new, 4000, include_noise=True)
    assert_allclose(np.mean(draws < 1, axis=1), 0.3 + slope * (new[:, 0] - 0.5), atol=0.1)
    assert not ((draws > 1) & (draws < 800)).any()
    deviation = model.predict(new, True, include_noise=True)[1]
    assert_allclose(draws.std(axis=1), deviation, rtol=0.1)
    assert_allclose(
        model.predict(new, return_cov=True, include_noise=True)[1].diagonal(), deviation**2
    )


def test_a_curve_dies_out_whole_and_in_every_output():
    X, rng = design(20, 2).repeat(10, axis=0), np.random.default_rng(0)
    cases = (
        (rng.random((200, 1)) > 0.3)
        * rng.normal(1000, 30, (200, 1))
        * (0.2 + TIMES * (1 + X[:, :1]))
    )
    model = SpaceTimeGPRegressor().fit(X, np.stack([cases, 5000 - cases], axis=2))
    draws = model.sample_y(NEW[:1], 1000, include_noise=True)[0]
    extinct = np.vstack([draws[:, 0] < 1, draws[:, 1] > 4999])
    assert (extinct == extinct[0]).all()
    assert extinct.mean() == pytest.approx(0.3, abs=0.1)


def test_quantiles_follow_skewed_noise(kind):
    X, rng = design(30, 2).repeat(20, axis=0), np.random.default_rng(0)
    model = kind(output_range=None).fit(X, 5 * X[:, 0] + rng.exponential(size=600))
    found = model.predict_quantiles(NEW, [0.05, 0.5, 0.95]) - 5 * NEW[:, :1]
    assert_allclose(found.mean(axis=0), -np.log([0.95, 0.5, 0.05]), rtol=0.1, atol=0.1)


def test_drawn_curves_rise_where_all_the_runs_do():
    X = design(20, 2).repeat(4, axis=0)
    Y = np.random.default_rng(0).poisson(0.3 + 3 * X[:, :1], (80, 30)).cumsum(axis=1).astype(float)
    Y[:, 20:] += np.random.default_rng(1).normal(0, 5, (80, 10))
    steps = np.diff(
        SpaceTimeGPRegressor().fit(X, Y).sample_y(NEW[:5], 200, include_noise=True), axis=1
    )
    assert steps[:, :19].min() >= 0
    assert np.mean(steps[:, 20:] < 0) > 0.1
