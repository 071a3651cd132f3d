import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import next_runs
from benchmarks.categories import LAW, mixed_function
from sklearn_anova_rkhs import MetamodelCV, SpaceTimeGPRegressor
from sklearn_anova_rkhs.design import initial_design, suggest
from sklearn_anova_rkhs.sensitivity import propagate

from ..gp.curves import curves

SQUARE = next_runs.law_of(stats.uniform(), 2)
GOALS = [{}, {"goal": "minimum"}, {"goal": "maximum"}, {"goal": "threshold", "threshold": 2.0}]


def test_a_first_design_is_stratified_and_balanced():
    X = initial_design(LAW | {"a": stats.norm(3, 2), "fixed": 7.5, "on": [False, True]}, 40)
    assert (X["site"].value_counts() == 5).all()
    assert (X["visits"].value_counts() == 8).all()
    assert (X["visits"].dtype.kind, X["on"].dtype.kind, set(X["fixed"])) == ("i", "b", {7.5})
    assert sorted((40 * stats.norm(3, 2).cdf(X["a"])).astype(int)) == list(range(40))
    salib = {"names": ["a", "b"], "bounds": [[0, 1]] * 2}
    assert stats.qmc.discrepancy(initial_design(salib, 40)) < stats.qmc.discrepancy(
        stats.qmc.LatinHypercube(2, seed=0).random(40)
    )


@pytest.mark.parametrize("goal", GOALS, ids=str)
def test_a_batch_is_new_distinct_and_under_the_law(kind, goal):
    X = initial_design(LAW, 50)
    batch = suggest(kind().fit(X, mixed_function(X)), 4, LAW | {"site": ["A", "C"]}, **goal)
    assert batch.dtypes.equals(X.dtypes)
    assert len(batch) == 4
    assert not pd.concat([X, batch]).duplicated().any()
    assert set(batch["site"]) <= {"A", "C"}


def test_a_batch_is_spread_over_what_is_unknown():
    X = initial_design(SQUARE, 20) * [0.5, 1]
    for model in (MetamodelCV(), make_pipeline(StandardScaler(), SpaceTimeGPRegressor())):
        batch = suggest(model.fit(X, next_runs.branin(X.to_numpy())), 4, SQUARE)
        assert (batch["x0"] > 0.5).all()
        assert pdist(batch).min() > 0.1


def test_accuracy_gathers_at_a_local_feature():
    model, _ = next_runs.study(next_runs.corner, SQUARE, 0, n_first=30, n_runs=70, batch=8)
    X, new = initial_design(SQUARE, 70).to_numpy(), initial_design(SQUARE, 3000, 1)
    errors = [
        1 - own.score(new, next_runs.corner(new.to_numpy()))
        for own in (
            model,
            SpaceTimeGPRegressor().fit(pd.DataFrame(X, columns=list(SQUARE)), next_runs.corner(X)),
        )
    ]
    assert errors[0] < errors[1] / 4


@pytest.mark.parametrize(("goal", "sign"), [("minimum", 1), ("maximum", -1)])
def test_the_extreme_is_found(goal, sign):
    _, X = next_runs.study(lambda X: sign * next_runs.branin(X), SQUARE, 0, n_runs=52, goal=goal)
    assert next_runs.branin(X).min() - 0.397887 < 1e-3


def test_the_four_branches_are_found():
    law = next_runs.law_of(stats.norm(), 2)
    model, _ = next_runs.study(
        next_runs.four_branch, law, 0, batch=8, goal="threshold", threshold=0
    )
    found = propagate(model).probability(below=0)
    assert found["estimate"] == pytest.approx(4.457e-3, rel=0.05)  # Schöbi et al. (2017)
    assert found["low"] < 4.457e-3 < found["high"]


def test_only_a_stochastic_simulator_gets_replicates():
    X = initial_design(SQUARE, 30)
    twice, y = pd.concat([X, X]), X.sum(axis=1).to_numpy()
    noisy = SpaceTimeGPRegressor().fit(
        twice, np.tile(y, 2) + np.random.default_rng(0).normal(0, 0.3, 60)
    )
    counts = [
        len(suggest(model, 10).merge(X)) for model in (noisy, SpaceTimeGPRegressor().fit(X, y))
    ]
    assert counts[0] > 0 == counts[1]


@pytest.mark.parametrize("goal", GOALS, ids=str)
def test_failed_runs_and_their_surroundings_are_not_suggested(goal):
    X = initial_design(SQUARE, 15)
    model = SpaceTimeGPRegressor(problem=SQUARE).fit(X, 2 * np.sin(3 * X["x0"]) + X["x1"])
    failed = suggest(model, 3, **goal)
    again = suggest(model, 3, failed=failed.iloc[:, ::-1], **goal).to_numpy()
    nearest = [
        np.linalg.norm(again[:, None] - own.to_numpy(), axis=2).min(axis=1) for own in (failed, X)
    ]
    assert (nearest[0] > nearest[1]).all()


def test_a_goal_for_curves_takes_a_summary():
    X = initial_design(SQUARE, 20)
    model = SpaceTimeGPRegressor(problem=SQUARE).fit(X, curves(X))
    best = suggest(model, goal="maximum", of=np.mean)
    assert curves(best).mean() > curves(X).mean(axis=1).max()
    assert len(suggest(model, 2)) == 2
    with pytest.raises(ValueError, match="Pass `of`"):
        suggest(model, goal="minimum")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "threshold"}, "needs a number"),
        ({"threshold": 1}, "no other goal"),
        ({"goal": "best"}, "goal must be"),
        ({"n_runs": 0}, "n_runs must"),
        ({"n_runs": 9, "problem": {"x0": 0.5, "x1": 0.5}}, "only 1 new points"),
    ],
)
def test_errors_name_their_cause(options, message):
    X = initial_design(SQUARE, 12)
    with pytest.raises(ValueError, match=message):
        suggest(SpaceTimeGPRegressor().fit(X, X["x0"]), **options)
    with pytest.raises(TypeError, match="not a LinearRegression"):
        suggest(LinearRegression().fit(X, X["x0"]))
