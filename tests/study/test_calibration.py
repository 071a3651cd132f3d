import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks import calibration
from sklearn_anova_rkhs import AnovaRKHSRegressor, MetamodelCV, SpaceTimeGPRegressor
from sklearn_anova_rkhs.calibration import calibrate, history_match
from sklearn_anova_rkhs.design import initial_design
from sklearn_anova_rkhs.sensitivity import propagate

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
TIMES = np.linspace(0, 1, 15)
LAW = {"a": stats.uniform(-3, 6), "b": stats.uniform(-3, 6)}
BASIS = np.array([np.sin(3 * TIMES), TIMES**2])
OBSERVED = [0.5, -1] @ BASIS + np.random.default_rng(0).normal(0, 0.1, 15)


def linear(X):
    return pd.DataFrame(X.to_numpy() @ BASIS, columns=TIMES)


@pytest.fixture(scope="module")
def model():
    X = initial_design(LAW, 30)
    return SpaceTimeGPRegressor(problem=LAW).fit(
        X, pd.concat({"up": linear(X), "down": -linear(X)}, axis=1)
    )


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("estimator", [None, AnovaRKHSRegressor, SpaceTimeGPRegressor, MetamodelCV])
def test_a_linear_model_has_the_posterior_of_least_squares(estimator):
    X = initial_design(LAW, 30)
    model = linear if estimator is None else estimator().fit(X, linear(X))
    posterior = calibrate(model, OBSERVED, LAW, noise=0.1, discrepancy=0)
    covariance = 0.01 * np.linalg.inv(BASIS @ BASIS.T)
    assert_allclose(posterior.draws.mean(), covariance @ BASIS @ OBSERVED / 0.01, atol=0.01)
    assert_allclose(posterior.draws.cov(), covariance, rtol=0.2)
    assert posterior.converged
    low, high = posterior.predict_quantiles([0.025, 0.975]).T
    assert_allclose(
        (high - low) / 3.92, np.sqrt(0.01 + np.diag(BASIS.T @ covariance @ BASIS)), rtol=0.1
    )


def test_the_likelihood_is_the_dense_normal_one():
    X = initial_design(LAW, 30)
    rough = SpaceTimeGPRegressor().fit(X, np.sin(linear(X)))
    posterior = calibrate(rough, np.sin(OBSERVED))
    likelihood, points = posterior._likelihood, posterior._parameters[:3]
    factor, diagonal = likelihood.errors(points, likelihood.seen)
    dense = [
        stats.multivariate_normal(cov=f @ f.T + np.diag(d)).logpdf(r)
        for f, d, r in zip(factor, diagonal, likelihood.residuals(points), strict=True)
    ]
    assert_allclose(likelihood(points) - 7.5 * np.log(2 * np.pi), dense, rtol=1e-6)


def test_the_noise_is_inferred_and_a_discrepancy_widens_the_posterior():
    exact = calibrate(linear, OBSERVED, LAW, discrepancy=0)
    assert exact.noise.item() == pytest.approx(0.1, rel=0.3)
    biased = OBSERVED + 0.5 * np.cos(7 * TIMES)
    table = calibrate(linear, biased, LAW).to_df()
    assert ((table["low"] < [0.5, -1]) & (table["high"] > [0.5, -1])).all()
    assert (table["std"] > 2 * exact.to_df()["std"]).all()


def test_two_modes_get_their_weights(kind):
    law = {"a": stats.uniform(-2, 4), "b": stats.uniform(0, 1)}
    X = initial_design(law, 40)
    Y = np.column_stack([X["a"] ** 2, X["b"]])
    draws = calibrate(kind().fit(X, Y), [1, 0.5], law, noise=0.02, discrepancy=0).draws
    assert np.mean(draws["a"] > 0) == pytest.approx(0.5, abs=0.07)
    assert_allclose(draws["a"].abs(), 1, atol=0.06)


def test_a_category_and_failed_runs():
    def simulate(X):
        return np.where(X["a"] > 0.8, np.nan, X["a"] + X["site"].map({"A": 0, "B": 0.25, "C": 5}))

    posterior = calibrate(
        simulate, 0.9, {"a": stats.uniform(), "site": list("ABC")}, noise=0.02, discrepancy=0
    )
    assert set(posterior.draws["site"]) == {"B"}
    assert posterior.to_df().loc["a", "mean"] == pytest.approx(0.65, abs=0.01)
    assert posterior.plot().shape == (2, 2)


def test_intervals_hold_the_truth_of_a_stochastic_simulator():
    rng, law, held = np.random.default_rng(0), dict.fromkeys("abc", stats.uniform()), []
    X = initial_design(law, 60).to_numpy().repeat(8, axis=0)
    model = SpaceTimeGPRegressor(problem=law).fit(
        X, calibration.outbreak(X, calibration.TIMES, rng)
    )
    for truth in rng.random((12, 3)):
        table = calibrate(
            model,
            calibration.outbreak(truth[None], calibration.TIMES, rng)[0],
            noise=0,
            discrepancy=0,
        ).to_df()
        held.append((table["low"] < truth) & (truth < table["high"]))
    assert np.mean(held) > 0.85


