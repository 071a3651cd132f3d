"""What the plots of the space-time model draw."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs.plotting import CurveDisplay, LeaveOneOutDisplay

from .curves import TIMES, noisy_runs, to_long

X, Y = noisy_runs(15, replicates=2)
NAME = r"_cost $\nonsense$"
TABLE = pd.concat({"a": pd.DataFrame(-Y), NAME: pd.DataFrame(Y)}, axis=1)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def pipeline():
    return make_pipeline(StandardScaler(), SpaceTimeGPRegressor()).fit(X, TABLE)


def test_curves_bands_and_runs(pipeline):
    display = CurveDisplay.from_estimator(pipeline, X[:4], TABLE[:4], output=NAME)
    display.figure_.canvas.draw()
    mean, deviation = pipeline.predict(X[[0, 2]], return_std=True, include_noise=True)
    assert_allclose([line.get_ydata() for line in display.lines_], mean[:, 12:])
    assert_allclose(display.high - display.mean, 1.96 * deviation[:, 12:], rtol=1e-3)
    assert_allclose([line.get_ydata() for line in display.ax_.lines[2:]], Y[:4])
    with pytest.raises(ValueError, match="15 distinct design points"):
        CurveDisplay.from_estimator(pipeline, X)


def test_curves_of_a_long_table_with_dates():
    table, y = to_long(X, Y, pd.date_range("2020-03-01", periods=len(TIMES)))
    model, ax = SpaceTimeGPRegressor(time_column="t").fit(table, y), plt.subplots()[1]
    display = CurveDisplay.from_estimator(model, table[:24], y[:24], ax=ax)
    assert display.ax_ is ax
    assert_allclose(display.lines_[0].get_ydata(), model.predict(table[:12]))
    assert_allclose(np.sort(ax.lines[1].get_ydata()), np.sort(y[:24]))


def test_leave_one_out_plots(pipeline):
    mean, residuals = (table[:, 12:].ravel() for table in pipeline[-1].leave_one_out())
    display = LeaveOneOutDisplay.from_estimator(pipeline, output=1)
    display.figure_.canvas.draw()
    order = Y.ravel().argsort()
    assert_allclose(display.scatter_.get_offsets().T, [Y.ravel()[order], mean[order]])
    normal, found = display.plot(kind="quantiles").scatter_.get_offsets().T
    assert_allclose(found, np.sort(residuals))
    assert_allclose(normal.std(), 1, atol=0.01)
    with pytest.raises(ValueError, match="no output 'b'"):
        LeaveOneOutDisplay.from_estimator(pipeline, output="b")
