import pickle
from collections import Counter
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dfba_models import Community, FluxMap, Grid, MichaelisMenten, Species, Surrogate
from sklearn_anova_rkhs import AnovaRKHSRegressor

from .cultures import OXYGEN, diauxie, ecoli, shipped
from .reference import relative_error


@pytest.fixture(scope="module")
def surrogates(gut, database):
    return gut.fit_surrogates(AnovaRKHSRegressor(), database)


def run_errors(model, starts, surrogates, **options):
    exact, learnt = (
        model.ensemble(starts, fluxes=f, check=False, **options) for f in (None, surrogates)
    )
    return np.linalg.norm(learnt - exact, axis=1) / np.linalg.norm(exact, axis=1)


def test_the_database_holds_exact_fluxes_and_is_seeded(gut, database):
    assert {name: (X.shape, Y.shape) for name, (X, Y) in database.items()} == {
        "salmonella": ((2000, 9), (2000, 10)),
        "faecalibacterium": ((2000, 2), (2000, 4)),
    }
    X, Y = database["salmonella"]
    assert_allclose(Y, gut.community.species["salmonella"].flux_map.predict(X))
    assert 0 <= X.min().min() < X.max().max() <= 4
    assert_frame_equal(gut.learning_database()["salmonella"][0], X)


@pytest.mark.parametrize("design", ["latin", "sobol"])
def test_salib_designs_fill_the_range(design):
    community, _ = diauxie(shipped("textbook"))
    X, _ = community.learning_database(3, 64, design=design)["ecoli"]
    assert np.histogram(X.iloc[:, 0], 4, (0, 10))[0].tolist() == pytest.approx([16] * 4, abs=1)


def test_default_metamodels_are_accurate(gut, surrogates):
    for name, (X, Y) in gut.learning_database(random_state=1).items():
        assert r2_score(Y, surrogates[name].predict(X), multioutput="raw_values").min() > 0.96
    assert relative_error(gut.simulate(fluxes=surrogates, check=False), gut.simulate()) < 0.01
    assert np.median(run_errors(gut, gut.random_starts(20, random_state=2), surrogates)) < 0.01


def test_metamodels_run_in_compiled_code_with_no_linear_program(gut, surrogates, monkeypatch):
    class Uncompiled:
        def __init__(self, surrogate):
            self.predict = surrogate.predict

    slow = gut.simulate(45, fluxes={name: Uncompiled(one) for name, one in surrogates.items()})
    for owner, method in [(FluxMap, "predict"), (FluxMap, "addresses"), (Surrogate, "predict")]:
        monkeypatch.setattr(owner, method, lambda *_: (0, 0))
    assert relative_error(gut.simulate(45, fluxes=surrogates, check=False), slow) < 1e-5


def test_metamodels_survive_pickling_and_run_on_a_grid(gut, surrogates):
    run = gut.simulate(fluxes=surrogates)
    loaded = pickle.loads(pickle.dumps(surrogates))
    assert_frame_equal(gut.simulate(fluxes=loaded), run)
    assert relative_error(gut.simulate_grid(Grid(2, 1), fluxes=loaded).mean(), run) < 1e-3


@pytest.mark.parametrize("constant", [-50.0, 50.0])
def test_no_regressor_can_break_the_limits(gut, database, constant):
    regressor = DummyRegressor(strategy="constant", constant=constant)
    rng = np.random.default_rng(0)
    limits = rng.uniform(0, 9, (500, 9)) * (rng.random((500, 9)) < 0.5)
    fluxes = gut.fit_surrogates(regressor, database)["salmonella"].predict(limits)
    assert (fluxes[:, 0] >= 0).all()
    assert (fluxes[:, 1:] >= -limits).all()


def test_a_search_is_run_for_each_flux(gut, database):
    search = GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1e-8, 1e4]}, cv=2
    )
    name = "faecalibacterium"
    surrogates = gut.fit_surrogates(search, {name: database[name]})
    searches = surrogates[name].estimators
    assert list(searches) == ["growth", "secretion Ex_Butyrate"]
    assert all(one.best_params_ == {"ridge__alpha": 1e-8} for one in searches.values())
    assert relative_error(gut.simulate(10, fluxes=surrogates, check=False), gut.simulate(10)) < 1e-4
    inputs, target = surrogates[name].training_data(*database[name])["growth"]
    assert_allclose(searches["growth"].predict(inputs.to_numpy()), target, rtol=1e-6)


def test_a_plain_regressor_can_stand_in(gut, database):
    fluxes = {"faecalibacterium": LinearRegression().fit(*database["faecalibacterium"])}
    assert relative_error(gut.simulate(3, fluxes=fluxes), gut.simulate(3)) < 1e-4


def test_refining_helps_where_the_database_did_not_go():
    community, _ = diauxie(shipped("textbook"))
    database = community.learning_database(5, 200, t_end=2)  # before the glucose runs out
    first = community.fit_surrogates(AnovaRKHSRegressor(), database)
    second, longer = community.refine_surrogates(first, database, n_runs=5, n_obs=200, t_end=12)
    assert (len(database["ecoli"][0]), len(longer["ecoli"][0])) == (200, 400)
    starts = {"glucose": [6, 9, 14]}
    before, after = (run_errors(community, starts, s, t_end=12).max() for s in (first, second))
    assert after < min(before / 3, 0.02)


def test_a_species_fed_by_its_medium_is_learnt(textbook):
    with pytest.warns(UserWarning, match="no uptake"):
        species = Species(
            "ecoli", textbook, uptakes={"oxygen": MichaelisMenten(OXYGEN, vmax=20, km=1)}
        )
    community = Community([species], initial={"ecoli": 0.05, "oxygen": 10})
    database = community.learning_database(5, 300, t_end=8)
    surrogates = community.fit_surrogates(AnovaRKHSRegressor(), database)
    assert run_errors(community, {"oxygen": [8]}, surrogates, t_end=8)[0] < 0.01


