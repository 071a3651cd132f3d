"""The instructions and registers of the machine that runs a community's formulas.

Formulas are data, so one cached function serves every community and nothing compiles per model.
"""

from enum import IntEnum


class Op(IntEnum):
    """An instruction is (op, target, a, b), the last three being registers unless noted."""

    ACCUMULATE = 0  # target += a * b
    MULTIPLY = 1
    ADD = 2
    SUBTRACT = 3
    DIVIDE = 4
    MIN = 5
    MAX = 6
    LESS = 7
    AT_MOST = 8
    FLOOR = 9
    POWER = 10
    EXP = 11
    LOG = 12
    SIN = 13
    COS = 14
    TANH = 15
    HELD_LESS = 16  # a switch: a comparison that keeps its value until the integrator resets it
    HELD_AT_MOST = 17
    FLUXES = 18  # (op, first output, number of metabolites, species); the rows below follow it
    REQUIRE = 19  # a fault if a is below 0; b is the value to report


# After FLUXES come (C function, its data, its gradient, column of answers), then (biomass, first
# input, number of limits, number of inputs), then (rule, state, vmax, scale) for each metabolite.
FLUX_HEADER = 3
MICHAELIS_MENTEN, DEPLETION, PRODUCT = range(3)

# A switch's registers follow its value. Its guard is b - a, and its excursion the largest guard
# since it last changed. A sliding switch goes smoothly from 0 to 1 over a few widths.
MODE, WIDTH, GUARD, EXCURSION, SWITCH_SIZE = range(1, 6)
OFF, ON, SLIDING, FREE = range(4)
SLIDING_WIDTHS = 20

# The first registers. The states follow, then their rates, then the levels that uptake rules read
# on a grid, then the rates by slot, the least biomasses and their highest rates for which the
# tolerances hold, and the parameters.
(
    TIME,
    N_STATES,
    LEVEL_OFFSET,  # from a state to the concentration that Michaelis-Menten rules read
    FIRST_LINE,
    LAST_LINE,
    ANSWERS,
    CROSSED,  # some switch no longer agrees with its comparison
    FAULT,  # 1 + the line whose arguments made no sense, and what was wrong
    FAULT_VALUE,
    N_ASKED,
    START_TIME,
    LATEST_TIME,
    TRIAL_TIME,
    ACCEPTED_TIME,
    STOP,  # why the integrator must stop
    WATCHING,
    N_SPECIES,
    N_SLOTS_USED,
    N_EVALUATIONS,
    FIRST_STATE,
) = range(20)
GO_ON, AT_SWITCH, OUT_OF_ROOM, NOT_FINITE = range(4)

# A species' answers are its status, its inputs, then its outputs.
UNASKED, ASKED, ANSWERED = range(3)
