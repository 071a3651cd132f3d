from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_anova_rkhs._core.product_form import add_product_sums
from sklearn_anova_rkhs._data.laws import InputLaw
from sklearn_anova_rkhs.sensitivity import sobol_indices
from sklearn_anova_rkhs.sensitivity._exact import exact_variances

from .fakes import LEVELS, RandomProducts

MODELS = {
    "dense": lambda: RandomProducts(5, 150, 3, 40),
    "dense, a component for each time": lambda: RandomProducts(5, 150, 6, 6),
    "sparse": lambda: RandomProducts(6, 300, 1, 1, density=0.3),
    "sparse and centred": lambda: RandomProducts(6, 300, 2, 2, density=0.3, centred=True),
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]()


def test_every_index_matches_brute_force(model):
    result = model.exact_indices()
    inputs = range(model.terms.shape[1])
    for a in inputs:
        assert_allclose(result["S1"][a], model.closed_index([a]), atol=1e-12)
        assert_allclose(result["ST"][a], 1 - model.closed_index(set(inputs) - {a}), atol=1e-12)
    for j, pair in enumerate(combinations(inputs, 2)):
        assert_allclose(result["S2"][j], model.own_index(pair), atol=1e-12)
    own = np.array([model.own_index(triple) for triple in combinations(inputs, 3)])
    assert_allclose(result["index"], own, atol=1e-12)


def test_groups_of_inputs_match_brute_force(model):
    inputs = set(range(model.terms.shape[1]))
    units = [(0, 2, 3), (1,), tuple(inputs - {0, 1, 2, 3})]
    found = model.exact_indices(units)
    for j, unit in enumerate(units):
        assert_allclose(found["S1"][j], model.closed_index(unit), atol=1e-12)
        assert_allclose(found["ST"][j], 1 - model.closed_index(inputs - set(unit)), atol=1e-12)
    for j, (u, v) in enumerate(combinations(units, 2)):
        expected = model.closed_index(u + v) - model.closed_index(u) - model.closed_index(v)
        assert_allclose(found["S2"][j], expected, atol=1e-12)


def test_sums_of_products_add():
    first, second = RandomProducts(4, 30, 2, 3, density=0.5), RandomProducts(4, 20, 1, 3, seed=1)
    laws, units = [InputLaw(LEVELS, np.full(4, 0.25))] * 4, [(a,) for a in range(4)]
    found = exact_variances(
        [add_product_sums([first.part, second.part], 4, 3)], laws, units, False, []
    )
    values = first.grid_values + second.grid_values
    assert_allclose(found["total"][0, :, 0], values.var(axis=(0, 1, 2, 3)))
    assert_allclose(found["S1"][2, :, 0], values.mean(axis=(0, 1, 3)).var(axis=0))


def test_sampling_agrees_within_its_intervals():
    model = RandomProducts(5, 20, 3, 4, density=0.5)
    exact, sampled = (
        model.exact_indices(),
        sobol_indices(lambda X: model.predict(np.asarray(X)), dict.fromkeys("abcde", LEVELS)),
    )
    assert sampled.method == "saltelli"
    for key, rows in (("S1", ...), ("ST", ...), ("S2", np.triu_indices(5, 1))):
        assert (np.abs(exact[key] - sampled[key][rows]) <= 2 * sampled[f"{key}_conf"][rows]).all()
    assert sampled["ST_conf"].max() < 0.06
