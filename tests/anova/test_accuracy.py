import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_squared_error

from benchmarks import functions as known
from benchmarks.functions import unit_problem
from sklearn_anova_rkhs import AnovaRKHSRegressor
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .functions import bumpy, design, noisy_sample


@pytest.mark.parametrize(
    ("function", "indices", "shape", "most_error"),
    [
        (known.g_function, known.g_indices, (1000, 10), 5e-4),
        (known.ishigami, known.ishigami_indices, (200, 3), 1e-6),
    ],
)
def test_analytic_functions_with_default_settings(function, indices, shape, most_error):
    X, test = design(*shape), np.random.default_rng(1).random((5000, shape[1]))
    model = AnovaRKHSRegressor().fit(X, function(X))
    assert mean_squared_error(function(test), model.predict(test)) < most_error
    result = sobol_indices(model, unit_problem(shape[1]))
    assert_allclose([result["S1"], result["ST"]], indices(), atol=1e-3)


def test_exact_indices_match_saltelli_on_the_same_model():
    model = AnovaRKHSRegressor(problem=unit_problem(3)).fit(*noisy_sample(noise=0.2))
    exact, sampled = (sobol_indices(model, method=method) for method in ("exact", "saltelli"))
    assert_allclose([exact["S1"], exact["ST"]], [sampled["S1"], sampled["ST"]], atol=5e-3)


@pytest.mark.parametrize(("n_inputs", "group"), [(40, (3, 31)), (12, (0, 5, 9)), (6, (0, 1, 3, 4))])
def test_finds_an_interaction_with_no_main_effects(n_inputs, group):
    X = design(200, n_inputs)
    y = np.prod(2 * X[:, group] - 1, axis=1)
    assert AnovaRKHSRegressor(problem=unit_problem(n_inputs)).fit(X, y).groups_ == [group]


@pytest.mark.parametrize("max_order", [1, 2])
def test_max_order_is_kept(max_order):
    X = design(100, 3)
    model = AnovaRKHSRegressor(max_order=max_order).fit(X, X.prod(axis=1))
    assert max(map(len, model.groups_)) == max_order


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": kernel}
        for kernel in ("matern12", "matern52", "gaussian", "brownian", "polynomial")
    ]
    + [{"length_scale": [0.5, 1, 1]}, {"relax": False}, {"gamma": 0.01}],
    ids=str,
)
def test_other_settings_fit_well(options):
    test = design(300, 3, seed=1)
    assert AnovaRKHSRegressor(**options).fit(*noisy_sample()).score(test, bumpy(test)) > 0.97


def test_intervals_for_the_mean_cover_it():
    test, covered = design(200, 3, seed=99), []
    for seed in range(12):
        model = AnovaRKHSRegressor().fit(*noisy_sample(noise=0.1, seed=seed))
        mean, deviation = model.predict(test, return_std=True)
        covered.append(np.abs(mean - bumpy(test)) < 1.96 * deviation)
    assert 0.88 < np.mean(covered) < 0.99


def test_components_are_the_hoeffding_terms():
    X, test = design(100, 2), design(50, 2, seed=1)
    model = AnovaRKHSRegressor(problem=unit_problem(2)).fit(X, X[:, 0] * X[:, 1] ** 2)
    a, b = test[:, 0] - 1 / 2, test[:, 1] ** 2 - 1 / 3
    terms = model.components(test)
    assert list(terms.columns) == ["intercept", "x0", "x1", "x0:x1"]
    assert_allclose(terms, np.column_stack([0 * a + 1 / 6, a / 3, b / 2, a * b]), atol=1e-5)
    assert_allclose(terms.sum(axis=1), model.predict(test), atol=1e-12)


def test_many_rows_are_all_used():
    """Past the samples on which terms are chosen, the error still falls as 1 / rows."""
    X, y = noisy_sample(150_000, noise=1.0)
    test = design(2000, 3, seed=1)
    model = AnovaRKHSRegressor().fit(X, y)
    assert mean_squared_error(bumpy(test), model.predict(test)) < 30 / len(X)
    assert model.noise_variance_ == pytest.approx(1, rel=0.02)


def test_a_plateau_with_a_rare_cliff_stays_bounded():
    rng = np.random.default_rng(0)
    X, test = (rng.normal(size=(n, 1)) + 0.5 * rng.normal(size=(n, 4)) for n in (600, 5000))
    model = AnovaRKHSRegressor().fit(X, np.clip(12 - 3 * (X[:, 0] + X[:, 1]), 0, 1))
    assert np.abs(model.predict(test) - 0.5).max() < 2
    assert model.score(test, np.clip(12 - 3 * (test[:, 0] + test[:, 1]), 0, 1)) > 0.5


@pytest.mark.parametrize("rare_region", [False, True])
def test_a_samples_gram_matrix_gives_the_fit_of_all_the_rows(rare_region, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((70_000, 2)) ** [-0.3 if rare_region else 1, 1]
    y = np.sin(3 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, len(X))
    model = AnovaRKHSRegressor(input_scale="linear")
    exact, deviation = model.fit(X, y).predict(X, return_std=True)
    monkeypatch.setattr("sklearn_anova_rkhs.anova._search.terms._GRAM_ROWS", 2048)
    gaps = np.abs(model.fit(X, y).predict(X) - exact)
    assert np.max(gaps / deviation) < 0.5
    assert gaps.any() != rare_region  # the sample is used only where it can be trusted
