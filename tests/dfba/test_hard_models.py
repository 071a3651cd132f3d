"""Models as people really write and edit them."""

import gzip
import pickle
import threading
from pathlib import Path

import cobra
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse

from dfba_models import Community, FluxMap, MichaelisMenten, Species

from .cultures import ACETATE, GLUCOSE, OXYGEN, ecoli, shipped, shipped_path, toy_model

BIOMASS, OPTIMUM = "Biomass_Ecoli_core", 0.8739215


def growth(model, limit=10, **options):
    return FluxMap(model, [GLUCOSE], **options).predict([[limit]])[0, 0]


def cobra_growth(model):
    return model.optimize().fluxes[BIOMASS]


@pytest.mark.parametrize("weights", [{BIOMASS: 100}, {BIOMASS: 1e-9}, {BIOMASS: 1, ACETATE: 0.01}])
def test_growth_is_the_biomass_flux_and_not_the_objective(textbook, weights):
    textbook.objective = {textbook.reactions.get_by_id(id_): k for id_, k in weights.items()}
    assert growth(textbook) == pytest.approx(OPTIMUM)


@pytest.mark.parametrize("objective", ["ATPM", ACETATE, "pfba"])
def test_an_objective_without_biomass_asks_for_it(textbook, objective):
    if objective == "pfba":
        cobra.flux_analysis.parsimonious.add_pfba(textbook)
    else:
        textbook.objective = objective
    with pytest.raises(ValueError, match=f"biomass=.*{BIOMASS}"):
        FluxMap(textbook, [GLUCOSE])


def test_biomass_can_be_named(textbook):
    textbook.objective = ACETATE
    assert growth(textbook, biomass=BIOMASS, bounds={BIOMASS: (0.2, 10)}) == pytest.approx(0.2)
    textbook.objective = {}
    assert growth(textbook, biomass=BIOMASS) == pytest.approx(OPTIMUM)


def test_biomass_is_known_by_its_make_up_where_its_name_says_nothing(textbook):
    reaction = textbook.reactions.get_by_id(BIOMASS)
    reaction.id, reaction.name, reaction.annotation = "r_2111", "", {}
    assert growth(textbook) == pytest.approx(OPTIMUM)


@pytest.mark.parametrize("id_", ["PGK", "SUCOAS", "SUCDi", "ACt2r"])
def test_an_internal_reaction_is_not_a_product(id_):
    with pytest.raises(ValueError, match=f"{id_}.*reaction_fluxes"):
        ecoli(products={"x": id_})


def test_bounds_on_a_listed_uptake_hold_along_with_its_limit(textbook):
    capped = FluxMap(textbook, [GLUCOSE], bounds={GLUCOSE: (-2, 0)})
    assert_allclose(capped.predict([[1], [10]])[:, 1], [-1, -2])
    forced = FluxMap(textbook, [GLUCOSE], bounds={GLUCOSE: (-5, -2)}).predict([[1], [3], [10]])
    assert_allclose(forced[:, 1], [-1, -3, -5])
    assert (forced[:, 0] > 0).tolist() == [False, True, True]

    assert (
        FluxMap(textbook, [GLUCOSE, ACETATE], bounds={ACETATE: (3, 9)}).predict([[10, 5]])[0, 2]
        == 3
    )
    textbook.reactions.get_by_id(ACETATE).lower_bound = 3
    fluxes = FluxMap(textbook, [GLUCOSE, ACETATE]).predict([[10, 5]])[0]
    assert_allclose(fluxes, [cobra_growth(textbook), -10, 3])


def test_a_listed_transporter_can_be_knocked_out(textbook):
    assert FluxMap(textbook, [GLUCOSE, "O2t"]).predict([[10, 5]])[0, 2] == -5
    knocked_out = FluxMap(textbook, [GLUCOSE, "O2t"], bounds={"O2t": (0, 0)})
    textbook.reactions.O2t.knock_out()
    for flux_map in knocked_out, FluxMap(textbook, [GLUCOSE, "O2t"]):
        assert_allclose(flux_map.predict([[10, 5]])[0], [cobra_growth(textbook), -10, 0])


