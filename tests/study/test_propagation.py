"""Quantiles and probabilities, Shapley effects, and indices of summaries."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks.shapley import correlated_normal, linear_effects
from sklearn_anova_rkhs import AnovaRKHSRegressor, SpaceTimeGPRegressor
from sklearn_anova_rkhs.design import initial_design
from sklearn_anova_rkhs.sensitivity import propagate, shapley_effects, sobol_indices

from ..sensitivity.functions import ISHIGAMI, ISHIGAMI_S1, ISHIGAMI_ST, ishigami

NORMAL = dict.fromkeys("abc", stats.norm())
SQUARE = dict.fromkeys("ab", stats.uniform())
TIMES = np.linspace(0, 1, 101)


def pulse(X):
    return (1 + X[["a"]].to_numpy()) * np.exp(
        -(((TIMES - 0.3 - 0.4 * X[["b"]].to_numpy()) / 0.08) ** 2)
    )


@pytest.mark.parametrize("n_inputs", [3, 10])
def test_a_sum_of_normal_inputs(n_inputs):
    spread = propagate(
        lambda X: X.sum(axis=1) / n_inputs**0.5, {f"x{a}": stats.norm() for a in range(n_inputs)}
    )
    for level in (0.3, 1e-2, 1e-4):
        found = spread.probability(above=stats.norm.isf(level))
        assert found["estimate"] == pytest.approx(level, rel=0.03)
        assert found["low"] < level < found["high"]
    assert spread.probability(above=-1, below=1)["estimate"] == pytest.approx(0.6827, abs=0.005)
    assert_allclose(spread.quantile([0.05, 0.5])["estimate"], [-1.645, 0], atol=0.02)
    assert spread.probability(above=50).tolist() == [0, 0, pytest.approx(2e-5, abs=2e-5)]


def test_the_interval_is_the_emulators(kind):
    widths = []
    for n_runs in (15, 60):
        X = initial_design(SQUARE, n_runs)
        found = propagate(kind(problem=SQUARE).fit(X, np.sin(5 * X["a"] * X["b"]))).probability(
            above=0.5
        )
        truth = np.mean(np.sin(5 * stats.qmc.Sobol(2, seed=0).random(2**16).prod(axis=1)) > 0.5)
        assert found["low"] < truth < found["high"]
        widths.append(found["high"] - found["low"])
    assert widths[1] < widths[0] / 3


def test_a_runs_noise_counts_unless_it_is_left_out(kind):
    X = pd.concat([initial_design(SQUARE, 40)] * 10)
    model = kind(problem=SQUARE).fit(X, X["a"] + np.random.default_rng(0).normal(0, 0.3, 400))
    assert propagate(model).quantile(0.95)["estimate"] == pytest.approx(
        0.5 + 1.645 * 0.416, abs=0.06
    )
    assert propagate(model, include_noise=False).quantile(0.95)["estimate"] == pytest.approx(
        0.95, abs=0.06
    )


def test_a_table_of_draws_keeps_its_dependence():
    a = np.random.default_rng(0).normal(size=2000)
    spread = propagate(lambda X: X["a"] - X["b"], pd.DataFrame({"a": a, "b": a - 1}))
    assert_allclose(spread.quantile([0.01, 0.99]), 1)


def test_curves_and_their_summaries():
    X = initial_design(SQUARE, 40)
    model = SpaceTimeGPRegressor(times=TIMES, problem=SQUARE).fit(X, pulse(X))
    summaries = {"peak": np.max, "when": lambda curve: TIMES[curve.argmax()]}
    assert_allclose(
        propagate(model, of=summaries, n_samples=4096).quantile(0.75)["estimate"],
        [1.75, 0.6],
        atol=0.015,
    )
    result = sobol_indices(model, of=summaries, n_samples=1024)
    assert result.output_names == ["peak", "when"]
    assert_allclose(result["S1"], np.eye(2), atol=0.02)
    assert (result.cv_r2 > 0.99).all()
    spread = propagate(model, n_samples=2048)
    assert spread.quantile([0.1, 0.9]).index.names == ["quantile", "time"]
    assert_allclose(spread.plot().lines[0].get_ydata(), spread.quantile(0.5)["estimate"])
    assert (
        propagate(model, of=np.max, n_samples=256).plot().get_ylabel() == "Cumulative probability"
    )
    plt.close("all")


def test_shapley_effects_of_correlated_normal_inputs():
    covariance, slopes, draws = correlated_normal(6, 20_000)
    result = shapley_effects(lambda X: X.to_numpy() @ slopes, draws)
    errors = np.abs(result["Shapley"] - linear_effects(covariance, slopes))
    assert errors.max() < 0.01
    assert (errors < 1.5 * result["Shapley_conf"]).all()
    assert result["Shapley_conf"].max() < 0.02


def test_dependent_runs_are_the_default_law():
    covariance, slopes, draws = correlated_normal(3, 600)
    result = shapley_effects(AnovaRKHSRegressor().fit(draws, draws @ slopes), n_samples=8192)
    assert_allclose(result["Shapley"], linear_effects(covariance, slopes), atol=0.04)
    assert result.plot().get_xlabel() == "Shapley effect"
    plt.close("all")


def test_dependence_without_correlation():
    a, rest = np.random.default_rng(0).normal(size=(2, 5000))
    result = shapley_effects(
        lambda X: X["b"], pd.DataFrame({"a": a, "b": a**2 + 0.3 * rest}), n_samples=16_384
    )
    assert result["Shapley"][0] == pytest.approx(2 / 2.09 / 2, abs=0.04)


def test_independent_inputs_share_their_interactions_evenly(kind):
    X = initial_design(ISHIGAMI, 200)
    model = kind(problem=ISHIGAMI).fit(X, ishigami(X))
    effects, indices = shapley_effects(model, n_samples=8192)["Shapley"], sobol_indices(model)
    assert_allclose(effects, (ISHIGAMI_S1 + ISHIGAMI_ST) / 2, atol=0.01)
    assert ((indices["S1"] - 1e-12 <= effects) & (effects <= indices["ST"] + 1e-12)).all()
    assert effects.sum() == pytest.approx(1, abs=1e-4)
