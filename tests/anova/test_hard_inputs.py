import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.functions import unit_problem
from sklearn_anova_rkhs import AnovaRKHSRegressor
from sklearn_anova_rkhs.sensitivity import sobol_indices

from .functions import bumpy, design, noisy_sample

SEEDS = st.integers(0, 1000)
TEST = design(100, 3, seed=2000)


def fit(X, y, **options):
    return AnovaRKHSRegressor().fit(X, y, **options)


@given(SEEDS)
def test_row_order_does_not_matter(seed):
    X, y = noisy_sample(40, seed=seed)
    order = np.random.default_rng(seed).permutation(40)
    assert_allclose(fit(X[order], y[order]).predict(TEST), fit(X, y).predict(TEST), atol=1e-9)


@given(SEEDS, st.permutations(range(3)))
def test_column_order_does_not_matter(seed, order):
    X, y = noisy_sample(40, seed=seed)
    assert_allclose(fit(X[:, order], y).predict(TEST[:, order]), fit(X, y).predict(TEST), atol=1e-6)


@given(SEEDS, st.lists(st.integers(-9, 9), min_size=4, max_size=4))
def test_units_do_not_matter(seed, powers):
    X, y = noisy_sample(40, seed=seed)
    units, unit = 10.0 ** np.array(powers[:3]), 10.0 ** powers[3]
    rescaled = fit((X + 3) * units, y * unit).predict((TEST + 3) * units)
    assert_allclose(rescaled / unit, fit(X, y).predict(TEST), atol=1e-6)


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 1e200), (0, 1e-200)])
def test_extreme_outputs(offset, unit):
    X, y = noisy_sample()
    shifted = fit(X, offset + unit * y).predict(TEST)
    assert_allclose((shifted - offset) / unit, fit(X, y).predict(TEST), atol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_input_spread_over_decades(sign):
    X, y = noisy_sample(noise=0)
    model = fit(sign * 10 ** (8 * X - 6), y)
    assert model.score(sign * 10 ** (8 * TEST - 6), bumpy(TEST)) > 0.9999


def test_constant_outputs_are_predicted_exactly():
    X, y = noisy_sample()
    rounded = 192.53 * (1 + 2e-16 * np.random.default_rng(0).integers(-2, 3, len(X)))
    model = fit(X, pd.DataFrame({"moves": y, "zero": 0.0, "level": rounded}))
    mean, deviation = model.predict(TEST, return_std=True)
    assert_allclose(mean[:, 1:], [[0, 192.53]] * len(TEST), rtol=1e-15)
    assert not deviation[:, 1:].any()
    assert_allclose(mean[:, 0], fit(X, y).predict(TEST), atol=1e-9)


def test_a_constant_input_changes_nothing():
    X, y = noisy_sample()
    padded = fit(np.insert(X, 1, 7.0, axis=1), y)
    assert_allclose(padded.predict(np.insert(TEST, 1, -5.0, axis=1)), fit(X, y).predict(TEST))
    assert sobol_indices(padded)["ST"][1] == 0


@pytest.mark.parametrize(
    "options", [{}, {"mu": 0.01}, {"relax": False}, {"kernel": "matern32", "relax": False}], ids=str
)
@pytest.mark.parametrize("n_rows", [1, 2, 3, 6])
def test_very_few_rows(n_rows, options):
    X, y = noisy_sample(n_rows)
    mean, deviation = AnovaRKHSRegressor(**options).fit(X, y).predict(TEST, return_std=True)
    assert np.all(np.abs(mean - y.mean()) <= 5 * np.ptp(y))
    assert np.isfinite(deviation).all()


def test_duplicates_are_weights():
    X, y = noisy_sample()
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = fit(np.repeat(X, counts, axis=0), np.repeat(y, counts))
    weighted = fit(X, y, sample_weight=counts)
    assert_allclose(repeated.predict(TEST, True), weighted.predict(TEST, True), atol=1e-8)
    assert np.abs(weighted.predict(TEST) - fit(X, y).predict(TEST)).max() > 1e-3


def test_duplicates_do_not_flatter_the_fit_of_noise():
    X, y = design(100, 3), np.random.default_rng(5).normal(size=100)
    assert fit(np.tile(X, (3, 1)), np.tile(y, 3)).cv_r2_ < 0.15


def test_replicates_give_the_noise_of_one_run():
    X = np.repeat(design(60, 3), 10, axis=0)
    y = bumpy(X) + 0.3 * np.random.default_rng(1).normal(size=len(X))
    assert fit(X, y).noise_variance_ == pytest.approx(0.09, rel=0.2)


def test_integer_inputs_take_their_own_law():
    levels = np.array([3.0, 0, 4, 1])
    X = np.array([(a, b) for a in (0, 0, 1, 2, 3) for b in range(3)], dtype=float)
    first, second = levels[X[:, 0].astype(int)], X[:, 1] ** 2
    result = sobol_indices(fit(X, first + second))
    assert_allclose(
        result["S1"], np.array([first.var(), second.var()]) / (first + second).var(), atol=1e-6
    )


def test_dependent_inputs_are_predicted():
    rng = np.random.default_rng(0)
    X, test = (rng.dirichlet([2, 2, 2], 200) for _ in range(2))
    model = fit(np.column_stack([X, X[:, 0]]), bumpy(X))
    assert model.score(np.column_stack([test, test[:, 0]]), bumpy(test)) > 0.9999


def test_deviations_have_each_outputs_scale():
    X, y = noisy_sample()
    mean, deviation = fit(X, np.column_stack([y, 1e6 * y])).predict(TEST, return_std=True)
    assert deviation.shape == mean.shape
    assert_allclose(deviation[:, 1], 1e6 * deviation[:, 0], rtol=1e-5)


def test_outside_the_range_a_trend_goes_on_and_is_then_held():
    X = design(50, 2)
    model = fit(X, 2 * X[:, 0])
    x = np.linspace(-5, 5, 2001)
    along = model.predict(np.column_stack([x, 0 * x]))
    near = np.abs(x - 0.5) < 0.75
    assert_allclose(along[near], 2 * x[near], atol=1e-6)
    assert np.abs(np.diff(along)).max() < 1.01 * 2 * (x[1] - x[0])
    assert_allclose(model.predict([[1e300, 0], [-1e300, 0]]), along[[-1, 0]])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_failed_runs_are_named(bad):
    X, y = noisy_sample(20)
    y = pd.Series(y, index=[f"run{i}" for i in range(20)])
    y.iloc[[3, 11]] = bad
    with pytest.raises(ValueError, match="y contains NaN or inf in rows run3, run11"):
        fit(X, y)
    X[5, 1] = bad
    with pytest.raises(ValueError, match="X contains NaN or inf in rows 5"):
        fit(X, np.arange(20))


def test_columns_out_of_order_are_named():
    X, y = noisy_sample(20)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="Out of place: c, b"):
        fit(table, y).predict(table[["a", "c", "b"]])


