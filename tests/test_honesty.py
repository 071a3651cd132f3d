"""What the estimators say of their own error, on inputs where flattery is easy."""

import warnings
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from SALib.sample import morris
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.functions import (
    borehole,
    ishigami,
    limiting_factor,
    ratio,
    stairs,
    true_indices,
    unit_problem,
)
from benchmarks.honesty import decades, decades_indices, inside
from sklearn_anova_rkhs import AnovaRKHSRegressor, MetamodelCV, SpaceTimeGPRegressor
from sklearn_anova_rkhs.sensitivity import orthogonal_array, sobol_indices

from .anova.functions import bumpy, design
from .gp.curves import TIMES, curves


def holds(result, truth):
    return np.abs([result["S1"], result["ST"]] - truth) <= [result["S1_conf"], result["ST_conf"]]


@pytest.mark.parametrize("shape", [(30, 25), (50, 25), (100, 55)])
def test_pure_noise_scores_nothing(kind, shape):
    rng = np.random.default_rng(0)
    model = kind().fit(rng.random(shape), rng.normal(size=shape[0]))
    with pytest.warns(UserWarning, match=r"R\^2 is low"):
        assert sobol_indices(model).cv_r2 == pytest.approx(model.cv_r2_)
    assert model.cv_r2_ < 0.2


@pytest.mark.parametrize("decimals", [3, 6])
def test_rounded_copies_are_not_new_points(kind, decimals):
    X, y = design(50, 4), np.random.default_rng(0).normal(size=50)
    assert kind().fit(np.vstack([X, X.round(decimals)]), np.tile(y, 2)).cv_r2_ < 0.2


def saturating(X):
    return X[:, 0] / (0.1 + X[:, 0]) + 0.6 * X[:, 1] + 0.3 * X[:, 2]


@pytest.mark.parametrize("layout", [2, 3, 4, 6, "Morris", "array"])
def test_few_levels_leave_the_shape_between_them_open(kind, layout):
    problem = unit_problem(3)
    if layout == "Morris":
        X = morris.sample(problem, 20, seed=1)
    else:
        X = (
            orthogonal_array(problem, 16)
            if layout == "array"
            else np.array(list(product(np.linspace(0, 1, layout), repeat=3)))
        )
    model = kind().fit(X, saturating(X))
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = sobol_indices(model, problem)
    assert holds(result, true_indices(saturating, 3)).all()
    if result["ST_conf"][0] > 0.3:
        assert "'x0'" in next(str(w.message) for w in caught if "few levels" in str(w.message))
    if layout == 6:  # under the law of the levels, the design shows everything
        assert sobol_indices(model)["ST_conf"].max() < 0.005


def test_index_intervals_of_a_skewed_function(kind):
    truth, held = true_indices(ratio, 3), []
    for seed in range(12):
        X = design(60, 3, seed)
        held.append(holds(sobol_indices(kind().fit(X, ratio(X)), unit_problem(3)), truth))
    assert np.mean(held) >= 0.88


@pytest.mark.parametrize(("base", "strength"), [(0.5, 3), (0.1, 1)])
def test_one_input_at_a_time_leaves_interactions_open(kind, base, strength):
    def tied(X):
        return X[:, 0] + X[:, 1] + strength * (X[:, 0] - base) * (X[:, 2] - base)

    X, new = (
        np.where(np.arange(60)[:, None] % 3 == np.arange(3), design(60, 3), base),
        design(200, 3),
    )
    model = kind().fit(X, tied(X))
    with pytest.warns(UserWarning, match="'x0'.* one at a time"):
        result = sobol_indices(model, unit_problem(3))
    truth = true_indices(tied, 3, 2**14)
    assert holds(result, truth).all()
    assert abs(result["S2"][0, 2] - (truth[1, 0] - truth[0, 0])) < result["S2_conf"][0, 2]
    mean, deviation = model.predict(new, return_std=True)
    assert np.mean(np.abs(mean - tied(new)) < 1.96 * deviation) > 0.88
    assert model.predict([[0.3, base, base]], return_std=True)[1] < 0.01