def test_a_forced_flux_that_can_never_be_met_is_an_error(textbook):
    with pytest.raises(ValueError, match=f"{ACETATE}.*never"):
        FluxMap(textbook, [GLUCOSE], bounds={ACETATE: (5, 1000), "ACt2r": (0, 0)})


def test_no_growth_while_a_forced_flux_is_short():
    model = toy_model(
        {"EX_s": "s -->", "growth": "s -->", "EX_t": "t -->", "upkeep": "t --> w", "EX_w": "w -->"}
    )
    flux_map = FluxMap(model, ["EX_s", "EX_t"], bounds={"upkeep": (2, 2)})
    limits = [[3, 1], [3, 2], [3, 5], [1, 0]]
    assert_allclose(flux_map.predict(limits), [[0, 0, -1], [3, -3, -2], [3, -3, -2], [0, 0, 0]])
    assert_allclose(flux_map.reaction_fluxes(limits, "growth").squeeze(), [0, 3, 3, 0])


def test_constraints_and_bounds_on_optlangs_variables_mean_what_they_do_in_cobra(textbook):
    sugars = textbook.reactions.get_by_any([GLUCOSE, "EX_fru_e"])
    textbook.add_cons_vars(
        textbook.problem.Constraint(sum(r.reverse_variable for r in sugars), ub=8)
    )
    flux_map = FluxMap(textbook, [GLUCOSE, "EX_fru_e"])
    assert_allclose(flux_map.predict([[2, 5], [9, 9]])[:, 0], [0.599, 0.691], atol=1e-3)
    textbook.reactions.CYTBD.forward_variable.ub = 10
    textbook.reactions.PGK.reverse_variable.ub = 12
    assert growth(textbook) == pytest.approx(cobra_growth(textbook))


@pytest.mark.parametrize("listed", [ACETATE, f"{ACETATE}_REV"])
def test_an_exchange_split_in_two_is_one(textbook, listed):
    limits, bounds = [[10, 0], [0, 8], [1, 3]], {OXYGEN: (-12, 0)}
    expected = FluxMap(textbook, [GLUCOSE, ACETATE], bounds=bounds).predict(limits)
    uptake = cobra.Reaction(f"{ACETATE}_REV", upper_bound=1)
    textbook.add_reactions([uptake])
    uptake.add_metabolites({"ac_e": 1})
    assert expected[0, 2] > 1
    assert_allclose(FluxMap(textbook, [GLUCOSE, listed], bounds=bounds).predict(limits), expected)
    product = ecoli(textbook, products={"acetate": listed}).flux_map
    assert product.predict([[10]])[0, 2] == 0


def test_the_coupling_constraints_of_a_matlab_file_are_honoured(textbook, tmp_path):
    path, fields = tmp_path / "coupled.mat", cobra.io.mat.create_mat_dict(textbook)
    coupling = sparse.lil_array((2, 95))
    reactions = textbook.reactions
    coupling[0, [reactions.index("CYTBD"), reactions.index(BIOMASS)]] = 1, -30
    coupling[1, reactions.index("PGI")] = 1
    extra = {"C": coupling.tocsc(), "d": [[0.0], [-50.0]], "dsense": np.array(["L", "G"])}
    io.savemat(path, {"model": {**fields, **extra}}, oned_as="column")
    expression = reactions.CYTBD.flux_expression - 30 * reactions.get_by_id(BIOMASS).flux_expression
    textbook.add_cons_vars(textbook.problem.Constraint(expression, ub=0))
    assert growth(path) == pytest.approx(cobra_growth(textbook))
    assert growth(path) < 0.8
    io.savemat(path, {"model": {**fields, "E": np.ones((72, 1))}}, oned_as="column")
    with pytest.raises(ValueError, match=r"fields \['E'\]"):
        growth(path)


