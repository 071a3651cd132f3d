import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_anova_rkhs import AnovaRKHSRegressor, anova_rkhs_path

from .dense_reference import dense_components
from .functions import bumpy, design, noisy_sample


@pytest.mark.parametrize(
    ("penalty", "kernel", "mu", "gamma", "max_order"),
    [
        ("rkhs", "matern32", 0.02, 0.0, 2),
        ("rkhs", "matern52", 0.01, 0.05, 3),
        ("rkhs", "gaussian", 0.01, 0.0, 2),
        ("rkhs", "matern12", 0.1, 0.0, 1),
        ("rkhs", "brownian", 0.1, 0.0, 1),
        ("rkhs", "polynomial", 0.05, 0.0, 2),
        ("coef", "matern32", 0.05, 0.0, 2),
        ("coef", "gaussian", 0.02, 0.05, 2),
        ("empirical", "linear", 0.1, 0.0, 3),
        ("empirical", "linear", 0.05, 0.1, 2),
        ("empirical", "polynomial", 0.1, 0.0, 1),
    ],
)
def test_matches_the_direct_solve(penalty, kernel, mu, gamma, max_order):
    X, y = noisy_sample(40 if penalty == "empirical" else 24, noise=0.1)
    length_scale = 1.0 if kernel == "polynomial" else 0.5
    options = {
        "mu": mu,
        "gamma": gamma,
        "penalty": penalty,
        "kernel": kernel,
        "length_scale": length_scale,
        "max_order": max_order,
    }
    model = AnovaRKHSRegressor(relax=False, **options).fit(X, y)
    found = dict(zip(model.groups_, model.components(X).to_numpy().T[1:], strict=True))
    expected = dense_components(X, y, **options)
    assert sum(values.std() > 0.05 * y.std() for values in expected.values()) >= 2
    for group, values in expected.items():
        assert_allclose(found.get(group, 0.0), values, atol=2e-3 * y.std(), err_msg=str(group))


@pytest.mark.parametrize("relax", [True, False])
def test_larger_mu_keeps_fewer_groups_down_to_the_mean(relax):
    X, y = noisy_sample()
    models = [AnovaRKHSRegressor(mu, relax=relax).fit(X, y) for mu in (1e-3, 0.7, 10)]
    assert {(0,), (1,), (0, 1)} <= set(models[0].groups_)
    assert len(models[0].groups_) > len(models[1].groups_) > 0
    assert models[2].groups_ == []
    assert_allclose(models[2].predict(X), y.mean())


def test_relaxing_removes_the_shrinkage():
    X, y = noisy_sample()
    test = design(500, 3, seed=1)
    shrunk, relaxed = (AnovaRKHSRegressor(0.1, relax=relax).fit(X, y) for relax in (False, True))
    assert 1 - relaxed.score(test, bumpy(test)) < (1 - shrunk.score(test, bumpy(test))) / 2


def test_automatic_mu_given_back_keeps_the_model():
    X, y = noisy_sample()
    model = AnovaRKHSRegressor().fit(X, y)
    again = AnovaRKHSRegressor(model.mu_).fit(X, y)
    assert model.mu_ > 0
    assert again.groups_ == model.groups_
    assert_allclose(again.predict(X), model.predict(X), atol=0.01)


def test_mu_for_each_output():
    X, y = noisy_sample()
    model = AnovaRKHSRegressor([1e-3, 10]).fit(X, np.column_stack([y, y]))
    assert_allclose(model.mu_, [1e-3, 10])
    assert model.groups_[1] == []
    assert_allclose(model.predict(X)[:, 0], AnovaRKHSRegressor(1e-3).fit(X, y).predict(X))


@pytest.mark.parametrize("mu", [0, "auto"])
def test_the_papers_estimator(mu):
    X, test = design(100, 3), design(300, 3, seed=1)
    options = {"max_order": 2, "kernel": "matern32", "penalty": "coef", "relax": False}
    model = AnovaRKHSRegressor(mu, n_obs=60, **options).fit(X, bumpy(X))
    assert model.score(test, bumpy(test)) > 0.99
    assert max(map(len, model.groups_)) == 2


def test_path_runs_from_the_empty_model_to_the_true_groups():
    X, y = noisy_sample(200)
    path = anova_rkhs_path(pd.DataFrame(X, columns=["a", "b", "c"]), y)
    assert np.all(np.diff(path.mus) < 0)
    assert path.shares.iloc[0].sum() < 1e-12
    best = path.shares.loc[path.best_mu]
    assert set(best.index[best > 1e-3]) == {"a", "b", "a:b"}
    assert path.held_out_loss.min() == pytest.approx(0.05**2 / y.var(), rel=0.6)


def test_path_takes_given_mus_and_refuses_what_it_cannot_follow():
    X, y = noisy_sample()
    assert_allclose(anova_rkhs_path(X, y, [0, 1, 0.01], max_order=1).mus, [1, 0.01, 0])
    with pytest.raises(ValueError, match="one output"):
        anova_rkhs_path(X, np.column_stack([y, y]))
    with pytest.raises(ValueError, match="mus must be >= 0"):
        anova_rkhs_path(X, y, [-1])
    with pytest.raises(ValueError, match="y that varies"):
        anova_rkhs_path(X, 0 * y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_converges_when_one_input_can_stand_in_for_another(seed):
    share, supply = design(30, 2, seed).T
    X = np.column_stack([share, 1 - share, supply])
    assert AnovaRKHSRegressor(1e-3).fit(X, 2 + share).score(X, 2 + share) > 0.9999