def test_observations_in_any_form_give_one_posterior(model):
    table = pd.DataFrame({"down": -OBSERVED, "up": np.where(TIMES < 0.5, OBSERVED, np.nan)}, TIMES)
    forms = [
        table[["up", "down"]].to_numpy(),
        table[["up", "down"]].to_numpy().T.ravel(),
        table.iloc[::-1],
        table.rename_axis("t").reset_index(),
        pl.from_pandas(table.rename_axis("t").reset_index()),
        table.unstack().dropna(),
        table.unstack().to_frame().T,
    ]
    first, *others = (
        calibrate(model, form, noise={"up": 0.1, "down": 0.1}, discrepancy=0).draws
        for form in forms
    )
    assert all(first.equals(other) for other in others)


def test_observations_between_the_fitted_times(model):
    times = np.array([0.1, 0.33, 0.62, 0.9])
    observed = pd.DataFrame({"up": 0.5 * np.sin(3 * times) - times**2}, times)
    posterior = calibrate(model, observed, noise=0.001, discrepancy=0)
    assert_allclose(posterior.draws.mean(), [0.5, -1], atol=0.002)
    assert_allclose(
        posterior.predict_quantiles(0.5),
        np.append([0.5, -1] @ BASIS, [-0.5, 1] @ BASIS),
        atol=0.003,
    )
    assert_allclose(
        propagate(model, posterior.draws).quantile(0.5)["estimate"].xs("up", level=1),
        [0.5, -1] @ BASIS,
        atol=0.003,
    )
    panels = posterior.plot(kind="forecast")
    assert_allclose(np.nansum(panels[0].lines[-1].get_ydata()), observed["up"].sum())


def test_observations_that_the_simulator_cannot_give(model):
    with pytest.warns(UserWarning, match="'up' lie outside all that the simulator can do"):
        calibrate(model, pd.DataFrame({"up": OBSERVED + 20}, TIMES))
    with pytest.warns(UserWarning, match="Every input is ruled out"):
        assert (
            history_match(
                model, pd.DataFrame({"up": OBSERVED + 20}, TIMES), noise=0.1, discrepancy=0
            ).share
            == 0
        )


@pytest.mark.parametrize(
    ("observed", "options", "message"),
    [
        (
            pd.DataFrame({"cases": OBSERVED}, TIMES),
            {},
            "outputs 'cases', but the model's are up, down",
        ),
        (pd.DataFrame({"up": OBSERVED}, TIMES + 5), {}, "no times in common"),
        (np.full((15, 2), np.nan), {}, "nothing but NaN"),
        (OBSERVED, {}, "shape of one run"),
        (
            np.zeros((15, 2)),
            {"problem": {"a": stats.uniform(5, 1)}},
            "prior lies outside the runs for 'a'",
        ),
        (np.zeros((15, 2)), {"noise": -1}, "noise must be"),
    ],
)
def test_errors_name_their_cause(model, observed, options, message):
    with pytest.raises(ValueError, match=message):
        calibrate(model, observed, **options)


@pytest.mark.parametrize("noise", [0.3, 0.001])
def test_history_matching_keeps_the_ellipse(noise):
    match = history_match(lambda X: X.to_numpy(), [0.5, -1], LAW, noise=noise, discrepancy=0)
    radius = noise * stats.chi(2).isf(0.0027)
    assert match.share == pytest.approx(np.pi * radius**2 / 36, rel=0.3)
    wave = match.sample(20)
    assert radius / 2 < np.linalg.norm(wave - [0.5, -1], axis=1).max() <= radius
    assert not wave.duplicated().any()
    assert match.plot().shape == (2, 2)


def test_history_matching_infers_its_tolerances(model):
    left = history_match(model, pd.DataFrame({"up": OBSERVED}, TIMES))
    assert 0 < left.share < 0.05
    assert ((left.to_df()["low"] < [0.5, -1]) & (left.to_df()["high"] > [0.5, -1])).all()


def test_citycovid(shared_data):
    X, Y, observed, authors = calibration.chicago(shared_data)
    model = SpaceTimeGPRegressor().fit(X, Y)
    table = calibrate(model, observed).to_df().loc[authors.index]
    assert ((table["low"] < authors) & (authors < table["high"])).all()
    assert calibration.forecast_coverage(model, observed) >= 0.85
    saved = pickle.dumps(model)
    assert len(saved) < 5e6
    assert_allclose(pickle.loads(saved).predict(X[:5], True), model.predict(X[:5], True), rtol=1e-6)
