"""Whole models on a medium, and how to read the run."""

import gzip
import pickle
import re
import warnings

import cobra
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from dfba_models import Community, Grid, MichaelisMenten, Reaction, Species

from .cultures import GLUCOSE, cross_feeding, five_species, monod, shipped, shipped_path, toy_model

MEDIUM = {GLUCOSE: 10, "EX_nh4_e": 10, "EX_pi_e": 5, "EX_h2o_e": 100}
TEXTBOOK = {"ecoli": shipped_path("textbook")}


@pytest.fixture(scope="module")
def five(shared_data):
    community = Community.from_models(*five_species(shared_data), dilution=0.05)
    return community, community.simulate(48)


def test_five_species_grow_as_in_cobra(five, shared_data):
    community, run = five
    assert len(community.states) == 618
    assert (run.states == 0).all().sum() > 400
    assert_allclose(run.states.iloc[-1, :5], [0.615, 0.308, 0.074, 0.102, 0.040], atol=0.006)
    reuteri = cobra.io.from_json(
        gzip.decompress(five_species(shared_data)[0]["reuteri"].read_bytes())
    )
    for name, model in {"reuteri": reuteri, "ecoli": shipped("iJO1366").copy()}.items():
        model.tolerance = 1e-9
        for time, limits in run.limits[name].iloc[::10].iterrows():
            for id_, limit in limits.items():
                model.reactions.get_by_id(id_).lower_bound = -limit
            rate = model.slim_optimize(error_value=0.0)  # a starving cell is infeasible
            assert run.fluxes[name, "growth"][time] == pytest.approx(rate, abs=1e-6)


def test_a_large_run_can_be_read(five):
    _, run = five
    assert len(repr(run).splitlines()) < 20
    axes = run.plot()
    assert [len(ax.lines) for ax in axes] == [5, 8]
    fed = run.cross_feeding()
    assert set(fed.donor) == set(fed.receiver) == set(run.limits.columns.unique("species"))
    assert run.plot_cross_feeding().images[0].get_array().shape[1] == 12


def test_carbon_is_conserved():
    model = shipped("textbook")
    bounds = {"fermenter": {"O2t": (0, 0)}, "respirer": {"GLCpts": (0, 0)}}
    with pytest.warns(UserWarning, match="'respirer' cannot grow"):
        community = Community.from_models(
            dict.fromkeys(bounds, model), MEDIUM | {"EX_o2_e": 50}, bounds=bounds, inoculum=0.02
        )
    states = community.simulate(30).states
    carbon = {r.id: r.reactants[0].elements.get("C", 0) for r in model.exchanges}
    carbon |= dict.fromkeys(bounds, -model.reactions.Biomass_Ecoli_core.check_mass_balance()["C"])
    assert states.respirer.iloc[-1] > 0.1
    assert_allclose(states @ pd.Series(carbon), 60 + 0.04 * carbon["fermenter"], rtol=2e-7)


def test_a_medium_is_taken_as_published():
    plain = Community.from_models(TEXTBOOK, MEDIUM, dilution=0.1).simulate().states
    rows = [*MEDIUM.items(), (f" {GLUCOSE} ", "10"), ("EX_unused_e", 2), (np.nan, np.nan)]
    table = pd.DataFrame(rows, columns=["id", "level"]).set_index("id")
    for medium in table, table.level:
        states = Community.from_models(TEXTBOOK, medium, dilution=0.1).simulate().states
        assert_allclose(states.pop("EX_unused_e"), 2)
        assert_allclose(states, plain, atol=1e-4)


@pytest.mark.parametrize(
    ("medium", "message"),
    [
        (pd.Series([1, 2], [GLUCOSE, GLUCOSE]), f"two values for '{GLUCOSE}'"),
        ({GLUCOSE: -10}, f"'{GLUCOSE}' must be"),
        ({GLUCOSE: np.nan}, f"'{GLUCOSE}' must be"),
        ({"EX_glc__D_m": 1}, "medium shares no exchange ids with 'ecoli'"),
        (pd.Series([1.0, 2.0]), "indexed by exchange ids"),
    ],
)
def test_bad_media_are_named(medium, message):
    with pytest.raises(ValueError, match=message):
        Community.from_models(TEXTBOOK, medium)


def test_models_that_share_no_ids_are_refused(shared_data):
    models = TEXTBOOK | {"seed": shared_data / "models" / "BU_gapseq.xml.gz"}
    with pytest.raises(ValueError, match=r"shares no exchange ids.*EX_cpd"):
        Community.from_models(models, MEDIUM)


def test_a_hungry_species_is_told_what_it_lacks(shared_data):
    with pytest.warns(UserWarning, match=r"'ecoli' cannot grow.*lacks \['EX_pi_e'\]"):
        Community.from_models(TEXTBOOK, MEDIUM | {"EX_pi_e": 0})
    diet = pd.read_csv(shared_data / "media" / "western_diet.csv").set_index("global_id").flux
    models = {"plantarum": shared_data / "models" / "LP_carveme_model.xml.gz"}
    with pytest.warns(UserWarning, match="lacks") as caught:
        Community.from_models(models, diet)
    lacks = dict.fromkeys(re.findall(r"'(EX_\w+)'", str(caught[0].message)), 1.0)
    with warnings.catch_warnings(action="error"):
        fed = Community.from_models(models, diet.to_dict() | lacks)
    assert 0 < len(lacks) < 10
    assert fed.simulate(0).fluxes["plantarum", "growth"].iloc[0] > 0


