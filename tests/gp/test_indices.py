"""Exact Sobol' indices of the fitted curves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import gp_speed
from benchmarks.functions import unit_problem
from benchmarks.space_time import data
from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import orthogonal_array, sobol_indices

from .curves import PAPER, TIMES, curves, design, noisy_runs, to_long

PROBLEM = unit_problem(3)
TRUTH = data.total_indices(curves, 3, TIMES)


@pytest.mark.parametrize(
    ("n", "options", "tolerance"), [(30, {}, 1e-6), (30, PAPER, 1e-6), (400, {}, 0.01)]
)
def test_product_form_is_the_prediction_up_to_a_constant(n, options, tolerance):
    X, Y = noisy_runs(n, replicates=6)
    Y = np.stack([Y * (1 + 9 * TIMES), np.abs(Y)], axis=-1)
    model = SpaceTimeGPRegressor(times=TIMES, **options).fit(X, Y)
    new, times = design(200, seed=1), [0.7, 0.05, 0.5]
    predicted = model.predict(new, times=times)
    gap = predicted.copy()
    for k, part in enumerate(model.posterior_.product_sums(np.array(times))):
        columns = (
            np.c_[part.factors(a, x), np.ones(200)][:, part.terms[:, a]]
            for a, x in enumerate(new.T)
            if part.involves[:, a].any()
        )
        gap[..., k] -= np.prod(list(columns), axis=0) @ part.coef @ part.loadings
    assert (gap.std(axis=0) < tolerance * predicted.std(axis=0)).all()


@pytest.mark.parametrize("options", [{}, PAPER])
def test_indices_at_every_time_in_both_layouts(options):
    X, Y = noisy_runs(60, replicates=4)
    wide = sobol_indices(SpaceTimeGPRegressor(times=TIMES, **options).fit(X, Y), PROBLEM)
    assert_allclose(wide["ST"], TRUTH, atol=0.03)
    model = SpaceTimeGPRegressor(time_column="t", **options).fit(*to_long(X, Y))
    long = sobol_indices(model, PROBLEM | {"names": list("abc")})
    assert_allclose(long["ST"], wide["ST"])
    assert_array_equal(long.times, TIMES)


def test_intervals_cover_the_true_indices_and_are_not_idle():
    errors, reaches = [], []
    for seed in range(12):
        result = sobol_indices(SpaceTimeGPRegressor().fit(*noisy_runs(40, 1, 0.1, seed)), PROBLEM)
        errors.append(np.abs(result["ST"] - TRUTH)[:2, 1:-1])
        reaches.append(result["ST_conf"][:2, 1:-1])
    assert np.mean(np.less(errors, reaches)) > 0.88
    assert np.mean(reaches) < 5 * np.mean(errors)


def test_other_laws_agree_with_saltelli_sampling():
    problem = PROBLEM | {
        "bounds": [[0.5, 0.12], [0.05, 0.95], [0.05, 0.95, 0.3]],
        "dists": ["norm", "logunif", "triang"],
    }
    model = SpaceTimeGPRegressor().fit(*noisy_runs(80))
    exact, sampled = (sobol_indices(model, problem, method=m) for m in ("exact", "saltelli"))
    assert_allclose(exact["ST"], sampled["ST"], atol=0.01)


def test_constant_times_and_inputs():
    X, Y = noisy_runs(40)
    Y[:, :2] = 192.53
    inputs = pd.DataFrame(X, columns=list("abc")).assign(fixed=1.0)
    with pytest.warns(UserWarning, match="Constant"):
        result = sobol_indices(SpaceTimeGPRegressor().fit(inputs, Y))
    assert np.isnan(result["ST"][:, :2]).all()
    assert_array_equal(result["ST"][3, 2:], 0)
    assert_allclose(result["ST"][:3, 2:], TRUTH[:, 2:], atol=0.15)


def test_fifty_inputs_most_of_them_inert():
    X = design(100, 50)
    result = sobol_indices(SpaceTimeGPRegressor().fit(X, curves(X)), unit_problem(50))
    assert_allclose(result["ST"][:2], TRUTH[:2], atol=0.01)
    assert (result["S1"] >= 0).all()
    assert (result["S1"] <= result["ST"]).all()
    assert result["S1"].sum(axis=0).max() <= 1 + 1e-12


@pytest.mark.parametrize(("n", "n_inputs"), [(60, 3), (40, 20)])
def test_a_fit_to_pure_noise_says_so(n, n_inputs):
    model = SpaceTimeGPRegressor().fit(design(n, n_inputs), design(n, 12, seed=1))
    with pytest.warns(UserWarning, match=r"R\^2|R²"):
        result = sobol_indices(model)
    assert np.nanmean(result.cv_r2) < 0.3


def test_the_papers_size():
    t = np.linspace(0, 1, 250)
    found = gp_speed.total_indices(*gp_speed.replicated(orthogonal_array(gp_speed.PROBLEM), t))
    assert gp_speed.index_error(found, t) < 0.02


def test_noise_variance_is_the_pooled_one_under_heavy_tails():
    X, rng = np.repeat(design(60), 15, axis=0), np.random.default_rng(0)
    noise = 0.01 * 30 ** X[:, 2:] * rng.standard_t(2.5, (900, 1)) * (1 + TIMES)
    found = SpaceTimeGPRegressor().fit(X, curves(X) + noise).noise_variance_
    assert_allclose(found, noise.reshape(60, 15, -1).var(axis=1, ddof=1).mean(axis=0), rtol=0.1)
