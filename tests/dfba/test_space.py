import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.ndimage import laplace
from scipy.special import erfc

from dfba_models import Community, Dose, Feed, FluxMap, Grid, Reaction
from dfba_models._space import stepping

from .cultures import cross_feeding, monod, shipped
from .reference import relative_error

TIGHT = {"rtol": 1e-7, "atol": 1e-9}


@pytest.fixture(scope="module")
def community():
    return Community([monod()])


def orders(errors):
    return -np.diff(np.log2(errors))


@pytest.mark.parametrize("aspect", [(1,), (2, 1)])
def test_diffusion_is_of_second_order(community, aspect):
    errors = []
    for n in (8, 16, 32):
        grid = Grid([n * k for k in aspect], (1.0, 2.0)[: len(aspect)], diffusion={"sugar": 0.05})
        across = len(aspect) == 2
        wave = np.cos(np.pi * grid.x) * np.cos(across * np.pi * grid.y)
        run = community.simulate_grid(grid, times=[1], initial={"sugar": 1 + wave}, **TIGHT)
        exact = 1 + wave * np.exp(-0.05 * np.pi**2 * (1 + across))
        errors.append(np.abs(run["sugar"][0] - exact).max())
    assert_allclose(orders(errors), 2, atol=0.1)


@pytest.mark.parametrize("diffusion", [0.0, 0.01])
def test_a_front_in_a_flow_is_of_second_order(community, diffusion):
    def front(x, time):
        return erfc((x - 3 - 2 * time) / np.sqrt(0.5 + 4 * diffusion * time)) / 2

    errors = []
    for n in (100, 200, 400):
        grid = Grid(n, 10.0, diffusion=diffusion, velocity=2.0, inlet={"sugar": 1})
        run = community.simulate_grid(grid, times=[2], initial={"sugar": front(grid.x, 0)}, **TIGHT)
        errors.append(np.abs(run["sugar"][0] - front(grid.x, 2)).mean())
    assert (orders(errors) > 1.9).all()
    assert errors[-1] < 2e-4


def test_a_velocity_profile_moves_each_row_at_its_own_speed(community):
    grid = Grid((80, 3), (8.0, 1.0), velocity=[0, 1, 2], inlet={"sugar": 5})
    sugar = community.simulate_grid(grid, times=[2])["sugar"][0]
    assert_allclose(sugar.sum(axis=0) * 0.1, [0, 10, 20], rtol=1e-10)
    assert 0 <= sugar.min() <= sugar.max() <= 5.001


@given(st.integers(0, 100), st.sampled_from([0, 1e-3, 1, 1e6]))
def test_mass_is_kept_and_nothing_is_negative(community, seed, diffusion):
    rng, grid = np.random.default_rng(seed), Grid((7, 5), (1, 2), diffusion=diffusion)
    initial = {
        name: rng.random(grid.shape) * (rng.random(grid.shape) < 0.4) for name in community.states
    }
    run = community.simulate_grid(grid, times=np.linspace(0, 30, 7), initial=initial)
    totals = run.mean().sum(axis=1)
    assert_allclose(totals, totals[0], rtol=1e-11)
    assert run.values.min() >= 0


def test_a_well_mixed_grid_matches_the_ode(gut):
    grid = Grid((3, 2), (1, 1), diffusion=0.1)
    assert relative_error(gut.simulate_grid(grid).mean(), gut.simulate()) < 1e-4
    assert (gut.simulate_grid(grid, dose=0)["salmonella"] == 0).all()

    community, _ = cross_feeding(shipped("textbook"))
    grid = Grid(10, 1.0, diffusion=1e5)
    run = community.simulate_grid(grid, 16, initial={"glucose": 30 * (grid.x < 0.5)})
    assert relative_error(run.mean(), community.simulate(16).states) < 1e-3