@pytest.mark.parametrize("dtype", [object, "string"])
@pytest.mark.parametrize("text", ["failed", "0,5"])
def test_text_among_numbers_is_named(text, dtype):
    X, y = noisy_sample(20)
    table = pd.DataFrame(
        {"a": X[:, 0], "dose": pd.Series([text, *map(str, X[1:, 1])], dtype=dtype)}
    )
    with pytest.raises(ValueError, match=f"'dose' .such as '{text}'"):
        fit(table, y)


def test_numbers_in_other_types_give_the_same_fit():
    X, y = noisy_sample(30)
    X[:, 2] = np.arange(30) % 2
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    typed = table.astype({"a": "Float64", "b": str, "c": bool})
    assert_array_equal(fit(typed, list(y)).predict(typed), fit(table, y).predict(table))


def test_a_problem_in_other_units_or_with_other_names_is_refused():
    X, y = noisy_sample(30)
    model = AnovaRKHSRegressor(problem=unit_problem(3))
    with pytest.raises(ValueError, match="far outside the problem's law for 'x0'"):
        make_pipeline(StandardScaler(), model).fit(X, y)
    with pytest.raises(ValueError, match="Only one of them has dose, x2"):
        model.fit(pd.DataFrame(X, columns=["x0", "x1", "dose"]), y)


@pytest.mark.parametrize(
    ("n_rows", "n_inputs", "n_outputs", "message"),
    [
        (10**10, 10, 1, "limit is 50,000,000 values. Set n_obs to 5,000,000"),
        (10**6, 10**6, 1, "inputs; the limit is 500"),
        (10**6, 2, 10**6, "outputs; the limit is 200"),
    ],
)
def test_sizes_past_the_limits_are_refused_before_memory_is_taken(
    n_rows, n_inputs, n_outputs, message
):
    with pytest.raises(ValueError, match=message):
        fit(np.broadcast_to(0.0, (n_rows, n_inputs)), np.broadcast_to(0.0, (n_rows, n_outputs)))
