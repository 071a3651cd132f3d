"""Gather a community's states from its parts."""

from collections.abc import Sequence

from .._utils.validation import check_distinct, check_known
from .protocols import VOLUME, Process, Vessel
from .species import Species


def gather_vessel(
    species: Sequence[Species],
    processes: Sequence[Process],
    parameters: list[str],
    attached: list[str],
    has_volume: bool,
) -> Vessel:
    """The states are the species, their metabolites, those of the processes, and the volume."""
    names, metabolites = [one.name for one in species], [m for s in species for m in s.metabolites]
    check_distinct([*names, *set(metabolites)], "Names")
    others = [state for process in processes for state in process.states()]
    states = list(dict.fromkeys(names + metabolites + others + [VOLUME] * has_volume))
    check_distinct(["time", *states, *parameters], "The names of states and parameters")
    if odd := [n for n in [*states, *parameters] if not isinstance(n, str) or "`" in n]:
        raise ValueError(f"Names must be text without backticks; got {odd}.")
    check_known(attached, states, "state")
    fixed = {*attached, *[VOLUME] * has_volume}
    return Vessel(states, [state for state in states if state not in fixed], parameters, has_volume)