def test_intervals_of_a_response_in_steps(kind):
    truth, designs = true_indices(stairs, 3, 2**16), np.random.default_rng(0).random((8, 100, 3))
    models, new = [kind().fit(X, stairs(X)) for X in designs], design(200, 3)
    assert np.mean([holds(sobol_indices(one, unit_problem(3)), truth) for one in models]) > 0.88
    means, deviations = np.stack([one.predict(new, return_std=True) for one in models], axis=1)
    assert np.mean(np.abs(means - stairs(new)) < 1.96 * deviations) > 0.88


@pytest.mark.filterwarnings("error:Sobol. indices assume independent")
def test_index_intervals_of_a_yes_or_no_response(kind):
    truth, designs = true_indices(inside, 3, 2**16), np.random.default_rng(0).random((8, 200, 3))
    results = (sobol_indices(kind().fit(X, inside(X)), unit_problem(3)) for X in designs)
    assert np.mean([holds(result, truth) for result in results]) >= 0.88


def test_many_small_folds_do_not_narrow_the_intervals():
    X = design(80, 5)
    few, many = (
        sobol_indices(SpaceTimeGPRegressor(cv=cv).fit(X, limiting_factor(X)), unit_problem(5))
        for cv in (5, 40)
    )
    assert 0.7 < many["ST_conf"].sum() / few["ST_conf"].sum() < 2


def test_a_wave_that_is_too_fast_for_the_design_is_not_noise(kind):
    def rippled(X, wave=None):
        return X[:, 0] + X[:, 1] ** 2 + 0.17 * (np.sin(900 * X[:, 2]) if wave is None else wave)

    rng = np.random.default_rng(0)
    X, new = rng.random((2, 200, 3))
    model = kind().fit(X, rippled(X))
    assert holds(sobol_indices(model, unit_problem(3)), true_indices(rippled, 3, 2**16)).all()
    mean, deviation = model.predict(new, return_std=True)
    assert np.mean(np.abs(mean - rippled(new)) < 1.96 * deviation) >= 0.88
    noisy = kind().fit(X, rippled(X, rng.normal(0, 0.7, 200)))
    assert sobol_indices(noisy, unit_problem(3))["ST_conf"][2] < 0.01


def test_a_whole_fit_that_is_worse_than_its_refits_says_so():
    X, new = design(100, 3), design(200, 3, 1)
    model = SpaceTimeGPRegressor().fit(X, bumpy(X))
    [output] = model.posterior_.outputs
    output.surface = output.learner.fit(output.fitted_runs.select(output.runs.design < 20))
    mean, deviation = model.predict(new, return_std=True)
    assert np.median(np.abs(mean - bumpy(new)) / deviation) < 1.5


def test_sampling_does_not_blunt_the_indices_of_a_skewed_blend():
    X = design(60, 3)
    result = sobol_indices(MetamodelCV().fit(X, decades(X)), unit_problem(3))
    assert_allclose([result["S1"], result["ST"]], decades_indices()[:, :3], atol=1e-3)
    assert result["ST_conf"].max() < 0.005


def test_sampling_does_not_blunt_the_indices_of_a_peak_in_a_corner():
    X = design(80, 3)
    model = MetamodelCV([SpaceTimeGPRegressor(transform="log")]).fit(X, ratio(X))
    results = [sobol_indices(model, unit_problem(3), random_state=seed)["ST"] for seed in range(3)]
    assert np.ptp(results, axis=0).max() < 3e-5


def test_refits_count_though_only_the_whole_fit_has_exact_indices(monkeypatch):
    X = design(50, 3)
    model = SpaceTimeGPRegressor(problem=unit_problem(3)).fit(X, ishigami(X))
    exact, posterior = sobol_indices(model), type(model.posterior_)
    whole = posterior.product_sums
    monkeypatch.setattr(
        posterior, "product_sums", lambda *given: None if given[2:] else whole(*given)
    )
    sampled = sobol_indices(model)
    assert sampled.method == "exact"
    assert_allclose(sampled["ST_conf"], exact["ST_conf"], rtol=0.15)


