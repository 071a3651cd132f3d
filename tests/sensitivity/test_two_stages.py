import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from benchmarks.functions import unit_problem
from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import (
    multiresolution_sobol,
    orthogonal_array,
    prcc,
    sobol_indices,
    trend_agreement,
)

from .functions import design, shifting

PROBLEM = unit_problem(3)
STEPS = np.arange(1, 61)
X = orthogonal_array(PROBLEM, 32).repeat(2, axis=0)
CURVES = shifting(X, STEPS / 40) + np.random.default_rng(0).normal(0, 0.005, (len(X), len(STEPS)))


def true_index(windows):
    """S1 of x0 for the mean of the curve over each window."""
    angles = [np.arange(first, last + 1) / 40 for first, last in windows]
    early, late = np.array([[np.cos(a).mean() ** 2, np.sin(a).mean() ** 2] for a in angles]).T
    return early / (early + late)


def test_both_stages_have_the_indices_of_their_window_means():
    Y = pd.concat({"up": pd.DataFrame(CURVES), "down": pd.DataFrame(-CURVES)}, axis=1)
    windows = [(1, 10), (11, 50), (51, 60)]
    study = multiresolution_sobol(
        X, Y, PROBLEM, times=STEPS, windows=windows, zoom=1, fine_windows=4
    )
    assert study.coarse.windows == windows
    assert study.fine.windows == [(11, 20), (21, 30), (31, 40), (41, 50)]
    for stage in (study.coarse, pickle.loads(pickle.dumps(study)).fine):
        assert stage.sobol.output_names == ["up", "down"]
        assert_allclose(stage.sobol.times, np.mean(stage.windows, axis=1))
        assert_allclose(stage.sobol["S1"][0].T, [true_index(stage.windows)] * 2, atol=0.01)
        assert stage.prcc.degrees_of_freedom == 32 - 4
        assert (stage.prcc["PRCC"][0, 0] * [1, -1] > 0.9).all()
        assert stage.agreement["agreement"].shape == (3, len(stage.windows) - 1, 2)


def test_times_of_the_estimator_are_those_of_the_curves():
    estimator = SpaceTimeGPRegressor(times=STEPS)
    study = multiresolution_sobol(X, CURVES, PROBLEM, fine_windows=2, estimator=estimator)
    assert study.coarse.windows == [(1, 20), (21, 40), (41, 60)]
    with pytest.raises(ValueError, match="several outputs, `estimator` must be"):
        multiresolution_sobol(X, np.dstack([CURVES, CURVES]), estimator=LinearRegression())


def test_heatmap_cells_span_their_windows():
    options = {"windows": [(1, 4), (5, 50), (51, 60)], "estimator": LinearRegression()}
    stage = multiresolution_sobol(X, CURVES, PROBLEM, times=STEPS, **options).coarse
    for result in (stage.sobol, stage.prcc):
        mesh = result.plot(Figure().subplots(), kind="heatmap").collections[0]
        assert_allclose(mesh.get_coordinates()[0, :, 0], [1, 4.5, 50.5, 60])


def test_default_zoom_and_unsorted_dates():
    dates = pd.date_range("2020-03-01", periods=60)
    Y = pd.DataFrame(CURVES * STEPS, columns=dates).iloc[:, ::-1]
    study = multiresolution_sobol(X, Y, PROBLEM)
    assert (study.zoom, len(study.fine.windows)) == (2, 10)
    assert study.coarse.windows[1] == (dates[20], dates[39])
    listed = multiresolution_sobol(X, Y, PROBLEM, fine_windows=[("2020-03-02", "2020-03-05")])
    assert (listed.zoom, listed.fine.windows) == (0, [(dates[1], dates[4])])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"windows": [(1, 10), (70, 80)]}, r"from 1 to 60 .* one is \(70, 80\)"),
        ({"windows": [(11, 20), (1, 10)]}, "later than the one before"),
        ({"windows": [10, 20]}, r"\(first, last\) pairs"),
        ({"windows": 0}, "positive number"),
        ({"zoom": 3}, "from 0 to 2"),
        ({"zoom": 0, "fine_windows": [(15, 25)]}, "from 1 to 20 and no others"),
    ],
)
def test_bad_windows(options, message):
    with pytest.raises(ValueError, match=message):
        multiresolution_sobol(
            X, CURVES, PROBLEM, times=STEPS, estimator=LinearRegression(), **options
        )


@pytest.fixture
def results():
    times, runs = np.arange(1, 9), design(unit_problem(2), 20)
    sobol = sobol_indices(lambda X: shifting(X, times), unit_problem(2), times=times, n_samples=16)
    return sobol, prcc(runs, shifting(runs, times))


def test_agreement_labels(results):
    sobol, correlations = results
    sobol["ST"][0] = 0.5 + np.cumsum([0, 0.005, 0.1, -0.1, 0.1, 0.005, 0.1, np.nan])
    correlations["p_value"][0] = 0.5 - np.cumsum([0, -0.005, 0.2, -0.2, 0.005, 0.2, -0.2, 0])
    agreement = trend_agreement(sobol, correlations)
    assert_array_equal(agreement["agreement"][0], [1, 1, 1, 0, 0, -1, np.nan])
    assert list(agreement.to_df().loc["x0"].index) == list(range(2, 9))


def test_agreement_needs_matching_results(results):
    sobol, correlations = results
    runs = design(unit_problem(2), 20)
    with pytest.raises(TypeError, match="sobol_indices first"):
        trend_agreement(correlations, sobol)
    with pytest.raises(ValueError, match="shapes"):
        trend_agreement(sobol.aggregate(), correlations)
    with pytest.raises(ValueError, match="times differ"):
        trend_agreement(sobol, prcc(runs, shifting(runs, sobol.times), times=sobol.times * 2))
    with pytest.raises(ValueError, match="same inputs"):
        trend_agreement(sobol, prcc(pd.DataFrame(runs, columns=["u", "v"]), runs))


def test_one_heatmap_holds_the_fine_windows_in_place_of_their_coarse_one():
    windows = [(1, 10), (11, 50), (51, 60)]
    study = multiresolution_sobol(
        X, CURVES, PROBLEM, times=STEPS, windows=windows, zoom=1, fine_windows=2
    )
    (mesh,) = study.plot(Figure().subplots(), index="S1").collections
    assert_allclose(mesh.get_coordinates()[0, :, 0], [1, 10.5, 30.5, 50.5, 60])
    truth = true_index([(1, 10), (11, 30), (31, 50), (51, 60)])
    assert_allclose(mesh.get_array()[0], truth, atol=0.01)
    assert "ST_conf" in repr(study)