def test_unconnected_cells_follow_their_own_parameters(gut):
    virulence, dose = np.array([0.0, 0.02, 0.04]), np.array([0.01, 0.0, 0.02])
    run = gut.simulate_grid(Grid(3, 1), dose=dose, parameters={"virulence": virulence})
    for cell in range(3):
        alone = gut.community.simulate(
            100, parameters={"virulence": virulence[cell], "dose": dose[cell]}
        )
        assert relative_error(run.values[:, cell], alone.states[gut.states]) < 1e-3


def test_attached_states_stay_where_they_are():
    community = Community([monod()], attached=["cells"])
    grid = Grid(10, 1, diffusion=1, velocity=1)
    run = community.simulate_grid(grid, 1, initial={"cells": grid.x, "waste": grid.x})
    assert_allclose(run["cells"][-1], grid.x)
    assert run["waste"][-1].max() < 0.4


def test_a_regressor_sees_all_cells_in_one_batch(community):
    class Recorder:
        def predict(self, limits):
            sizes.add(len(limits))
            return FluxMap.predict(community.species["cells"].flux_map, limits)

    sizes, grid = set(), Grid(50, 1, diffusion=0.01)
    options = {"t_end": 1, "initial": {"cells": 0.1, "sugar": grid.x}}
    run = community.simulate_grid(grid, fluxes={"cells": Recorder()}, **options)
    assert sizes == {50}
    assert_allclose(run.values, community.simulate_grid(grid, **options).values)


def test_results_are_labelled_drawn_and_pickled(community):
    grid = Grid((4, 2), (4, 2))
    run = community.simulate_grid(grid, 1, initial={"sugar": grid.x + 10 * grid.y})
    run = pickle.loads(pickle.dumps(run))
    assert run.to_frame().loc[(1.0, 2.5, 1.5), "sugar"] == pytest.approx(17.5)
    assert run.plot("sugar", time=0.5).collections[0].get_array().shape == (2, 4)
    assert run.plot("sugar").collections[0].get_array().shape == (101, 4)
    with pytest.raises(ValueError, match="the run ends at 1 h"):
        run.plot("sugar", time=24)


def test_a_series_of_diffusion_is_by_state_and_not_by_cell(community):
    by_state, initial = {"sugar": 1, "cells": 0, "waste": 2}, {"sugar": [3, 0, 0]}
    runs = [
        community.simulate_grid(Grid(3, 1, diffusion=one), 0.1, initial=initial).values
        for one in (by_state, pd.Series(by_state))
    ]
    assert_allclose(*runs)


def test_bad_grids_are_named(community):
    grid = Grid((3, 3), (1, 1))
    with pytest.raises(ValueError, match=r"'sugar' must be a number or have the shape \(3, 3\)"):
        community.simulate_grid(grid, initial={"sugar": [1, 2, 3]})
    with pytest.raises(ValueError, match="'sugar' must be finite"):
        community.simulate_grid(grid, initial={"sugar": grid.x - 0.5})
    with pytest.raises(ValueError, match="'sugr'"):
        community.simulate_grid(Grid(3, 1, diffusion={"sugr": 1}))
    with pytest.raises(ValueError, match="fewer cells"):
        Grid((10**6, 10**6), (1, 1))
    with pytest.raises(ValueError, match="fewer cells or times"):
        community.simulate_grid(Grid(10**5, 1), times=np.arange(1e4))
    draining = Community([monod()], initial={"x": 1}, reactions=[Reaction({"x": -1}, 1)])
    with pytest.raises(ValueError, match="'x' falls below 0"):
        draining.simulate_grid(grid)