def test_exchanges_in_two_steps_are_shared_with_plain_ones(shared_data):
    files = {"modelseed": "BU_modelSEED.sbml.gz", "gapseq": "BU_gapseq.xml.gz"}
    models = {name: shared_data / "models" / file for name, file in files.items()}
    with warnings.catch_warnings(action="ignore"):
        ids = Community.from_models(models, {}).states[2:]
    run = Community.from_models(models, dict.fromkeys(ids, 1.0)).simulate(2)
    assert "EX_cpd00027_e0" in ids
    assert not [id_ for id_ in ids if id_.endswith("_b") or "cpd11416" in id_]
    assert (run.states.iloc[-1, :2] > 0.002).all()


@pytest.mark.parametrize("other", ["EX_glc_b", f"{GLUCOSE}_REV"])
def test_a_medium_may_name_any_reaction_of_an_exchange(other):
    model = shipped("textbook").copy()
    expected = Community.from_models({"ecoli": model}, MEDIUM).simulate(12).states
    model.add_reactions([added := cobra.Reaction(other, lower_bound=-10)])
    if other.endswith("_REV"):
        added.add_metabolites({"glc__D_e": 1})
        added.bounds = 0, 10
    else:
        outside = cobra.Metabolite("glc_b", compartment="b")
        model.reactions.get_by_id(GLUCOSE).add_metabolites({outside: 1})
        added.add_metabolites({outside: -1})
    medium = {other if id_ == GLUCOSE else id_: level for id_, level in MEDIUM.items()}
    found = Community.from_models({"ecoli": model}, medium).simulate(12).states
    assert expected["ecoli"].iloc[-1] > 0.002
    assert_frame_equal(found, expected, atol=1e-6)
    with pytest.raises(ValueError, match=f"two values for '{GLUCOSE}'"):
        Community.from_models({"ecoli": model}, medium | {GLUCOSE: 3})


def test_cross_feeding_is_traced_through_the_medium():
    eater = toy_model({"EX_w": "w -->", "growth": "2 w -->"})
    rule = {"waste": MichaelisMenten("EX_w", vmax="3 * (time > 20)", km=0.1)}
    community = Community([monod("a"), monod("b"), Species("c", eater, uptakes=rule)])
    run = community.simulate(60, initial={"a": 0.1, "b": 0.3, "c": 0.1, "sugar": 4, "waste": 5})
    fed = pickle.loads(pickle.dumps(run)).cross_feeding()
    assert fed.drop(columns="amount").to_numpy().tolist() == [
        ["b", "c", "waste"],
        ["a", "c", "waste"],
    ]
    assert_allclose(fed.amount, [2.25, 0.75], rtol=1e-3)
    alone = Community([monod()], initial={"cells": 1, "sugar": 1}).simulate()
    assert alone.cross_feeding().empty
    assert alone.plot_cross_feeding().texts


def test_results_print_as_tables():
    community, _ = cross_feeding(shipped("textbook"))
    run = community.simulate(16, until="glucose < 1")
    assert "stopped by 'glucose < 1'" in repr(run)
    assert "glucose &lt; 1" in run._repr_html_()
    for result in community, run, community.simulate_grid(Grid(2, 1), 1):
        assert "\nrespirer " in repr(result)
        assert "<th>respirer</th>" in result._repr_html_()
    assert_frame_equal(
        pickle.loads(pickle.dumps(run)).limiting("respirer"), run.limiting("respirer")
    )


def test_plots_fit_a_narrow_column_with_long_names():
    names = [f"Bacteroides_thetaiotaomicron_VPI_5482_{i}" for i in range(3)]
    eater = toy_model({"EX_w": "w -->", "growth": "2 w -->"})
    rule = {"waste": MichaelisMenten("EX_w", vmax=3, km=0.1)}
    community = Community(
        [monod(names[0]), monod(names[1]), Species(names[2], eater, uptakes=rule)],
        initial=dict.fromkeys(names, 0.1) | {"sugar": 4},
        reactions=[
            Reaction({f"a rather long metabolite, $number$ {i}": i for i in range(20)}, 0.01)
        ],
    )
    run, field = community.simulate(), community.simulate_grid(Grid((4, 2), (2, 1)), 1)
    with plt.rc_context({"figure.figsize": (3.4, 2.6)}):
        axes = [*run.plot(), run.plot_cross_feeding(), field.plot(names[0], time=1)]
    assert axes[-1].get_aspect() == 1
    assert axes[-1].get_title().split()[0] == "Bacteroides_"
    for ax in axes:
        ax.figure.canvas.draw()
        drawn, page = ax.figure.get_tightbbox(), ax.figure.bbox_inches.padded(0.01)
        assert page.contains(*drawn.p0)
        assert page.contains(*drawn.p1)
        assert ax.bbox.width / ax.figure.dpi > 1.1
    assert len({text.get_text() for text in axes[1].get_legend().get_texts()}) == 8
