import gzip
import pickle
from concurrent.futures import ThreadPoolExecutor

import cobra
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dfba_models import FluxMap

from .cultures import ACETATE, ETHANOL, GLUCOSE, OXYGEN, shipped, toy_model
from .reference import CobraParsimonious

UPTAKES, PRODUCTS = [GLUCOSE, OXYGEN, ACETATE], [ETHANOL, "EX_for_e", "EX_co2_e"]
LIMITS = st.lists(st.just(0.0) | st.floats(0, 30), min_size=3, max_size=3)


def random_limits(n, n_uptakes, most, seed=0):
    rng = np.random.default_rng(seed)
    return most * rng.random((n, n_uptakes)) ** 2 * (rng.random((n, n_uptakes)) > 0.25)


@pytest.fixture(scope="module")
def flux_map():
    return FluxMap(shipped("textbook"), UPTAKES, PRODUCTS)


@pytest.mark.parametrize(("name", "n_checked"), [("textbook", 150), ("iJO1366", 10)])
def test_stored_regions_match_cobra(name, n_checked):
    flux_map = FluxMap(shipped(name), UPTAKES, PRODUCTS)
    limits = random_limits(1000, 3, 20)
    fluxes = flux_map.predict(limits)
    assert flux_map.n_solves < 200
    reference = CobraParsimonious(shipped(name), UPTAKES, PRODUCTS)
    assert_allclose(fluxes[-n_checked:], list(map(reference, limits[-n_checked:])), atol=1e-5)


def test_salmonella_matches_cobra(gut):
    flux_map, model = gut.community.species["salmonella"].flux_map, shipped("salmonella")
    limits = random_limits(300, 9, 4)
    with model:
        model.reactions.ATPM.lower_bound = 0
        reference = CobraParsimonious(model, flux_map.uptakes)
    assert_allclose(flux_map.predict(limits)[-8:], list(map(reference, limits[-8:])), atol=1e-5)


def test_a_starving_cell_does_not_grow_but_eats(textbook):
    glucose = np.linspace(0, 0.6, 61)
    growth, uptake = FluxMap(textbook, [GLUCOSE]).predict(glucose[:, None]).T
    assert (growth[glucose < 0.475] == 0).all()
    assert (growth[glucose > 0.485] > 0).all()
    assert_allclose(uptake, -glucose, atol=1e-9)
    assert np.diff(growth).max() < 1e-3


def test_forced_fluxes_are_met_in_the_order_of_their_ids():
    reactions = {"EX_s": "s -->", "b": "s --> y", "a": "x <=> s", "growth": "s -->"}
    model = toy_model(reactions | {"EX_x": "x -->", "EX_y": "y -->"})
    model.reactions.a.bounds, model.reactions.b.bounds = (-5, -1), (2, 2)
    fluxes = FluxMap(model, ["EX_s"], ["EX_x", "EX_y"]).predict([[0.5], [2], [7]])
    assert_allclose(fluxes, [[0, -0.5, 0.5, 0], [0, -2, 1, 1], [4, -7, 1, 2]])


@given(LIMITS, st.permutations(range(3)))
def test_history_and_listing_order_do_not_matter(flux_map, limits, order):
    fresh = FluxMap(shipped("textbook"), [UPTAKES[i] for i in order], PRODUCTS[::-1])
    shuffled = dict(zip(fresh.outputs, fresh.predict([[limits[i] for i in order]])[0], strict=True))
    assert_allclose(
        [shuffled[id_] for id_ in flux_map.outputs], *flux_map.predict([limits]), atol=1e-7
    )


@given(LIMITS)
def test_limits_hold_and_carbon_is_not_created(flux_map, limits):
    growth, glucose, oxygen, acetate, ethanol, formate, co2 = flux_map.predict([limits])[0]
    assert growth >= 0
    assert (np.array([glucose, oxygen, acetate]) >= -np.array(limits)).all()
    assert 6 * glucose + 2 * acetate + 2 * ethanol + formate + co2 + 42.5 * growth < 1e-7


