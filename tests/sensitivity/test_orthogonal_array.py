from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from SALib import ProblemSpec

from sklearn_anova_rkhs.sensitivity import orthogonal_array


@pytest.mark.parametrize(
    ("n_inputs", "n_levels", "asked", "n_runs"),
    [
        (25, 4, None, 128),
        (41, 4, None, 128),
        (21, 4, None, 64),
        (9, 4, None, 32),
        (7, 2, None, 8),
        (13, 3, None, 27),
        (6, 5, None, 25),
        (9, 8, None, 64),
        (10, 9, None, 81),
        (4, 4, 256, 256),
        (6, 4, 1024, 1024),
        (1, 4, None, 4),
    ],
)
def test_distinct_runs_hold_every_pair_of_levels_equally_often(n_inputs, n_levels, asked, n_runs):
    levels = orthogonal_array(n_inputs, asked, n_levels=n_levels)
    assert np.unique(levels, axis=0).shape == levels.shape == (n_runs, n_inputs)
    for u, v in combinations(levels.T, 2):
        assert (np.bincount(u * n_levels + v) == n_runs // n_levels**2).all()


def test_levels_follow_the_problem_through_a_spec():
    bounds, dists = [[0, 3], [1, 1000], [0, 1]], ["unif", "logunif", "norm"]
    spec = ProblemSpec(names=list("abc"), bounds=bounds, dists=dists).sample(orthogonal_array, 32)
    levels = [np.unique(column) for column in spec.samples.T]
    assert_allclose(
        levels, [[0, 1, 2, 3], [1, 10, 100, 1000], [-1.96, -0.408, 0.408, 1.96]], atol=1e-3
    )


def test_seed_fixes_the_design():
    assert_array_equal(orthogonal_array(9), orthogonal_array(9))
    assert (orthogonal_array(9) != orthogonal_array(9, random_state=1)).any()


@pytest.mark.parametrize(
    ("arguments", "n_levels", "message"),
    [
        ((25, 100), 4, r"one of \[128, 256"),
        ((25, 64), 4, r"one of \[128, 256"),
        ((5,), 6, "prime or a power"),
        ((0,), 4, "from 1 to 1000"),
        ((10**9,), 4, "from 1 to 1000"),
        ((500,), 64, "limit of 16,384 runs. Lower n_levels"),
    ],
)
def test_impossible_arrays_are_refused(arguments, n_levels, message):
    with pytest.raises(ValueError, match=message):
        orthogonal_array(*arguments, n_levels=n_levels)