def test_a_far_run_does_not_blunt_the_fit_between_the_rest():
    def growth(X):
        return np.exp(0.2 * X[:, 0]) + X[:, 1]

    rng = np.random.default_rng(0)
    X, new = (np.column_stack([rng.exponential(size=n), rng.random(n)]) for n in (100, 500))
    X[0, 0] = 9
    errors = AnovaRKHSRegressor().fit(X, growth(X)).predict(new) - growth(new)
    assert np.median(np.abs(errors)) < 1e-3


@pytest.mark.filterwarnings("ignore:The law of")
def test_index_intervals_under_a_long_tail(kind):
    law, held = {"a": stats.lognorm(0.8), "b": stats.norm(0, 5)}, []
    own = np.exp(8 * 0.64) - np.exp(4 * 0.64)
    for seed in range(12):
        X = np.column_stack(
            [dist.ppf(u) for dist, u in zip(law.values(), design(60, 2, seed).T, strict=True)]
        )
        result = sobol_indices(kind().fit(X, X[:, 0] ** 2 + X[:, 1]), law)
        held.append(holds(result, np.array([own, 25]) / (own + 25)))
    assert np.mean(held) >= 0.88


def test_sampled_intervals_of_a_rare_event():
    p = 0.03
    truth = np.array([[p / (1 + p)] * 2, [1 / (1 + p)] * 2])
    results = (
        sobol_indices(lambda X: (p > X).all(axis=1) * 1.0, unit_problem(2), random_state=s)
        for s in range(30)
    )
    assert np.mean([holds(result, truth) for result in results]) >= 0.88


def test_past_the_data_the_deviation_grows_and_the_input_is_named(kind):
    X = design(60, 2)
    model = kind().fit(X, np.exp(2 * X[:, 0]) + X[:, 1])
    with pytest.warns(UserWarning, match="outside the runs in 'x0'"):
        mean, deviation = model.predict([[2, 0.5]], return_std=True)
    assert abs(mean - np.exp(4) - 0.5) < 2 * deviation
    assert model.predict([[0.5, 0.5]], return_std=True)[1] < 1e-2


def test_intervals_of_a_deterministic_function(kind):
    new, held = design(300, 8, 99), []
    for seed in range(5):
        X = design(60, 8, seed)
        mean, deviation = kind().fit(X, borehole(X)).predict(new, return_std=True)
        held.append(np.abs(mean - borehole(new)) < 1.96 * deviation)
    assert np.mean(held) >= 0.88


@pytest.mark.parametrize("case", ["shares", "sum over its median", "ring"])
def test_dependence_without_a_strong_pair(kind, case):
    X = np.random.default_rng(0).dirichlet(np.ones(5), 150) if case == "shares" else design(400, 5)
    y = X @ [1, 1.1, 0.9, 1, 0.5] if case != "ring" else ((X[:, :2] - 0.5) ** 2).sum(axis=1)
    kept = y > np.median(y) if case != "shares" else y > 0
    with pytest.warns(UserWarning, match="assume independent inputs.*shapley_effects"):
        sobol_indices(kind().fit(X[kept], y[kept]))


def test_an_output_that_ends_early_has_no_later_indices():
    X = design(40, 3)
    Y = np.stack([curves(X), np.where(TIMES < 0.3, curves(X), np.nan)], axis=2)
    model = SpaceTimeGPRegressor(times=TIMES).fit(X, Y)
    with pytest.warns(UserWarning, match="past the times of their runs.*'y1'"):
        result = sobol_indices(model)
    assert_allclose(np.isnan(result["ST"][0]), np.isnan(Y[0]))
    mean, deviation = model.predict(X, return_std=True)
    assert (np.abs(mean[:, -1, 1] - curves(X)[:, -1]) < 2 * deviation[:, -1, 1]).all()


