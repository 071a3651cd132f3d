import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from dfba_models import Community, DepletionLimit, Dose, Feed, MichaelisMenten, Reaction, Species

from .cultures import GLUCOSE, OXYGEN, cross_feeding, diauxie, monod, shipped
from .reference import CobraParsimonious, cobra_batch, relative_error

START = {"cells": 0.01, "sugar": 4.0}


@pytest.mark.parametrize(("build", "t_end"), [(diauxie, 12), (cross_feeding, 16)])
def test_runs_match_an_integration_through_cobra(build, t_end):
    community, models = build(shipped("textbook"))
    states = community.simulate(t_end).states
    assert states.acetate.max() > 1
    assert states.iloc[-1][["glucose", "acetate"]].max() < 0.01
    expected = cobra_batch(models, community, states.index.to_numpy())
    for name, column in zip(states, expected.T, strict=True):
        assert relative_error(states[name], column) < 1e-3


def test_genome_scale_diauxie_has_cobras_fluxes():
    community, models = diauxie(shipped("iJO1366"))
    run = community.simulate(12)
    after_glucose = run.states.ecoli[run.states.glucose < 1e-3]
    assert after_glucose.iloc[-1] > 1.05 * after_glucose.iloc[0]
    reference = CobraParsimonious(models["ecoli"], community.species["ecoli"].flux_map.uptakes)
    totals = run.reaction_fluxes("ecoli").abs().sum(axis=1)
    for time, limits in run.limits.iloc[::16].round(7).iterrows():
        # Acetate is left out: the least total flux allows a range of it.
        assert_allclose(run.fluxes.loc[time].iloc[:2], reference(limits)[:2], atol=1e-5)
        assert totals[time] == pytest.approx(reference.total_flux, rel=1e-5, abs=1e-4)


def test_a_batch_follows_the_integrated_monod_equation():
    states = Community([monod()], initial=START).simulate(9).states
    cells, sugar, final = states.cells, states.sugar, 0.01 + 4 / 4
    k = 0.5 / 4 / final
    assert_allclose(
        ((1 + k) * np.log(cells / 0.01) - k * np.log(sugar / 4)) / 0.5, states.index, atol=1e-3
    )


@given(st.floats(1e-6, 5), st.floats(0.01, 50), st.floats(1e-12, 1))
def test_a_substrate_runs_out_and_mass_is_kept(km, sugar, cells):
    community = Community([monod(km=km)], initial={"cells": cells, "sugar": sugar})
    states = community.simulate(2e4).states
    assert states.min().min() >= 0
    assert states.sugar.iloc[-1] < 1e-6
    assert_allclose(states.sum(axis=1), cells + sugar, atol=1e-7)


def test_a_tiny_inoculum_grows_at_the_right_rate():
    states = Community([monod()], initial={"cells": 1e-13, "sugar": 4}).simulate(20).states
    assert_allclose(states.cells, 1e-13 * np.exp(0.5 * 4 / 4.5 * states.index), rtol=1e-4)


def test_nothing_is_taken_up_at_concentration_0(textbook):
    uptakes = {
        "glucose": MichaelisMenten(GLUCOSE, vmax=10, km=0.1),
        "oxygen": DepletionLimit(OXYGEN, time=0.5, vmax=20),
    }
    species = Species("ecoli", textbook, uptakes=uptakes, products={"co2": "EX_co2_e"})
    run = Community([species], initial={"ecoli": 0.1, "glucose": 5}).simulate(3)
    assert run.states.ecoli.iloc[-1] > 0.15
    assert (run.fluxes["ecoli", "oxygen"] == 0).all()
    assert (run.fluxes["ecoli", "co2"] >= 0).all()  # with its exchange open, it would be fixed


def test_a_chemostat_reaches_its_steady_state():
    community = Community([monod(death=0.05)], initial=START, dilution=0.2, inflow={"sugar": 8})
    final = community.simulate(300).states.iloc[-1]
    sugar = 0.5 * 0.25 / (0.5 - 0.25)
    assert_allclose(final[["sugar", "cells"]], [sugar, 0.2 * (8 - sugar) / 4 / 0.25], rtol=1e-5)


def test_feeds_and_doses_arrive_at_their_times():
    community = Community(
        [monod()],
        feeds=[Feed({"sugar": "rate"}, start=50, end=50.001), Feed({"waste": 1}, start="late")],
        doses=[Dose(0, {"waste": 2}), Dose("late", {"sugar": "rate"}), Dose(100, {"waste": 5})],
        parameters={"rate": 1000, "late": 70},
    )
    states = community.simulate(times=[100, 0, 49, 69, 70 - 1e-14, 0]).states
    assert_allclose(states.sugar, [1001, 0, 0, 1, 1001, 0], rtol=1e-6)
    assert_allclose(states.waste, [37, 2, 2, 2, 2, 2], rtol=1e-6)
    assert (states.cells == 0).all()


def test_a_species_can_arrive_by_feed_or_by_reaction():
    for route in [
        {"feeds": [Feed({"cells": 1e-3})]},
        {"reactions": [Reaction({"cells": 1}, 1e-3)]},
    ]:
        states = Community([monod()], initial={"sugar": 4}, **route).simulate(30).states
        assert states.cells.iloc[-1] == pytest.approx(1.03, abs=1e-3)