def test_a_full_store_forgets_and_stays_right(flux_map):
    small, limits = (
        FluxMap(shipped("textbook"), UPTAKES, PRODUCTS, memory=0.003),
        random_limits(100, 3, 20),
    )
    assert_allclose(small.predict(limits), flux_map.predict(limits), atol=1e-7)
    assert small.n_regions <= 4 < small.n_solves


def test_a_pickle_keeps_the_regions_and_can_solve(flux_map):
    limits = random_limits(200, 3, 20)
    first = FluxMap(shipped("textbook"), UPTAKES, PRODUCTS)
    first.predict(limits[:5])
    copy = pickle.loads(pickle.dumps(first))
    copy.predict(limits[:5])
    assert copy.n_solves == first.n_solves
    assert_allclose(copy.predict(limits), flux_map.predict(limits), atol=1e-7)


def test_threads_can_share_a_map(flux_map):
    shared, limits = FluxMap(shipped("textbook"), UPTAKES, PRODUCTS), random_limits(400, 3, 20)
    with ThreadPoolExecutor(4) as pool:
        fluxes = np.vstack(list(pool.map(shared.predict, np.split(limits, 20))))
    assert_allclose(fluxes, flux_map.predict(limits), atol=1e-7)


def test_the_callers_model_is_unchanged(textbook):
    before = cobra.io.to_json(textbook), str(textbook.solver)
    FluxMap(textbook, UPTAKES, PRODUCTS, bounds={"ATPM": (0, 5)}).predict([[1, 2, 3]])
    assert (cobra.io.to_json(textbook), str(textbook.solver)) == before


def test_labelled_limits_are_matched_by_name(flux_map):
    table = pd.DataFrame([[1.0, 2.0, 3.0]], columns=UPTAKES)
    assert_allclose(flux_map.predict(table[UPTAKES[::-1]]), flux_map.predict([[1, 2, 3]]))
    with pytest.raises(ValueError, match="glucose"):
        flux_map.predict(table.rename(columns={GLUCOSE: "glucose"}))


@pytest.mark.parametrize("kind", ["dict", "polars", "pyarrow"])
def test_other_tables_are_matched_by_name_too(flux_map, kind):
    table = {ACETATE: [3.0, 0.0], OXYGEN: [2.0, 9.0], GLUCOSE: [1.0, 5.0]}
    if kind != "dict":
        module = pytest.importorskip(kind)
        table = (module.DataFrame if kind == "polars" else module.table)(table)
    assert_allclose(flux_map.predict(table), flux_map.predict([[1, 2, 3], [5, 9, 0]]))


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf])
def test_bad_limits_are_named(flux_map, bad):
    with pytest.raises(ValueError, match=f"{OXYGEN}.*row 1"):
        flux_map.predict([[1, 1, 1], [1, bad, 1]])


@pytest.mark.parametrize("typed", ["EX_glc_e", "D-Glucose exchange", "glc__D_e", "glucose"])
def test_unknown_ids_get_suggestions(textbook, typed):
    with pytest.raises(ValueError, match=f"closest ids are .*{GLUCOSE}"):
        FluxMap(textbook, [typed])


def test_no_objective_and_no_bound_are_errors(textbook):
    textbook.objective = {}
    with pytest.raises(ValueError, match="no objective"):
        FluxMap(textbook, [GLUCOSE])
    model = toy_model({"EX_s": "s -->", "source": "--> s", "growth": "s -->"})
    model.reactions.source.upper_bound = model.reactions.growth.upper_bound = np.inf
    with pytest.raises(ValueError, match="unbounded"):
        FluxMap(model, ["EX_s"])


