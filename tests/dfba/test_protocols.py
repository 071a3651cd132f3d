"""Fed-batch, transfers, doses and stops, against separate integrations of a Monod culture."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from dfba_models import Community, Dose, Feed, FluxMap, Grid, Transfer

from .cultures import GLUCOSE, OXYGEN, ecoli, monod, shipped

CELLS, START = monod(), {"cells": 0.01, "sugar": 4.0}


def batch(_, y):
    return 2 * y[1] / (0.5 + y[1]) * y[0] * np.array([0.25, -1, 0.75])


def solve(rates, span, y, **options):
    return solve_ivp(rates, span, y, "DOP853", rtol=1e-12, atol=1e-14, dense_output=True, **options)


def assert_matches(states, expected):
    scale = np.abs(expected).max(axis=0)
    assert_allclose(np.asarray(states) / scale, expected / scale, atol=1e-5, rtol=0)


def falls_to(level):
    def event(_, y):
        return y[1] - level

    event.terminal = True
    return event


def test_a_fed_batch_follows_its_amounts():
    feed = Feed(flow="0.01 * exp(0.1 * time)", concentrations={"sugar": 50}, start=8)
    states = Community([CELLS], initial=START, volume=2, feeds=[feed]).simulate(30).states

    def amounts(time, y):
        flow = 0.01 * np.exp(0.1 * time)
        return [*(y[3] * batch(time, y[:3] / y[3]) + [0, 50 * flow, 0]), flow]

    first = solve(batch, (0, 8), [0.01, 4, 0])
    second = solve(amounts, (8, 30), [*2 * first.y[:, -1], 2])
    expected = [
        [*first.sol(t), 2] if t < 8 else second.sol(t) / [*[second.sol(t)[3]] * 3, 1]
        for t in states.index
    ]
    assert list(states) == ["cells", "sugar", "waste", "volume"]
    assert_matches(states, np.array(expected))


def test_serial_transfers():
    transfer = Transfer(every="period", keep=0.01, medium={"sugar": 4})
    community = Community([CELLS], initial=START, transfers=[transfer], parameters={"period": 10.1})
    states = community.simulate(times=np.arange(501) * 0.101).states
    y, expected = np.array([0.01, 4, 0]), []
    for _ in range(5):
        cycle = solve(batch, (0, 10.1), y)
        expected += list(cycle.sol(np.arange(100) * 0.101).T)
        y = 0.01 * cycle.y[:, -1] + [0, 0.99 * 4, 0]
    assert_matches(states, np.array([*expected, y]))
    grid = community.simulate_grid(Grid(2, 1), times=states.index, rtol=1e-7)
    assert_matches(grid.mean(), states.to_numpy())


def test_a_run_ends_on_its_condition():
    community = Community([CELLS], initial=START)
    run = community.simulate(24, until=["cells > 5", "sugar < 0.01"])
    expected = solve(batch, (0, 24), [0.01, 4, 0], events=falls_to(0.01))
    assert run.stopped_by == "sugar < 0.01"
    assert run.states.index[-1] == pytest.approx(expected.t[-1], rel=1e-5)
    assert run.states.sugar.iloc[-1] == pytest.approx(0.01, rel=1e-6)
    assert_matches(run.states, expected.sol(run.states.index).T)
    assert len(run.fluxes) == len(run.states) == expected.t[-1] // 0.24 + 2
    assert community.simulate(5, until="sugar < 0.01").stopped_by is None
    assert community.simulate(until="sugar > 1").states.index.tolist() == [0]
    assert community.simulate(times=[9, 1, 3], until="time >= 3").states.index.tolist() == [1, 3]
    slow = community.simulate(until="growth('cells') < 0.25 and cells > 0.1")
    assert slow.states.sugar.iloc[-1] == pytest.approx(0.5)


def test_a_dose_comes_each_time_that_its_condition_is_met():
    dose = Dose(when="sugar < 1", amounts={"sugar": "4 - sugar"})
    states = Community([CELLS], initial=START, doses=[dose]).simulate(14).states
    time, y, expected, n_doses = 0, [0.01, 4, 0], [], -1
    while time < 14:
        part = solve(batch, (time, 14), y, events=falls_to(1))
        expected += [part.sol(t) for t in states.index if time <= t <= part.t[-1]]
        time, y, n_doses = part.t[-1], part.y[:, -1] + [0, 3, 0], n_doses + 1
    assert n_doses > 3
    assert_allclose(states, expected, rtol=1e-4)


def test_a_dose_at_a_transfer_is_not_diluted_and_attached_states_stay():
    community = Community(
        [CELLS],
        initial={"cells": 1, "waste": 8},
        doses=[Dose(2, {"waste": 1})],
        transfers=[Transfer(every=1, keep=0.5, medium={})],
        attached=["cells"],
    )
    assert community.simulate(times=[2]).states.iloc[0].tolist() == [1, 0, 3]


def test_any_bound_can_be_a_column_of_an_ensemble():
    bounds = {"ATPM": ("atpm", 1000), OXYGEN: ("-oxygen", 0), "PGI": ("-1000 * pgi", "1000 * pgi")}
    usual = {"atpm": 8.39, "oxygen": 30, "pgi": 1}
    initial = {"ecoli": 0.01, "glucose": 1e6}
    community = Community([ecoli(km=1e-6, bounds=bounds)], initial=initial, parameters=usual)
    table = pd.DataFrame({"atpm": [8.39, 0, 30, 3], "oxygen": [30, 5, 30, 0], "pgi": [0, 1, 1, 1]})
    rates = np.log(community.ensemble(table, times=[1], outputs="ecoli").squeeze() / 0.01)
    for rate, row in zip(rates, table.itertuples(), strict=True):
        with shipped("textbook") as model:
            model.reactions.ATPM.lower_bound = row.atpm
            model.reactions.get_by_id(OXYGEN).lower_bound = -row.oxygen
            model.reactions.PGI.bounds = -1000 * row.pgi, 1000 * row.pgi
            assert rate == pytest.approx(model.slim_optimize(), rel=1e-5)
    with pytest.raises(ValueError, match="lower bound of 'ATPM' is above"):
        community.simulate(parameters={"atpm": 2000})


def test_a_bound_can_change_sign_during_a_run():
    species = ecoli(
        km=1e-6, bounds={"PGI": ("3 - 4 * time", "3 - 4 * time"), GLUCOSE: ("-9 + time", 0)}
    )
    run = Community([species], initial={"ecoli": 0.01, "glucose": 10}).simulate(times=[0, 0.5, 0.8])
    fluxes = run.reaction_fluxes("ecoli", ["PGI", GLUCOSE])
    assert_allclose(fluxes, [[3, -9], [1, -8.5], [-0.2, -8.2]])


def test_a_product_is_not_taken_up_from_a_ready_flux_map():
    flux_map = FluxMap(shipped("textbook"), [GLUCOSE], ["EX_co2_e"], bounds={OXYGEN: (0, 0)})
    assert flux_map.predict([[10]])[0, 2] < 0
    assert ecoli(flux_map, products={"co2": "EX_co2_e"}).flux_map.predict([[10]])[0, 2] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Community([CELLS], feeds=[Feed(flow=1)]), "starting `volume`"),
        (lambda: Feed(concentrations={"sugar": 1}), "a flow"),
        (lambda: Dose(amounts={"sugar": 1}), "either"),
        (lambda: Community([CELLS], doses=[Dose(when="sugar", amounts={})]), "A condition is"),
        (lambda: Community([CELLS], doses=[Dose(1, {"sugar": "-1"})]).simulate(), "'sugar' to -1"),
        (lambda: Dose("sugar < 1", {"sugar": 1}), "write when='sugar < 1'"),
        (lambda: Community([CELLS]).simulate(until=5), "A condition is"),
        (lambda: Transfer(every=24, keep=100, medium={}), "from 0 to 1"),
        (lambda: Community([CELLS], transfers=[Transfer(every=1, keep=0, medium={"s": 1})]), "'s'"),
        (lambda: Community([CELLS]).simulate(until="suger < 1"), "'suger'"),
        (lambda: Community([CELLS], volume=1).simulate(initial={"volume": 0}), "volume"),
        (lambda: Community([CELLS], volume=1).simulate_grid(Grid(2, 1)), "no volume"),
    ],
)
def test_bad_protocols_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transfers": [Transfer(every=1, keep="k / 2", medium={})]}, "share from 0 to 1.* 1.5 "),
        ({"transfers": [Transfer(every="3 - k", keep=0.5, medium={})]}, "every is not above 0"),
        ({"dilution": "1 - k * time / 4"}, "dilution rate, .* must be 0 or more, but is -"),
        ({"dilution": "0.02 - k * cells / 2"}, "dilution rate"),
        ({"volume": 9, "feeds": [Feed(flow="2 - k", start=1)]}, "flow '2 - k' .* is -1 by time 1"),
        ({"volume": 9, "feeds": [Feed(flow="4 - k * time", end=2)]}, "flow"),
    ],
)
def test_a_formula_is_held_to_the_range_that_a_number_would_be(options, message):
    community = Community([CELLS], initial=START, parameters={"k": 0.5}, **options)
    assert community.simulate(3).states.cells.iloc[-1] > 0
    with pytest.raises(ValueError, match=message):
        community.simulate(3, parameters={"k": 3})
    if "volume" not in options:
        with pytest.raises(ValueError, match=message):
            community.simulate_grid(Grid(2, 1), 3, parameters={"k": [0.5, 3]})


def test_a_flow_may_be_anything_while_its_feed_is_off():
    feed = Feed(flow="time - 1", start=1)
    assert Community([CELLS], volume=1, feeds=[feed]).simulate(3).states.volume[3] == pytest.approx(
        3, 1e-5
    )