def test_a_stretch_that_a_whole_region_misses_is_uncertain_there():
    def late_turn(X):
        return curves(X) + 8 * np.maximum(X[:, :1] - 0.5, 0) ** 2 * np.maximum(TIMES - 0.6, 0)

    X, new = design(60, 3), design(200, 3, 1)
    model = SpaceTimeGPRegressor().fit(
        X, np.where((X[:, :1] > 0.5) & (TIMES > 0.55), np.nan, late_turn(X))
    )
    mean, deviation = model.predict(new, return_std=True)
    assert np.mean((np.abs(mean - late_turn(new)) < 1.96 * deviation)[new[:, 0] > 0.5, -3:]) >= 0.88


def test_the_same_seeds_at_every_point(kind):
    X, new, held, widths = design(40, 3).repeat(5, axis=0), design(100, 3, 1), [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        y, order = (
            bumpy(X) + np.tile(rng.normal(0, 0.3, 5), 40) + rng.normal(0, 0.01, 200),
            rng.permutation(200),
        )
        mean, deviation = kind().fit(X[order], y[order]).predict(new, return_std=True)
        held.append(np.abs(mean - bumpy(new)) < 1.96 * deviation)
        widths.append(np.median(deviation))
    assert np.mean(held) >= 0.88
    fresh = [
        kind().fit(X, bumpy(X) + rng.normal(0, 0.3, 200)).predict(new, True)[1] for _ in range(5)
    ]
    assert np.median(fresh) < 0.7 * np.median(widths)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: TransformedTargetRegressor(m, transformer=StandardScaler()),
        lambda m: make_pipeline(PCA(), m),
    ],
)
def test_wrappers_keep_the_warnings(kind, wrap):
    X, noise = design(60, 3), np.random.default_rng(0).normal(size=60)
    with pytest.warns(UserWarning, match=r"R\^2 is low"):
        sobol_indices(wrap(kind()).fit(X, noise), unit_problem(3), n_samples=256)
    model = wrap(kind()).fit(np.c_[X[:, :2], X[:, 0] + X[:, 2] / 5], bumpy(X))
    with pytest.warns(UserWarning, match="assume independent|law of 'x1' reaches") as caught:
        sobol_indices(
            model, unit_problem(3) | {"bounds": [[0, 1], [0, 2], [0, 1.2]]}, n_samples=256
        )
    assert len(caught) == 2


def test_validation_is_the_error_of_new_runs():
    X, new = design(150, 8), design(2000, 8, 1)
    noise = np.random.default_rng(0).normal(0, 5, 2150)
    model = AnovaRKHSRegressor().fit(X, borehole(X) + noise[:150])
    low, high = model.predict_quantiles(new, [0.025, 0.975]).T
    runs, table = borehole(new) + noise[150:], model.validation_.iloc[0]
    score = np.mean(high - low + 40 * (np.maximum(low - runs, 0) + np.maximum(runs - high, 0)))
    assert_allclose(
        [np.std(runs - model.predict(new)), score], table[["rmse", "interval_score"]], rtol=0.2
    )
    assert np.mean((low < runs) & (runs < high)) == pytest.approx(table["coverage"], abs=0.04)


def test_the_nugget_of_a_nearly_exact_fit_is_not_noise():
    def response(X):
        return np.exp(X[:, 0]) + 2 * X[:, 1]

    new, held = np.random.default_rng(9).normal(size=(1000, 3)), []
    for seed in range(6):
        X = stats.norm.ppf(np.random.default_rng(seed).random((100, 3)))
        mean, deviation = SpaceTimeGPRegressor().fit(X, response(X)).predict(new, return_std=True)
        held.append(np.mean(np.abs(mean - response(new)) < 1.96 * deviation))
        assert np.median(deviation) < 1e-3
    assert np.mean(held) > 0.9
