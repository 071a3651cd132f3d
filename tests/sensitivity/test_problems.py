import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from SALib import ProblemSpec
from scipy import stats

from sklearn_anova_rkhs._data.laws import empirical_law
from sklearn_anova_rkhs._data.problems import read_problem

CLEAN = {"names": ["a", "b"], "bounds": [[0.001, 1.0], [2.0, 3.0]]}


@pytest.mark.parametrize(
    ("dist", "bounds", "law"),
    [
        ("unif", [-1, 3], stats.uniform(-1, 4)),
        ("logunif", [1e-6, 10], stats.loguniform(1e-6, 10)),
        ("norm", [5, 2], stats.norm(5, 2)),
        ("lognorm", [1, 0.7], stats.lognorm(0.7, scale=np.e)),
        ("truncnorm", [0, 3, 1, 2], stats.truncnorm(-0.5, 1, 1, 2)),
        ("triang", [1, 5, 0.3], stats.triang(0.3, 1, 4)),
        ("triang", [-5, -1, 0.3], stats.triang(0.3, -5, 4)),
        ("weibull", [1.5, 2, 1], stats.weibull_min(1.5, 1, 2)),
    ],
)
def test_quadrature_has_the_moments_of_each_salib_law(dist, bounds, law):
    (rule,) = read_problem({"names": ["a"], "bounds": [bounds], "dists": [dist]}).marginals
    assert_allclose(
        [rule.weights @ rule.nodes**p for p in (0, 1, 2)], [1, law.mean(), law.moment(2)], rtol=1e-5
    )


@pytest.mark.parametrize("n_values", [7, 20_000])
def test_empirical_law_keeps_weighted_moments(n_values):
    rng = np.random.default_rng(0)
    values, weights = rng.lognormal(size=n_values), rng.integers(1, 4, n_values) * 1.0
    rule = empirical_law(values, weights)
    assert len(rule.nodes) <= 512
    for power in (1, 2, 3):
        expected = np.average(values**power, weights=weights)
        assert rule.weights @ rule.nodes**power == pytest.approx(expected)


@pytest.mark.parametrize(
    "problem",
    [
        {"names": np.array(["a", "b"]), "bounds": np.array(CLEAN["bounds"]), "groups": []},
        CLEAN | {"dists": np.array(["unif", "unif"]), "groups": [np.nan, None], "num_vars": 2},
        CLEAN | {"bounds": [["1e-3", "1"], (2, 3)], "dists": None},
        {"names": pd.Series(["a", "b"], index=[5, 3]), "bounds": pd.DataFrame(CLEAN["bounds"])},
        ProblemSpec(CLEAN),
    ],
)
def test_problems_as_users_write_them_read_alike(problem):
    found, clean = read_problem(problem), read_problem(CLEAN)
    assert (found.names, found.groups) == (clean.names, clean.groups)
    assert [law.distribution for law in found.marginals] == [
        law.distribution for law in clean.marginals
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bounds": [[0, 1], [3, 2]]}, "'b'.*lower bound must be less"),
        ({"bounds": [[0, 1], [2, 3]], "dists": ["logunif", "unif"]}, "'a'.*must be > 0"),
        ({"bounds": [[0, 1], [2, 0]], "dists": ["unif", "norm"]}, "'b'.*mean, deviation"),
        ({"bounds": [[0, 1], [900, 30]], "dists": ["unif", "lognorm"]}, "'b'.*of the logarithm"),
        ({"bounds": [[0, 1], [2, 4, 3]], "dists": ["unif", "triang"]}, "'b'.*fraction"),
        ({"dists": ["unif", "truncnorm"]}, "'b'.*4 finite numbers"),
        ({"bounds": [[0, 1], [0, 1, 0.5]]}, "'b'.*2 finite numbers"),
        ({"bounds": [[0, np.inf], [2, 3]]}, "'a'.*finite"),
        ({"bounds": [[0, 1], [None, 3]]}, "'b'.*finite"),
        ({"bounds": [[0, "0,5"], [2, 3]]}, "'a'.*0,5"),
        ({"bounds": [0, 1]}, "'a' has bounds 0"),
        ({"bounds": [[0, 1]]}, "2 names, but 1 'bounds'"),
        ({"bounds": None}, "no 'bounds'"),
        ({"dists": ["unif", "normal"]}, "'b' has the law 'normal'. Choose from unif"),
        ({"dists": "norm"}, "'dists' must be a list"),
        ({"dist": ["unif", "norm"]}, "spells 'dists'"),
        ({"groups": ["g"]}, "2 names, but 1 'groups'"),
        ({"names": ["a", "a"]}, "more than once: a"),
        ({"corr": np.eye(2)}, "'corr' key.*shapley_effects"),
        ({"num_vars": 3}, "num_vars=3"),
    ],
)
def test_faulty_problems_name_the_fault(change, message):
    with pytest.raises(ValueError, match=message):
        read_problem(CLEAN | change)


def test_bounds_alone_are_not_a_problem():
    with pytest.raises(TypeError, match="must be a SALib problem"):
        read_problem(CLEAN["bounds"])
