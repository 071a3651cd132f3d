import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_anova_rkhs._data.scales import choose_scale

EVEN = np.linspace(0, 1, 200)


@pytest.mark.parametrize("values", [10 ** (6 * EVEN - 3), -(10 ** (3 - 6 * EVEN)), 5 + 1e-9 * EVEN])
def test_even_or_logarithmic_values_come_out_even(values):
    assert_allclose(choose_scale(values)(values), EVEN, atol=1e-5)


@pytest.mark.parametrize("law", ["uniform", "normal"])
def test_symmetric_samples_stay_linear(law):
    draw = getattr(np.random.default_rng(0), law)
    assert not any(choose_scale(draw(size=size)).bend for size in (20, 100, 1000) * 10)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_logarithmic_scale_rises_everywhere(sign):
    scale = choose_scale(sign * 10 ** (6 * EVEN - 3))
    assert np.all(np.diff(scale(np.linspace(-1e4, 1e4, 999))) > 0)