@pytest.mark.parametrize(
    ("exchanges", "listed"),
    [
        ({"EX_s": "--> s"}, "EX_s"),
        ({"EX_s": "2 s -->"}, "EX_s"),
        ({"EX_s_e": "s --> b", "EX_s_b": "b -->"}, "EX_s_e"),
        ({"EX_s_e": "s --> b", "EX_s_b": "b -->"}, "EX_s_b"),
        ({"EX_s_e": "b --> s", "EX_s_b": "b -->"}, "EX_s_e"),
        ({"EX_s_e": "s --> b", "EX_s_b": "--> b"}, "EX_s_b"),
    ],
)
def test_a_limit_takes_effect_however_the_exchange_is_written(exchanges, listed):
    flux_map = FluxMap(toy_model(exchanges | {"growth": "2 s -->"}), [listed])
    assert_allclose(flux_map.predict([[0], [3]]), [[0, 0], [1.5, -3]])


def test_an_internal_reaction_is_not_an_uptake(textbook):
    with pytest.raises(ValueError, match=r"Only exchanges.*GLCpts"):
        FluxMap(textbook, ["GLCpts"])


def test_a_wrong_medium_warns(textbook):
    with pytest.warns(UserWarning, match="Other exchanges are probably open"):
        FluxMap(textbook, [ACETATE])
    with pytest.warns(UserWarning, match="lacks a nutrient"):
        FluxMap(textbook, [GLUCOSE], bounds={"EX_nh4_e": (0, 0)})


@pytest.mark.parametrize("kind", ["net", "absolute", "variable", "metabolite"])
def test_added_constraints_are_honoured(textbook, kind):
    reactions, problem = textbook.reactions, textbook.problem
    if kind == "net":
        expression = reactions.PGI.flux_expression - 0.2 * reactions.G6PDH2r.flux_expression
        textbook.add_cons_vars(problem.Constraint(expression, ub=-1))
    elif kind == "absolute":
        parts = [
            v
            for r in (reactions.PGK, reactions.PGI)
            for v in (r.forward_variable, r.reverse_variable)
        ]
        textbook.add_cons_vars(problem.Constraint(sum(parts), ub=8))
    elif kind == "variable":
        pool = problem.Variable("pool", lb=0, ub=5)
        textbook.add_cons_vars(
            [pool, problem.Constraint(reactions.CYTBD.flux_expression - pool, ub=0)]
        )
    else:
        constraint = textbook.metabolites.pyr_c.constraint
        constraint.ub, constraint.lb = 2, 2
    expected = textbook.slim_optimize()
    assert expected < 0.87
    assert FluxMap(textbook, [GLUCOSE]).predict([[10]])[0, 0] == pytest.approx(expected)


def test_constraints_that_cannot_be_honoured_are_named(textbook):
    flux = textbook.reactions.PFK.flux_expression - textbook.reactions.FBP.flux_expression
    textbook.add_cons_vars(textbook.problem.Constraint(flux, lb=5, name="glycolysis"))
    with pytest.raises(ValueError, match="glycolysis"):
        FluxMap(textbook, [GLUCOSE]).predict([[0.1]])
    textbook.add_cons_vars(textbook.problem.Variable("switch", type="binary"))
    with pytest.raises(ValueError, match="switch"):
        FluxMap(textbook, [GLUCOSE])


@pytest.mark.parametrize("name", ["m.xml", "m.json", "m.json.gz", "m.yml", "m.mat"])
def test_model_files_are_read(textbook, tmp_path, name):
    io, path = cobra.io, tmp_path / name
    writers = {".xml": io.write_sbml_model, ".json": io.save_json_model, ".yml": io.save_yaml_model}
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(io.to_json(textbook).encode()))
    else:
        writers.get(path.suffix, io.save_matlab_model)(textbook, str(path))
    assert FluxMap(path, [GLUCOSE]).predict([[10]])[0, 0] == pytest.approx(0.873922, abs=1e-6)


@pytest.mark.parametrize("name", ["m.xml", "m.json", "m.json.gz", "m.mat", "m.csv"])
def test_a_file_that_holds_no_model_is_named(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        FluxMap(tmp_path / name, [GLUCOSE])


def test_a_missing_file_is_named():
    with pytest.raises(FileNotFoundError, match="absent"):
        FluxMap("absent.xml", [GLUCOSE])