def test_steps_do_not_shrink_with_km_and_the_colony_is_right(monkeypatch):
    grid = Grid((16, 16), (1, 1), diffusion={"sugar": 0.02, "cells": 1e-4})
    initial = {"sugar": 10, "cells": 2.0 * (np.hypot(grid.x - 0.5, grid.y - 0.5) < 0.1)}
    attempts, extrapolate = [], stepping._extrapolate
    monkeypatch.setattr(stepping, "_extrapolate", lambda *a: attempts.append(km) or extrapolate(*a))
    for km in (1.5, 0.015, 1e-6):
        community = Community([monod(vmax=5, km=km)])
        run = community.simulate_grid(grid, initial=initial)
        assert attempts.count(km) < 3 * attempts.count(1.5)
        assert run.values.min() >= 0
        assert_allclose(run.mean().sum(axis=1), 10 + initial["cells"].mean(), rtol=1e-10)

    def rates(_, y):
        cells, sugar = y.reshape(2, 16, 16)
        eaten = 5 * cells * sugar / (0.015 + np.abs(sugar))
        spread = [laplace(field, mode="nearest") * 16**2 for field in (cells, sugar)]
        return np.ravel([1e-4 * spread[0] + eaten / 4, 0.02 * spread[1] - eaten])

    start = np.ravel([initial["cells"], np.full(grid.shape, 10)])
    final = (
        solve_ivp(rates, (0, 6), start, "LSODA", rtol=1e-7, atol=1e-9).y[:, -1].reshape(2, 16, 16)
    )
    run = Community([monod(vmax=5, km=0.015)]).simulate_grid(grid, times=[6], initial=initial)
    assert relative_error(run["cells"][0], final[0]) < 1e-3
    assert relative_error(run["sugar"][0], final[1]) < 1e-3


def test_diffusion_can_follow_the_states(community):
    def barenblatt(time):
        return np.maximum(1 - (grid.x - 8) ** 2 / (12 * time ** (2 / 3)), 0) / time ** (1 / 3)

    grid = Grid(200, 16, diffusion={"sugar": "2 * sugar"})
    run = community.simulate_grid(grid, times=[3], initial={"sugar": barenblatt(1)})
    assert relative_error(run["sugar"][0], barenblatt(4)) < 3e-3
    with pytest.raises(ValueError, match="diffusion of 'sugar' is -1"):
        community.simulate_grid(Grid(3, 1, diffusion={"sugar": "sugar - 1"}))


@pytest.mark.parametrize("by_formula", [False, True])
def test_materials_in_series_add_their_resistances(by_formula):
    ends = Reaction({"x": 1}, "left * (1 - x) - right * x")
    community = Community([monod()], reactions=[ends], parameters={"left": 0, "right": 0, "d": 0})
    diffusion, cell = np.repeat([1.0, 0.1], 5), np.arange(10)
    fields = {"left": 1.0 * (cell == 0), "right": 1.0 * (cell == 9), "d": diffusion}
    grid = Grid(10, 10, diffusion={"x": "d" if by_formula else diffusion})
    run = community.simulate_grid(grid, times=[500], parameters=fields)
    assert run["x"][0, -1] == pytest.approx(1 / (1 + 4.5 + 45 + 1), rel=1e-3)


def test_barriers_hold_nothing_and_pass_nothing():
    community = Community([monod()], feeds=[Feed({"waste": 1})], doses=[Dose(20, {"waste": 1})])
    wall = np.zeros((5, 3), dtype=bool)
    wall[2] = True
    for gap, beyond in [(False, 0), (True, 6 / 13)]:
        wall[2, 0] = not gap
        grid = Grid((5, 3), (1, 1), diffusion=1, barriers=wall)
        run = community.simulate_grid(grid, 20, initial={"sugar": grid.x < 0.4, "waste": 1})
        assert_allclose(run["sugar"][-1, 3:], beyond, rtol=1e-4)
        assert (run.values[:, wall] == 0).all()
        assert run.mean().waste.iloc[-1] == pytest.approx(22)
    assert run.plot("sugar", time=1).collections[0].get_array().mask.sum() == 2
    with pytest.raises(ValueError, match="flow cannot go round"):
        Grid((5, 3), (1, 1), velocity=1, barriers=wall)