def test_mismatches_are_named(gut, database, surrogates):
    with pytest.raises(ValueError, match="'salmonella' need the uptakes"):
        gut.simulate(fluxes={"salmonella": surrogates["faecalibacterium"]})
    with pytest.raises(ValueError, match="'Salmonella'"):
        gut.simulate(fluxes={"Salmonella": surrogates["salmonella"]})
    with pytest.raises(ValueError, match="'lhs'"):
        gut.learning_database(1, 10, design="lhs")
    X, Y = database["salmonella"]
    with pytest.raises(ValueError, match=r"rows \[3\]"):
        gut.fit_surrogates(Ridge(), {"salmonella": (X, Y.drop(index=3).reindex(Y.index))})


def test_a_database_past_the_limits_is_refused(gut):
    for options in [{"n_runs": 10**5}, {"n_runs": 10**10}, {"n_runs": 1, "n_obs": 10**9}]:
        with pytest.raises(ValueError, match="the limit is"):
            gut.learning_database(**options)


def test_checked_runs_are_right_and_most_are_not_redone(gut, surrogates):
    starts = gut.random_starts(100, random_state=5)
    exact, checked = gut.ensemble(starts), gut.ensemble(starts, fluxes=surrogates)
    errors = np.linalg.norm(checked - exact, axis=1) / np.linalg.norm(exact, axis=1)
    redone = checked.attrs["redone"]
    assert errors.max() < 0.02 < run_errors(gut, starts.loc[redone], surrogates).max()
    assert 0 < len(redone) <= 25
    assert errors[redone].max() < 1e-5 < np.delete(errors, redone).min()


def test_the_check_asks_for_few_fluxes(gut, surrogates, monkeypatch):
    def counted(source, name, predict):
        def count(limits):
            counts[name] += len(limits)
            return predict(limits)

        monkeypatch.setitem(vars(source), "predict", count)
        monkeypatch.setitem(vars(source), "addresses", lambda: (0, 0))
        return source

    counts, fluxes = Counter(), {}
    for name, species in gut.community.species.items():
        counted(species.flux_map, "exact", species.flux_map.predict)
        fluxes[name] = counted(copy(surrogates[name]), "learnt", surrogates[name].predict)
    assert gut.simulate(50, fluxes=fluxes).attrs["redone"] == []
    assert 0 < counts["exact"] < 0.05 * counts["learnt"]


def test_runs_at_parameters_that_were_never_seen_are_checked():
    species = ecoli(vmax="vmax", bounds={OXYGEN: (-20, 0), "ATPM": ("atpm", 1000)})
    usual = {"vmax": 5, "atpm": 8}
    community = Community([species], initial={"ecoli": 0.01, "glucose": 10}, parameters=usual)
    database = community.learning_database(5, 200)
    surrogates = community.fit_surrogates(AnovaRKHSRegressor(), database)
    assert community.simulate(fluxes=surrogates).redone == []
    for unseen in {"vmax": 18}, {"atpm": 20}:
        exact = community.simulate(parameters=unseen).states
        plain = community.simulate(parameters=unseen, fluxes=surrogates, check=False)
        checked = community.simulate(parameters=unseen, fluxes=surrogates)
        assert (plain.redone, checked.redone) == ([], ["ecoli"])
        assert (
            relative_error(checked.states, exact)
            < 1e-6
            < 0.02
            < relative_error(plain.states, exact)
        )
    grid, vmax = Grid(3, 1), {"vmax": [5, 5, 18]}
    assert community.simulate_grid(grid, fluxes=surrogates).redone == []
    checked = community.simulate_grid(grid, parameters=vmax, fluxes=surrogates)
    assert checked.redone == ["ecoli"]
    assert (
        relative_error(checked.values, community.simulate_grid(grid, parameters=vmax).values) < 1e-6
    )


def test_surrogates_of_the_users_own_fluxes_are_left_alone(gut, database):
    X, Y = database["faecalibacterium"]
    slower = gut.fit_surrogates(
        Ridge(1e-8), {"faecalibacterium": (X, Y.assign(growth=Y.growth / 2))}
    )
    run = gut.simulate(10, fluxes=slower)
    assert run.attrs["redone"] == []
    assert run.faecalibacterium[10] < 0.9 * gut.simulate(10).faecalibacterium[10]
    rounded = gut.fit_surrogates(Ridge(), {"faecalibacterium": (X, Y.round(5))})
    assert rounded["faecalibacterium"].learnt_exact_fluxes


def test_each_flux_can_have_its_own_mu(gut, database):
    name, regressor = "faecalibacterium", make_pipeline(AnovaRKHSRegressor(mu=0.5, n_obs=50))
    small = {name: database[name]}
    fitted = gut.fit_surrogates(regressor, small, mu={name: {"butyrate": 0.01}})
    refined, _ = gut.refine_surrogates(fitted, small, n_runs=1, n_obs=5, t_end=1)
    for surrogates in fitted, refined:
        assert [one[0].mu for one in surrogates[name].estimators.values()] == [0.5, 0.01]
    with pytest.raises(ValueError, match=r"'Growth'.*'growth'"):
        gut.fit_surrogates(regressor, small, mu={name: {"Growth": 0.01}})
    with pytest.raises(ValueError, match="mu needs a regressor"):
        gut.fit_surrogates(Ridge(), small, mu={name: 0.01})
