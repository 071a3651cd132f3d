"""The fluxes are those of parsimonious FBA, whatever is listed and whatever was asked before."""

import numpy as np
import pytest
from cobra.util import create_stoichiometric_matrix
from numpy.testing import assert_allclose

from dfba_models import Community, FluxMap, MichaelisMenten, Species

from .cultures import ACETATE, ETHANOL, GLUCOSE, OXYGEN, ecoli, shipped, shipped_path, toy_model
from .reference import CobraParsimonious

UPTAKES = [GLUCOSE, OXYGEN, ACETATE, "EX_nh4_e", "EX_pi_e"]
PRODUCTS = ["EX_co2_e", ETHANOL, "EX_for_e", "EX_succ_e", "EX_h2o_e"]


def scarce_limits(n):
    """With zeros, and often short of nitrogen or phosphate."""
    rng = np.random.default_rng(1)
    return [20, 20, 10, 5, 1] * rng.random((n, 5)) ** 2 * (rng.random((n, 5)) > 0.15)


@pytest.mark.parametrize(
    ("name", "n_checked"), [("textbook", 60), ("iJO1366", 6), ("salmonella", 6)]
)
def test_fluxes_are_parsimonious_and_do_not_depend_on_the_listing(name, n_checked):
    limits, model = scarce_limits(60), shipped(name)
    short = FluxMap(shipped_path(name), UPTAKES)
    long = FluxMap(shipped_path(name), UPTAKES[::-1], PRODUCTS)
    fluxes = short.reaction_fluxes(limits)
    assert_allclose(long.reaction_fluxes(limits[::-1, ::-1])[::-1], fluxes, atol=1e-8)
    assert_allclose(long.predict(limits[:, ::-1])[:, 1:], fluxes[long.outputs[1:]], atol=1e-7)
    assert_allclose(short.predict(limits), fluxes[[short.biomass, *UPTAKES]], atol=1e-7)
    assert 10 < (fluxes[short.biomass] > 0).sum() < 55

    assert_allclose(create_stoichiometric_matrix(model, "lil") @ fluxes.to_numpy().T, 0, atol=1e-9)
    reference = CobraParsimonious(model, UPTAKES)
    for point, (_, row) in zip(limits[:n_checked], fluxes.iterrows(), strict=False):
        assert row[short.biomass] == pytest.approx(reference(point)[0], abs=1e-7)
        assert row.abs().sum() == pytest.approx(reference.total_flux, rel=1.1e-3, abs=1e-6)


def test_a_cell_short_of_nitrogen_leaves_the_glucose_whatever_is_listed():
    def run(products):
        ammonium = {"ammonium": MichaelisMenten("EX_nh4_e", vmax=10, km=0.01)}
        initial = {"ecoli": 0.05, "glucose": 20, "ammonium": 1}
        return Community([ecoli(uptakes=ammonium, products=products)], initial=initial).simulate(8)

    plain, listed = run({}), run({"co2": "EX_co2_e"})
    assert plain.states.glucose.iloc[-1] > 15
    assert_allclose(listed.states[list(plain.states)], plain.states, atol=1e-4)


def test_the_anaerobic_test_tube_of_comets():
    """Dukovski et al. (2021), Nature Protocols 16:5030."""
    products = {"acetate": ACETATE, "ethanol": ETHANOL, "formate": "EX_for_e"}
    bounds = {OXYGEN: (0, 1000), "EX_co2_e": (0, 1000)}
    tube = Community([ecoli(vmax=18.5, products=products, bounds=bounds)])
    final = tube.simulate(10, initial={"ecoli": 0.005, "glucose": 11}).states.iloc[-1]
    assert_allclose(final[["ecoli", *products]], [0.283589, 8.78155, 8.98431, 18.61277], rtol=1e-3)


def test_a_run_gives_any_reactions_flux_and_what_limits_growth():
    uptakes = {
        "ammonium": MichaelisMenten("EX_nh4_e", vmax=10, km=0.01),
        "fructose": MichaelisMenten("EX_fru_e", vmax=10, km=0.01),
        "ethanol": MichaelisMenten(ETHANOL, vmax=10, km=0.01),
    }
    species = ecoli(uptakes=uptakes, bounds={"ALCD2x": (0, 0)})
    run = Community([species], initial={"ecoli": 0.05, "glucose": 20, "ammonium": 1}).simulate(3)
    fluxes = run.reaction_fluxes("ecoli")
    assert fluxes.shape == (101, 95)
    assert_allclose(fluxes[[species.flux_map.biomass, GLUCOSE]], run.fluxes.iloc[:, :2], atol=1e-8)
    assert run.reaction_fluxes("ecoli", "PFK").iloc[0, 0] == pytest.approx(7.477, rel=3e-3)

    prices, limits = run.limiting("ecoli"), run.limits.to_numpy()
    for column in range(4):
        nudged = species.flux_map.predict(limits + 1e-7 * np.eye(4)[column])[:, 0]
        assert_allclose(prices.iloc[:, column], (nudged - run.fluxes.iloc[:, 0]) / 1e-7, atol=2e-3)
    assert prices.iloc[0].gt(0).tolist() == [True, False, True, False]
    assert prices.iloc[-1].gt(0).tolist() == [False, True, False, False]


def test_an_absent_species_has_no_fluxes_and_no_prices():
    run = Community([ecoli()], initial={"glucose": 1}).simulate(1)
    assert (run.reaction_fluxes("ecoli") == 0).all(axis=None)
    assert run.limiting("ecoli").isna().all(axis=None)
    with pytest.raises(ValueError, match="'Ecoli'"):
        run.limiting("Ecoli")


def test_two_nutrients_that_are_both_missing_have_no_price():
    model = toy_model({"EX_a": "a -->", "EX_b": "b -->", "growth": "a + 2 b -->"})
    rules = {name: MichaelisMenten(f"EX_{name}", vmax=1, km=1) for name in "ab"}
    community = Community([Species("cells", model, uptakes=rules)], initial={"cells": 1})
    assert community.simulate(0).limiting("cells").iloc[0].tolist() == [0, 0]
    assert community.simulate(0, initial={"a": 1}).limiting("cells").iloc[0].tolist() == [0, 0.5]