@pytest.mark.parametrize("name", ["textbook", "iJO1366"])
@pytest.mark.parametrize("need", [2e-9, 3e-11])
def test_a_vitamin_is_needed_however_little(name, need):
    model = shipped(name).copy()
    (biomass,) = [r for r in model.reactions if r.objective_coefficient]
    optimum = model.slim_optimize()
    outside, inside = (cobra.Metabolite(f"vitamin_{c}", compartment=c) for c in "ec")
    pump = cobra.Reaction("pump")
    model.add_reactions([pump])
    pump.add_metabolites({outside: -1, inside: 1, "h_c": 1, "h_e": -1})
    biomass.add_metabolites({inside: -need})
    model.add_boundary(outside, lb=0)
    rates = FluxMap(model, [GLUCOSE, "EX_vitamin_e"]).predict([[10, 0], [10, need / 2], [10, 1]])
    assert_allclose(rates[:, 0], [0, 0.5, optimum], rtol=1e-6)
    with pytest.warns(UserWarning, match="lacks a nutrient"):
        assert growth(model) == 0


def test_a_trace_nutrient_limits_the_yield():
    model = toy_model({"EX_s": "s -->", "EX_v": "v -->", "growth": "s + 2e-9 v -->"})
    rules = {
        "s": MichaelisMenten("EX_s", vmax=1, km=1),
        "v": MichaelisMenten("EX_v", vmax=1, km=1e-3),
    }
    community = Community([Species("cells", model, uptakes=rules)], initial={"cells": 0.01, "s": 9})
    assert community.simulate(initial={"v": 1e-9}).states.cells.iloc[-1] == pytest.approx(
        0.51, 1e-3
    )


def test_a_coefficient_past_all_reason_is_named(textbook):
    textbook.reactions.PFK.add_metabolites({"h_c": 1e15})
    with pytest.raises(ValueError, match=r"'PFK'.*Rescale"):
        growth(textbook)


def test_an_sbml_id_with_a_number_between_underscores_loads(tmp_path):
    text = gzip.decompress(Path(shipped_path("textbook")).read_bytes()).decode()
    path = tmp_path / "odd.xml"
    path.write_text(text.replace("R_PFK", "R_PFK__5__x").replace("R_PGI", "R_PGI__40__c__41__"))
    fluxes = FluxMap(path, [GLUCOSE]).reaction_fluxes([[10]], ["PFK__5__x", "PGI(c)"])
    assert_allclose(fluxes.iloc[0], [7.477, 4.861], rtol=1e-3)


def test_a_changed_file_is_read_again(textbook, tmp_path):
    path = tmp_path / "model.json"
    for oxygen in (-1000, -5):
        textbook.reactions.get_by_id(OXYGEN).lower_bound = oxygen
        cobra.io.save_json_model(textbook, path)
        assert growth(path) == pytest.approx(cobra_growth(textbook))


def test_a_map_can_be_pickled_while_a_thread_uses_it():
    flux_map = FluxMap(shipped_path("iJO1366"), [GLUCOSE, OXYGEN, ACETATE])
    limits = 20 * np.random.default_rng(0).random((300, 3)) ** 3
    thread, copies = threading.Thread(target=flux_map.predict, args=[limits]), []
    thread.start()
    while thread.is_alive() and len(copies) < 10:
        copies.append(pickle.dumps(flux_map))
    thread.join()
    assert_allclose(pickle.loads(copies[-1]).predict(limits), flux_map.predict(limits), atol=1e-8)


def test_a_pickle_from_another_version_warns():
    from dfba_models import __version__

    data = pickle.dumps(Community([ecoli()])).replace(__version__.encode(), b"9" * len(__version__))
    with pytest.warns(UserWarning, match=f"pickled by dfba_models 9+, and this is {__version__}"):
        pickle.loads(data)


def test_changes_take_effect_or_are_refused():
    species = ecoli(death="k")
    community = Community([species], initial={"ecoli": 1}, parameters={"k": 0})
    for owner, name in [(species, "death"), (community, "dilution"), (species.flux_map, "bounds")]:
        with pytest.raises(AttributeError, match=f"{name}.*cannot be changed"):
            setattr(owner, name, 0.5)
    for mapping in species.uptakes, community.species:
        with pytest.raises(TypeError, match="cannot be changed"):
            mapping["glucose"] = None
    community.parameters["k"], community.initial["ecoli"] = 1, 2
    assert community.simulate(1).states.ecoli.iloc[-1] == pytest.approx(2 / np.e, rel=1e-5)
    community.initial["Ecoli"] = 1
    with pytest.raises(ValueError, match="'Ecoli'"):
        community.simulate()
