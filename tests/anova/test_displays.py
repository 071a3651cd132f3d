import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_anova_rkhs import AnovaRKHSRegressor, anova_rkhs_path
from sklearn_anova_rkhs.plotting import EffectsDisplay, LassoPathDisplay

from .functions import design, noisy_sample

NAMES = ["_rate", r"cost in $ per $\bad", "c"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_path_display_draws_the_path_with_names_as_typed():
    X, y = noisy_sample()
    ax = plt.subplots()[1]
    display = LassoPathDisplay.from_estimator(
        AnovaRKHSRegressor(), pd.DataFrame(X, columns=NAMES), y, ax=ax
    )
    display.figure_.canvas.draw()
    assert display.ax_ is ax
    assert_allclose(display.loss_line_.get_ydata(), display.path.held_out_loss)
    assert display.lines_["_rate"].get_ydata()[-1] == display.path.shares["_rate"].iloc[-1]
    assert "_rate" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_effects_are_the_functions_own_terms():
    X = design(100, 3)
    Y = pd.DataFrame({"other": X[:, 2], "product": X[:, 0] * X[:, 1] ** 2})
    problem = {"names": NAMES, "bounds": [[0, 1]] * 3}
    model = AnovaRKHSRegressor(problem=problem).fit(pd.DataFrame(X, columns=NAMES), Y)
    display = EffectsDisplay.from_estimator(model, ["_rate", (1, 0), "c"], output="product")
    display.figure_.canvas.draw()
    x, effect = display.axes_[0].lines[-1].get_data()
    assert_allclose(effect, (x - 1 / 2) / 3, atol=1e-5)
    b, a = display.effects[1].grids
    assert_allclose(display.effects[1].values, np.outer(b**2 - 1 / 3, a - 1 / 2), atol=1e-5)
    assert not display.effects[2].values.any()

    assert len(EffectsDisplay.from_estimator(model, output=1).axes_) == 3
    with pytest.raises(ValueError, match="Choose an `output` from other, product"):
        EffectsDisplay.from_estimator(model)
    with pytest.raises(ValueError, match="no input 'rate'"):
        EffectsDisplay.from_estimator(model, ["rate"], output=0)


def test_norms_and_relative_loss_are_in_the_outputs_own_units():
    X, y = noisy_sample()
    plain, moved = (anova_rkhs_path(X, own, [0.1, 0.01]) for own in (y, 10 * y + 1e4))
    assert_allclose(moved.norms, 10 * plain.norms, rtol=1e-2, atol=1e-3)
    # So far from 0, the norm of y is that of its mean.
    expected = np.sqrt(moved.held_out_loss) * 10 * y.std() / (1e4 + 10 * y.mean())
    assert_allclose(moved.relative_loss, expected, rtol=5e-3)
    display = LassoPathDisplay(moved).plot(kind="norms")
    assert_allclose(display.loss_line_.get_ydata(), moved.relative_loss)
