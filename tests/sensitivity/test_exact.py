from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_anova_rkhs.sensitivity import _exact, sobol_indices

from .fakes import RandomProducts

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
    result = sobol_indices(model)
    inputs = range(model.terms.shape[1])
    assert result.method == "exact"
    for a in inputs:
        assert_allclose(result["S1"][a], model.closed_index([a]), atol=1e-12)
        assert_allclose(result["ST"][a], 1 - model.closed_index(set(inputs) - {a}), atol=1e-12)
    for pair in combinations(inputs, 2):
        assert_allclose(result["S2"][pair], model.own_index(pair), atol=1e-12)
    own = np.concatenate([model.own_index(triple) for triple in combinations(inputs, 3)])
    assert_allclose(result.groups["index"], own, atol=1e-12)


def test_groups_of_inputs_match_brute_force(model):
    form = model.product_form()
    inputs = set(range(model.terms.shape[1]))
    units = [(0, 2, 3), (1,), tuple(inputs - {0, 1, 2, 3})]
    rng = np.random.default_rng(0)
    found = _exact.exact_variances(form, form.inputs.laws, units, True, rng).indices()
    for j, unit in enumerate(units):
        assert_allclose(found["S1"][j], model.closed_index(unit), atol=1e-12)
        assert_allclose(found["ST"][j], 1 - model.closed_index(inputs - set(unit)), atol=1e-12)
    for j, (u, v) in enumerate(combinations(units, 2)):
        expected = model.closed_index(u + v) - model.closed_index(u) - model.closed_index(v)
        assert_allclose(found["S2"][j], expected, atol=1e-12)


def test_pairs_past_the_budget_stay_exact_with_wider_intervals(monkeypatch):
    model = MODELS["dense"]()
    full = sobol_indices(model).pairs
    monkeypatch.setattr(_exact, "_OPERATIONS", 1)
    bounded = sobol_indices(model).pairs
    assert_allclose(bounded["S2"], full["S2"], atol=1e-12)
    assert (bounded["S2_conf"] > full["S2_conf"]).all()


def test_form_evaluates_to_the_prediction(model):
    X = np.random.default_rng(0).normal(size=(50, model.terms.shape[1]))
    assert_allclose(model.product_form().evaluate(X), model.predict(X), atol=1e-10)


def test_sampling_agrees_within_its_intervals():
    model = RandomProducts(5, 20, 3, 4, density=0.5)
    exact, sampled = sobol_indices(model), sobol_indices(model, method="saltelli")
    assert sampled.method == "saltelli"
    for key in ("S1", "ST", "S2"):
        assert not (np.abs(exact[key] - sampled[key]) > 2 * sampled[f"{key}_conf"]).any()
    assert sampled["ST_conf"].max() < 0.06
