"""Curves whose peaks or fronts move."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import find_peaks

from benchmarks.functions import unit_problem
from benchmarks.space_time import data
from benchmarks.space_time.peers import unexplained
from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.gp import _mean_response
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .curves import design

TIMES, NEW = np.linspace(0, 1, 120), design(200, 4, 9)


@pytest.mark.parametrize(
    ("curves", "gain"),
    [(data.seir, 50), (data.chromatogram, 10), (data.breakthrough, 10), (data.ringing, 10)],
)
def test_alignment_is_chosen_and_gains(curves, gain):
    X, truth = design(100, 4), curves(NEW, TIMES)
    aligned, plain = (
        SpaceTimeGPRegressor(align=align).fit(X, curves(X, TIMES)) for align in ("auto", False)
    )
    assert (aligned.aligned_, plain.aligned_) == (True, False)
    predicted = aligned.predict(NEW)
    assert gain * unexplained(truth, predicted) < unexplained(truth, plain.predict(NEW))
    if curves is data.seir:
        assert predicted.min() >= 0
        assert (
            max(len(find_peaks(curve, prominence=0.01 * curve.max())[0]) for curve in predicted)
            == 1
        )


@pytest.mark.parametrize("curves", [data.kinked, data.switch, data.drug])
def test_other_curves_are_left_as_they_are(curves):
    X = design(60, 4)
    assert not SpaceTimeGPRegressor().fit(X, curves(X, TIMES)).aligned_


@pytest.mark.parametrize(
    ("curves", "spared"), [(data.front, "_plain_fits"), (data.oscillator, "fit_aligned")]
)
def test_a_fit_that_cannot_win_is_not_made(curves, spared, monkeypatch):
    monkeypatch.delattr(_mean_response, spared)
    X = design(80, 4)
    model = SpaceTimeGPRegressor().fit(X, curves(X, TIMES))
    assert unexplained(curves(NEW, TIMES), model.predict(NEW)) < 1e-3


def test_a_wave_that_quickens_is_aligned():
    def chirp(X):
        a, b, c, d = X.T[:, :, None]
        return np.sin((12 + 12 * a) * TIMES + 5 * b * TIMES**2) * (1 + c) * np.exp(-d * TIMES)

    X = design(60, 4)
    assert unexplained(chirp(NEW), SpaceTimeGPRegressor().fit(X, chirp(X)).predict(NEW)) < 5e-3


def test_everything_stays_on_the_users_time_axis():
    X, days, rng = design(50, 4), 10 + 30 * TIMES, np.random.default_rng(0)
    Y = data.pulse(X, TIMES) + rng.normal(0, 0.01, (50, 120))
    Y[rng.random(Y.shape) < 0.05] = np.nan
    model = SpaceTimeGPRegressor(times=days, problem=unit_problem(4)).fit(X, Y)
    assert model.aligned_
    mean, deviation = model.predict(NEW, return_std=True, times=[20.1, 25.3])
    truth = data.pulse(NEW, np.array([10.1, 15.3]) / 30)
    assert np.mean(np.abs(mean - truth) < 1.96 * deviation) > 0.88
    assert np.median(deviation) < 0.02
    assert_allclose(model.as_function([20.1, 25.3])(NEW[0]), mean[0], atol=1e-8)
    assert_allclose(
        model.sample_y(NEW[:2], 4000, times=[20.1, 25.3]).std(axis=-1), deviation[:2], rtol=0.06
    )

    result = sobol_indices(model, times=days[40:80:10], n_samples=2048)
    assert result.method == "saltelli"
    assert (
        np.abs(result["ST"] - data.total_indices(data.pulse, 4, TIMES[40:80:10]))
        < result["ST_conf"]
    ).all()


def test_alignment_needs_curves_and_components():
    X = design(20, 4)
    with pytest.raises(ValueError, match="align=True needs curves"):
        SpaceTimeGPRegressor(align=True).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="align=True applies to model='components'"):
        SpaceTimeGPRegressor(align=True, model="separable").fit(X, data.pulse(X, TIMES))