def test_extra_states_follow_their_reactions():
    community = Community(
        [monod("E. coli", death="k * `drug $1`")],
        initial={"E. coli": 1, "drug $1": 2},
        reactions=[Reaction({"drug $1": -1, "_residue": 3}, "0.5 * `drug $1`")],
        parameters={"k": 0.1},
    )
    run = community.simulate(8, parameters={"k": 0.3})
    decayed = 1 - np.exp(-0.5 * run.states.index)
    assert_allclose(run.states["_residue"], 6 * decayed, rtol=1e-4)
    assert_allclose(run.states["E. coli"], np.exp(-0.3 * 4 * decayed), rtol=1e-4)
    labels = [text.get_text() for text in run.plot()[1].get_legend().get_texts()]
    assert labels == ["sugar", "waste", "drug $1", "_residue"]


@pytest.mark.parametrize(
    "formula",
    [
        "a + b * 2 - 1 / b",
        "+a ** b - -1",
        "min(a, b, 5) + max(a, b)",
        "exp(a) + log(b) + sqrt(b) + abs(a - b)",
        "sin(a) + cos(a) + tanh(a)",
        "(a < b) + 2 * (a > b) + 4 * (a >= a) + 8 * (b <= a) + 16 * (a < a)",
    ],
)
def test_formulas_mean_what_they_do_in_python(formula):
    values = {"a": 0.7, "b": 3.0}
    community = Community([monod()], reactions=[Reaction({"x": 1}, formula)], parameters=values)
    functions = {name: getattr(np, name) for name in ["exp", "log", "sqrt", "sin", "cos", "tanh"]}
    assert community.simulate(1).states.x.iloc[-1] == pytest.approx(
        eval(formula, functions, values)
    )


def test_a_pulse_in_a_formula_is_not_stepped_over():
    community = Community([monod()], reactions=[Reaction({"x": 1}, "(time > 60) * (time < 61)")])
    assert community.simulate(times=[0, 100]).states.x.iloc[-1] == pytest.approx(1, rel=1e-4)


def test_the_order_of_listing_does_not_matter():
    community, models = cross_feeding(shipped("textbook"))
    species = [
        Species(
            name,
            models[name],
            uptakes=dict(reversed(one.uptakes.items())),
            products=dict(zip(one.metabolites[::-1], one.flux_map.products[::-1], strict=False)),
        )
        for name, one in reversed(community.species.items())
    ]
    states = Community(species, initial=community.initial).simulate(16).states
    assert relative_error(states[community.states], community.simulate(16).states) < 1e-5


def test_communities_and_runs_survive_pickling():
    community = Community([monod()], initial=START)
    run = community.simulate()
    assert_frame_equal(pickle.loads(pickle.dumps(community)).simulate().states, run.states)
    copy = pickle.loads(pickle.dumps(run))
    assert_frame_equal(copy.fluxes, run.fluxes)
    assert len(copy.plot()) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": {"suger": 1}}, "'suger'.*'sugar'"),
        ({"initial": {"sugar": -1}}, "'sugar' must be"),
        ({"initial": {"sugar": "0,5"}}, "'sugar' must be"),
        ({"parameters": {"k": np.nan}}, "'k' must be"),
        ({"parameters": {"sugar": 1}}, "distinct"),
        ({"dilution": -1}, "dilution"),
        ({"inflow": {"sugar": 1}}, "needs a dilution"),
        ({"doses": [Dose(1, {"cell": 1})]}, "'cell'"),
        ({"doses": [Dose("when", {"cells": 1})]}, "'when'"),
        ({"reactions": [Reaction({"x": 1}, "k * sugar")]}, "'k'"),
        ({"reactions": [Reaction({"x": 1}, "sugar ^ 2")]}, "Cannot read"),
        ({"reactions": [Reaction({"x": 1}, "sugar.real")]}, "Cannot read"),
    ],
)
def test_bad_descriptions_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Community([monod()], **options)


def test_arguments_of_the_wrong_kind_are_named():
    community = Community([monod()], initial=START)
    for times in pd.to_timedelta([1, 2], "h"), pd.date_range("2020", periods=2), ["soon"]:
        with pytest.raises(ValueError, match="times, in hours, must be numbers"):
            community.simulate(times=times)
    with pytest.raises(ValueError, match="rtol"):
        community.simulate(rtol=10)
    with pytest.raises(TypeError, match="a list of Species"):
        Community(["cells"])
    with pytest.raises(TypeError, match="must be a Grid"):
        community.simulate_grid((3, 3))
    with pytest.raises(TypeError, match="database must be"):
        community.fit_surrogates(None, community.learning_database(1, 5)["cells"])


def test_runs_that_go_wrong_say_why():
    def run(rate, **options):
        reactions = [Reaction({"x": -1}, rate)]
        return Community(
            [monod(**options)], initial=START | {"x": 1}, reactions=reactions
        ).simulate()

    with pytest.raises(ValueError, match="'x' falls below 0"):
        run(1.0)
    with pytest.raises(RuntimeError, match=r"failed|finite"):
        run("-x * x")
    with pytest.raises(ValueError, match=r"'log\(-x\)' takes a root or a logarithm of -1"):
        run("log(-x)")
    with pytest.raises(ValueError, match="'EX_s' is -"):
        run(0.0, vmax="-1")


def test_too_many_times_are_refused():
    many = Community([monod()], reactions=[Reaction({f"x{i}": 1 for i in range(300)}, 1)])
    with pytest.raises(ValueError, match="fewer times"):
        many.simulate(times=np.arange(1e6))
