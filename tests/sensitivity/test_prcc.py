import pickle

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_anova_rkhs.sensitivity import prcc


def runs(seed=0, n_runs=60):
    """Correlated inputs, one of them with ties, and three outputs."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_runs, 4)), columns=list("abcd"))
    X["b"] += X["a"]
    X["d"] = X["d"].round()
    return X, np.exp(X.to_numpy() @ rng.normal(size=(4, 3)) + rng.normal(size=(n_runs, 3))).round(1)


def test_estimates_are_the_spartan_authors(shared_data):
    table = pd.read_csv(shared_data / "spartan" / "lhc_summary_hour12.csv")
    published = pd.read_csv(shared_data / "spartan" / "prcc_hour12.csv", index_col=0)
    result = prcc(table.iloc[:, :6], table.iloc[:, 6:])
    assert result["names"] == list(published.index)
    assert result.output_names == ["Velocity", "Displacement"]
    assert_allclose(result["PRCC"], published.filter(like="Estimate"), rtol=0, atol=1e-10)


def test_estimates_p_values_and_intervals_are_pingouins():
    X, Y = runs()
    result = prcc(X, Y)
    for a, name in enumerate(X):
        for j, y in enumerate(Y.T):
            others = list(X.columns.drop(name))
            row = pingouin.partial_corr(X.assign(y=y), name, "y", others, method="spearman")
            _, r, interval, p_value = row.iloc[0]
            assert result["PRCC"][a, j] == pytest.approx(r, abs=1e-12)
            assert result["p_value"][a, j] == pytest.approx(p_value, rel=1e-9)
            assert_allclose([end[a, j] for end in result.interval], interval, atol=0.0051)
            assert result["PRCC_conf"][a, j] == pytest.approx(
                np.abs(interval - r).max(), abs=0.0051
            )


@given(st.integers(0, 1000))
def test_order_and_monotone_changes_of_units_do_not_matter(seed):
    X, Y = runs(seed)
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(len(X)), rng.permutation(4)
    moved = prcc(np.exp(X.iloc[rows, columns]) * [1e-9, 1, 1e9, 3], Y[rows] + 1e9)
    assert_allclose(moved["PRCC"], prcc(X, Y)["PRCC"][columns], atol=1e-12)


def test_constant_input_is_nan_and_changes_nothing():
    X, Y = runs()
    result = prcc(X.assign(fixed=192.53 * (X["a"] + (1 - X["a"]))), Y)
    assert np.isnan(result.to_df().loc["fixed"]).all(axis=None)
    assert_allclose(result.to_df().drop("fixed"), prcc(X, Y).to_df())


def test_constant_times_are_nan_with_one_warning():
    X, Y = runs()
    table = pd.DataFrame(Y, columns=["0", "5", "10"])
    table["0"] = 192.53 * (X["a"] + (1 - X["a"]))
    with pytest.warns(UserWarning, match="'y' at times 0") as caught:
        result = prcc(X, table)
    assert len(caught) == 1
    assert np.isnan(result["PRCC"][:, 0]).all()
    assert_allclose(result["PRCC"][:, 1:], prcc(X, Y)["PRCC"][:, 1:])


@pytest.mark.filterwarnings("error")
def test_output_that_follows_one_input_exactly():
    X, _ = runs()
    result = prcc(X, -np.exp(X["c"]))
    assert_allclose(result["PRCC"], [0, 0, -1, 0], atol=1e-12)
    assert_allclose(result["p_value"], [1, 1, 0, 1], atol=1e-12)


def test_output_and_time_columns_in_any_order_match_an_array():
    X, Y = runs()
    cube = np.stack([Y, -Y], axis=2)
    columns = pd.MultiIndex.from_product([["1", "2", "7"], ["up", "down"]]).swaplevel()
    result = prcc(X, pd.DataFrame(cube.reshape(len(X), -1), columns=columns))
    assert (list(result.times), result.output_names) == ([1, 2, 7], ["up", "down"])
    assert_array_equal(result["PRCC"], prcc(X, cube)["PRCC"])
    assert pickle.loads(pickle.dumps(result)).to_df().equals(result.to_df())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, Y: (X[:5], Y[:5]), "more rows than inputs: at least 6"),
        (lambda X, Y: (X.assign(e=-(X["c"] ** 3)), Y), "ranks of 'c', 'e' are collinear"),
        (lambda X, Y: (X, np.where(np.arange(60)[:, None] == 7, np.inf, Y)), "Y .* rows 7"),
        (lambda X, Y: (X.drop(3).reindex(X.index), Y), "X .* rows 3"),
        (lambda X, Y: (X.assign(b="0,5"), Y), "not numbers: 'b'"),
        (lambda X, Y: (X, Y[1:]), "60 rows, but Y has 59"),
        (lambda X, Y: (X["a"], Y), r"shape \(runs, inputs\)"),
        (lambda X, Y: (np.arange(10_002).reshape(2, -1), Y[:2]), "limit of 5,000"),
    ],
)
def test_bad_data_name_their_cause(spoil, message):
    with pytest.raises(ValueError, match=message):
        prcc(*spoil(*runs()))
