"""Switches, pulses and the edges of formulas' domains."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad

from dfba_models import Community, DepletionLimit, Feed, Grid, MichaelisMenten, Reaction
from dfba_models._dynamics import lsoda

from .cultures import ACETATE, OXYGEN, ecoli, monod

CELLS = monod()
START = {"ecoli": 0.01, "glucose": 10}


def integral(rate, t_end, **options):
    community = Community([CELLS], reactions=[Reaction({"x": 1}, rate)], **options)
    return community.simulate(times=[t_end]).states.x.iloc[-1]


@pytest.mark.parametrize(
    ("options", "delay"), [({"vmax": "10*(time>2)"}, 2), ({"dilution": "0*time"}, 0)]
)
def test_formulas_in_time_run_from_any_start(options, delay):
    plain = Community([ecoli()])
    timed = Community([ecoli(vmax=options.get("vmax", 10))], dilution=options.get("dilution", 0))
    times = np.linspace(0, 46, 24)
    for factors in np.random.default_rng(0).uniform(0.5, 2, (30, 2)):
        start = {name: value * k for (name, value), k in zip(START.items(), factors, strict=True)}
        expected = plain.simulate(times=times, initial=start).states
        assert_allclose(
            timed.simulate(times=times + delay, initial=start).states, expected, atol=2e-4
        )


def test_a_formula_may_reach_the_edge_of_its_domain():
    community = Community([ecoli(vmax="10*(1-time/10)")], initial=START)
    assert community.simulate(10).limits.iloc[-1, 0] == 0
    with pytest.raises(ValueError, match=r"'EX_glc__D_e' is -.* by time 10\.\d"):
        community.simulate(12)
    draining = Community([CELLS], initial={"x": 4}, reactions=[Reaction({"x": -1}, "sqrt(x)")])
    states = draining.simulate(10).states
    assert_allclose(states.x, np.maximum(2 - states.index / 2, 0) ** 2, atol=1e-5)
    inhibited = Community([monod(vmax="2 * (1 - waste / 1.5)", km=1e-3)])
    final = inhibited.simulate(500, initial={"cells": 0.1, "sugar": 9}).states.iloc[-1]
    assert final.waste == pytest.approx(1.5)


@pytest.mark.parametrize("rate", ["50*(glucose<1)", "50*(glucose-1<0)", "50*(not glucose>=1)"])
def test_a_feed_can_hold_a_level(rate):
    community = Community([ecoli()], initial=START, feeds=[Feed({"glucose": rate})])
    run = community.simulate(10)
    held = run.states[(run.states.index > 5.1) & (run.states.index < 7)]
    assert_allclose(held.glucose, 1, rtol=1e-4)
    rate_at_1 = run.fluxes["ecoli", "growth"][held.index[0]]
    assert_allclose(np.diff(np.log(held.ecoli)) / 0.1, rate_at_1, rtol=1e-3)
    assert run.states.glucose.iloc[-1] < 0.01  # by then the cells eat faster than the feed


def test_a_level_is_held_through_a_lag_and_at_0():
    reactions = [
        Reaction({"x": 1}, "3 * (y < 1)"),
        Reaction({"x": -1, "y": 1}, "2 * x"),
        Reaction({"y": -1}, "y"),
        Reaction({"z": 1}, "0.2 - (z > 0)"),
    ]
    final = Community([CELLS], initial={"z": 1}, reactions=reactions).simulate(30).states.iloc[-1]
    assert_allclose(final[["x", "y", "z"]], [0.5, 1, 0], atol=0.02)
    assert_allclose(final[["y", "z"]], [1, 0], atol=1e-4)


@pytest.mark.parametrize(
    "pulse",
    [
        "time % 24 < 2",
        "22 <= time - 24 * floor(time / 24) < 25",
        "cos(2 * pi * (time - 5) / 24) > cos(pi / 12)",
        "(sin(time * 0.2617993878) > 0.9659258263)",
    ],
)
def test_a_daily_pulse_arrives_every_day(pulse):
    assert integral(pulse, 720) == pytest.approx(60, rel=1e-6)


@given(st.floats(1, 999), st.floats(-4, 0))
def test_no_pulse_is_too_short(centre, exponent):
    parameters = {"c": centre, "w": 10**exponent}
    assert integral("(abs(time - c) < w) / w", 1001, parameters=parameters) == pytest.approx(
        2, 1e-5
    )
    smooth = integral("exp(-((time - c - 5) / w) ** 2) / w", 1010, parameters=parameters)
    assert smooth == pytest.approx(np.sqrt(np.pi), rel=1e-4)


def test_a_smooth_daily_pulse_arrives_every_day_on_a_grid_too():
    rate = "max(0, sin(2 * pi * time / 24) - 0.97)"
    daily = quad(lambda t: max(0, np.sin(2 * np.pi * t / 24) - 0.97), 4, 8)[0]
    assert integral(rate, 720) == pytest.approx(30 * daily, rel=1e-3)
    community = Community(
        [CELLS], reactions=[Reaction({"x": 1}, "time % 24 < w")], parameters={"w": 0}
    )
    run = community.simulate_grid(Grid(2, 1), times=[720], parameters={"w": [2, 0.01]})
    assert_allclose(run["x"][0], [60, 0.3], rtol=1e-9)


@pytest.mark.parametrize("kill", [3, 20])
def test_cells_come_back_from_any_depth(kill):
    species = monod(km=1e-9, death=f"{kill} * (time < 24)")
    back = 24 + 24 * (kill - 0.5) / 0.5
    run = Community([species], initial={"cells": 0.01, "sugar": 4}).simulate(times=[24, back])
    assert_allclose(run.states.cells, [0.01 * np.exp(24 * (0.5 - kill)), 0.01], rtol=1e-2)


def test_a_supply_can_revive_cells_and_a_constant_loss_is_an_error():
    feeds = [Feed({"cells": "max(0, time - 21)"})]
    community = Community([monod(death="9 * (time < 20)")], initial={"cells": 1}, feeds=feeds)
    assert community.simulate().states.cells.iloc[-1] == pytest.approx(4.5)
    with pytest.raises(ValueError, match="'cells' falls below 0 by time 1"):
        Community([CELLS], initial={"cells": 1}, reactions=[Reaction({"cells": -1}, 1)]).simulate()


def test_a_comparison_that_bounds_cannot_decide_still_runs():
    assert integral("(time - time <= 0) * (sin(time) ** 2 + cos(time) ** 2)", 50) == pytest.approx(
        50
    )


def test_comments_odd_names_and_nonsense():
    assert integral("0.1 # basal\n + 5", 1) == pytest.approx(5.1)
    assert integral(
        "2 * \N{MICRO SIGN} + `a#b`", 1, parameters={"\N{MICRO SIGN}": 3, "a#b": 1}
    ) == pytest.approx(7)
    run = Community([monod(vmax="1 # basal\n + 1")], initial={"cells": 1, "sugar": 0.5}).simulate(0)
    assert run.limits.iloc[0, 0] == 1
    for rate in ["min(1, sqrt(-1))", "max(1, log(x - 1))", "sqrt(0.5 - time) > 0"]:
        with pytest.raises(ValueError, match="root or a logarithm"):
            integral(rate, 1)
    with pytest.raises(RuntimeError, match="'x' is not finite"):
        integral("min(1, 0 / x)", 1)
    with pytest.raises(ValueError, match="Cannot read"):
        Community([monod(death="1) + (2")])
    with pytest.raises(ValueError, match="only time and parameters"):
        integral("x % 2", 1)


def test_formulas_can_name_a_growth_rate():
    follower = monod("b", vmax="4 * growth('a')", km=1e-9)
    made = Reaction({"x": 1}, '3 * growth("a") * a')
    community = Community([follower, monod("a")], reactions=[made])
    states = community.simulate(3, initial={"a": 0.1, "b": 0.1, "sugar": 4}).states
    assert_allclose(states.x, 3 * (states.a - 0.1), atol=1e-8)
    assert_allclose(states.b, states.a, rtol=1e-6)
    with pytest.raises(ValueError, match="its own growth"):
        Community([monod(vmax="growth('cells')")])


def test_the_jacobian_is_that_of_the_rates(monkeypatch):
    uptakes = {
        "acetate": MichaelisMenten(ACETATE, vmax="5 * exp(-glucose)", km="0.1 + x ** 2"),
        "oxygen": DepletionLimit(OXYGEN, time="0.5 + tanh(x)", vmax="12 + sin(x) * cos(time)"),
    }
    species = ecoli(
        km=2, uptakes=uptakes, bounds={"ATPM": ("4 + x", 1000)}, death="0.1 * log(1 + x)"
    )
    rate = "growth('ecoli') * min(glucose, 9) / max(1, ecoli + 1) * (x < 9) + x ** oxygen"
    community = Community(
        [species], reactions=[Reaction({"x": 1, "oxygen": 2}, rate)], dilution=0.1
    )
    errors, odeint = [], lsoda.odeint

    def spy(rates, y, times, Dfun, **options):
        path = odeint(rates, y, times, Dfun=Dfun, **options)
        for time, point in zip(times[5::20], path[5::20], strict=True):
            steps = 1e-7 * np.eye(len(y))
            slopes = [rates(time, point + h).copy() - rates(time, point - h) for h in steps]
            errors.append(np.abs(Dfun(time, point) - np.transpose(slopes) / 2e-7).max())
        rates(times[-1], path[-1])
        return path

    monkeypatch.setattr(lsoda, "odeint", spy)
    community.simulate(1, initial={"ecoli": 0.3, "glucose": 3, "acetate": 1, "oxygen": 1, "x": 0.2})
    assert len(errors) == 5
    assert max(errors) < 1e-5
