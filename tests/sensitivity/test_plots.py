from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.functions import unit_problem
from sklearn_anova_rkhs.plotting import AgreementDisplay, SensitivityDisplay
from sklearn_anova_rkhs.sensitivity import prcc, sobol_indices, trend_agreement

from .functions import ISHIGAMI, design, ishigami, shifting

NAMES = [r"_cost in $\bad per $", *(f"rate_{a}" for a in range(39))]
PROBLEM = unit_problem(40) | {"names": NAMES}
ANGLES = np.array([0.9, 0.1, 0.5, 1.4])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def two_outputs(X):
    return np.stack([shifting(X, ANGLES), shifting(X[:, 5:], ANGLES)], axis=2)


@pytest.fixture(scope="module")
def sobol():
    return sobol_indices(two_outputs, PROBLEM, times=ANGLES, n_samples=256, second_order=False)


@pytest.fixture(scope="module")
def correlations():
    X = design(PROBLEM, 100)
    return prcc(X, two_outputs(X), PROBLEM, times=ANGLES)


def test_bars_show_each_index_and_its_interval():
    ax = plt.subplots()[1]
    display = SensitivityDisplay.from_estimator(ishigami, ISHIGAMI, ax=ax)
    result = display.result
    assert display.ax_ is ax
    assert_allclose([bar.get_width() for bar in ax.patches], [*result["S1"], *result["ST"]])
    ends = np.array(ax.collections[1].get_segments())[..., 0].T
    assert_allclose(ends, [result["ST"] - result["ST_conf"], result["ST"] + result["ST_conf"]])


def test_curves_follow_time_and_name_the_inputs_that_matter(sobol):
    ax = sobol.plot(output="y0")
    ax.figure.canvas.draw()
    labels = [text.get_text().replace(r"\$", "$") for text in ax.get_legend().get_texts()]
    assert sorted(labels) == sorted([*NAMES[:2], "38 more"])
    line = ax.lines[38 + labels.index(NAMES[0])]
    assert_allclose(line.get_xydata().T, [np.sort(ANGLES), sobol["ST"][0, ANGLES.argsort(), 0]])


@pytest.mark.parametrize("kind", ["bars", "heatmap", "agreement"])
def test_forty_names_do_not_overlap(sobol, correlations, kind):
    ax = plt.subplots(figsize=(5, 4), layout="constrained")[1]
    if kind == "agreement":
        AgreementDisplay(trend_agreement(sobol, correlations)).plot(ax, output=1)
    else:
        sobol.plot(ax, kind=kind, output=1)
    ax.figure.canvas.draw()
    labels = ax.get_yticklabels()
    assert [label.get_text().replace(r"\$", "$") for label in labels] == NAMES
    boxes = [label.get_window_extent() for label in labels]
    assert all(upper.y0 > lower.y1 - 1 for upper, lower in pairwise(boxes))


def test_heatmaps_hold_the_values_of_each_output(correlations):
    for j, ax in enumerate(correlations.plot(kind="heatmap")):
        assert_allclose(ax.collections[0].get_array(), correlations["PRCC"][:, ANGLES.argsort(), j])
        assert ax.get_title() == f"y{j}"


@pytest.mark.parametrize("kind", ["curves", "heatmap"])
@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-03-01", periods=4),
        pd.date_range("2020-03-01", periods=4, tz="Europe/Paris"),
        pd.to_timedelta([1, 2, 5, 9], unit="h"),
        ["2020-03-01", "2020-03-05", "2020-04-01", "2020-04-02"],
    ],
)
def test_any_kind_of_time_label(kind, times):
    X = design(unit_problem(2), 20)
    result = prcc(X, shifting(X, ANGLES), times=times)
    ax = result.plot(kind=kind)
    ax.figure.canvas.draw()
    drawn = ax.lines[0].get_ydata() if kind == "curves" else ax.collections[0].get_array()[0]
    assert any(np.allclose(drawn, row) for row in result["PRCC"])


def test_many_outputs_without_time_make_one_heatmap():
    X = design(unit_problem(2), 20)
    result = prcc(X, shifting(X, np.linspace(0.1, 1, 100)))
    assert_allclose(result.plot().collections[0].get_array(), result["PRCC"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "kind must be"),
        ({"index": "PRCC"}, r"one of \['S1', 'ST'\]"),
        ({"output": "deaths"}, "Choose from y0, y1"),
        ({}, "Choose one with `output`"),
    ],
)
def test_bad_options(sobol, options, message):
    with pytest.raises(ValueError, match=message):
        sobol.plot(plt.subplots()[1], **options)
