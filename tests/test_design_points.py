import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from sklearn_anova_rkhs._data.design_points import distinct_rows, nested_subset


@given(arrays(np.float64, (12, 3), elements=st.sampled_from([0.0, -0.0, 1.0, 2.5])))
def test_distinct_rows_are_those_of_numpy(X):
    points, position = distinct_rows(X)
    assert_array_equal(points, np.unique(X + 0.0, axis=0))
    assert_array_equal(points[position], X)


def test_subsets_are_nested_and_seeded():
    small, large, other = (nested_subset(100, *rest) for rest in [(10, 0), (30, 0), (10, 1)])
    assert len(set(small)) == 10
    assert set(small) < set(large)
    assert set(small) != set(other)
    assert_array_equal(nested_subset(5, 9, 0), range(5))
