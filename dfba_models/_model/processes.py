"""What happens in a community besides metabolism."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from math import isfinite
from numbers import Real
from typing import Any

from .._utils.frozen import FrozenDict
from .._utils.typing import Formula
from .._utils.validation import as_mapping, check_known
from .formulas import check_formulas, condition, is_condition, quoted, term
from .protocols import VOLUME, Event, Process, Requirement, Term, Vessel


def _keep_copy(process: Process, name: str) -> Mapping[str, Any]:
    """A later change to the caller's mapping would have no effect, so hold one that refuses it."""
    label = f"The {name} of a {type(process).__name__}"
    copy = FrozenDict(as_mapping(getattr(process, name), label))
    object.__setattr__(process, name, copy)
    return copy


def _keep_formulas(process: Process, name: str) -> None:
    label = f"{type(process).__name__}.{name}"
    check_formulas({f"{label}[{state!r}]": f for state, f in _keep_copy(process, name).items()})


@dataclass(frozen=True)
class Reaction(Process):
    """A process that changes each state by its coefficient times a rate.

    Parameters
    ----------
    changes : dict
        ``{state: coefficient}``, negative for what is used up. A state that no species has is
        created.
    rate : str or float
        A formula in states, parameters and ``time``, per hour.

    Examples
    --------
    >>> from dfba_models import Reaction
    >>> hydrolysis = Reaction({"lactose": -1, "glucose": 1, "galactose": 1}, "k * lactose")
    """

    changes: Mapping[str, float]
    rate: Formula

    def __post_init__(self) -> None:
        for state, coefficient in _keep_copy(self, "changes").items():
            if not isinstance(coefficient, Real) or not isfinite(coefficient):
                raise ValueError(f"The coefficient of {state!r} must be a finite number.")
        check_formulas({f"The rate of the reaction {self.changes}": self.rate})

    def states(self) -> Iterable[str]:
        return self.changes

    def terms(self, vessel: Vessel) -> Iterator[Term]:
        return (Term(state, k, self.rate) for state, k in self.changes.items() if k)


@dataclass(frozen=True)
class Feed(Process):
    """A supply from `start` until `end`: of dry matter, or of a liquid that adds to the volume.

    Every value is a number or a formula.

    Parameters
    ----------
    rates : dict, optional
        ``{state: concentration per hour}``, which adds no volume.
    flow : float or str, optional
        Litres per hour, for a fed-batch. The community needs a `volume`, and everything in it is
        diluted as that grows.
    concentrations : dict, optional
        ``{state: concentration}`` in that flow.
    start : float or str, default=0
    end : float or str, optional

    Examples
    --------
    >>> from dfba_models import Feed
    >>> trickle = Feed({"acetate": 0.5}, start=10, end=20)
    >>> fed_batch = Feed(flow="0.01 * exp(0.2 * time)", concentrations={"glucose": 500})
    """

    rates: Mapping[str, Formula] = field(default_factory=dict)
    _: KW_ONLY
    flow: Formula | None = None
    concentrations: Mapping[str, Formula] = field(default_factory=dict)
    start: Formula = 0.0
    end: Formula | None = None

    def __post_init__(self) -> None:
        _keep_formulas(self, "rates")
        _keep_formulas(self, "concentrations")
        names = [name for name in ("flow", "start", "end") if getattr(self, name) is not None]
        check_formulas({f"A feed's {name}": getattr(self, name) for name in names})
        if self.flow is None and (self.concentrations or not self.rates):
            raise ValueError("A feed needs rates, or a flow for its concentrations.")
        start, end = self.start, self.end
        if not isinstance(start, str) and not isinstance(end, str | None) and end < start:
            raise ValueError(f"A feed cannot start at {start} and end at {end}.")

    def terms(self, vessel: Vessel) -> Iterator[Term]:
        on = self._is_on(vessel)
        yield from (Term(state, on, rate) for state, rate in self.rates.items())
        if self.flow is None:
            return
        if not vessel.has_volume:
            raise ValueError("A feed with a flow needs the community's starting `volume`.")
        yield Term(VOLUME, on, self.flow)
        dilution = f"{on} * {term(self.flow)} / {VOLUME}"
        for state in vessel.states:
            if state != VOLUME:
                yield Term(state, f"-({dilution})", quoted(state))
        yield from (Term(state, dilution, level) for state, level in self.concentrations.items())

    def requirements(self, vessel: Vessel) -> Iterator[Requirement]:
        if isinstance(self.flow, str):
            margin = f"{self._is_on(vessel)} * {term(self.flow)}"
            yield Requirement(margin, self.flow, f"The flow {self.flow!r} must be 0 or more")

    def _is_on(self, vessel: Vessel) -> str:
        started = f"(time >= {vessel.term(self.start)})"
        return started if self.end is None else f"{started} * (time < {vessel.term(self.end)})"


@dataclass(frozen=True)
class Dose(Process):
    """A sudden addition, at a time or on a condition. The row for its time shows it.

    Parameters
    ----------
    time : float or str, optional
        A number, or a formula in parameters.
    amounts : dict
        ``{state: rise in concentration}``, as numbers or formulas. The volume does not change.
    when : str, optional
        In place of `time`, a condition. The dose is given each time that it becomes true, and at
        the start if it is true then.

    Examples
    --------
    >>> from dfba_models import Dose
    >>> infection = Dose(40, {"salmonella": 0.01})
    >>> top_up = Dose(when="glucose < 1", amounts={"glucose": "10 - glucose"})
    """

    time: Formula | None = None
    amounts: Mapping[str, Formula] = field(default_factory=dict)
    _: KW_ONLY
    when: str | None = None

    def __post_init__(self) -> None:
        _keep_formulas(self, "amounts")
        if (self.time is None) == (self.when is None):
            raise ValueError("A dose needs either a `time` or a condition `when`.")
        if self.when is None:
            check_formulas({"A dose's time": self.time})
        if isinstance(self.time, str) and is_condition(self.time):
            raise ValueError(f"A dose's time cannot be a condition: write when={self.time!r}.")

    def events(self, vessel: Vessel) -> Iterator[Event]:
        trigger = condition(self.when) if self.time is None else f"time >= {vessel.term(self.time)}"
        amounts = self.amounts.items()
        yield Event(trigger, {name: f"{quoted(name)} + {vessel.term(a)}" for name, a in amounts})


@dataclass(frozen=True, kw_only=True)
class Transfer(Process):
    """Serial transfers: a share of the culture is kept, and fresh medium makes up the rest.

    Attached states and the volume stay as they are. The row for a transfer's time shows the new
    culture, and a dose at that time comes after it.

    Parameters
    ----------
    every : float or str
        Hours between transfers: a number, or a formula in parameters.
    keep : float or str
        The share that is kept, from 0 to 1.
    medium : dict
        ``{state: concentration}`` in the fresh medium, with 0 for the rest.

    Examples
    --------
    >>> from dfba_models import Transfer
    >>> daily = Transfer(every=24, keep=0.01, medium={"glucose": 10})
    """

    every: Formula
    keep: Formula
    medium: Mapping[str, Formula]

    def __post_init__(self) -> None:
        _keep_formulas(self, "medium")
        check_formulas({"A transfer's every": self.every, "A transfer's keep": self.keep})
        if self.every == 0:
            raise ValueError("A transfer's every must be more than 0.")
        if not isinstance(self.keep, str) and self.keep > 1:
            raise ValueError(f"A transfer's keep is a share, from 0 to 1; got {self.keep!r}.")

    def events(self, vessel: Vessel) -> Iterator[Event]:
        check_known(self.medium, vessel.suspended, "state of the medium")
        keep = vessel.term(self.keep)
        changes = {state: f"{keep} * {quoted(state)}" for state in vessel.suspended}
        for state, level in self.medium.items():
            changes[state] += f" + (1 - {keep}) * {vessel.term(level)}"
        yield Event(f"floor(time / {vessel.term(self.every)})", changes)

    def requirements(self, vessel: Vessel) -> Iterator[Requirement]:
        if isinstance(self.keep, str):
            keep, rule = vessel.term(self.keep), f"A transfer's keep, {self.keep!r}, is a share"
            yield Requirement(f"min({keep}, 1 - {keep})", keep, f"{rule} from 0 to 1")


@dataclass(frozen=True)
class Chemostat(Process):
    """Medium flows in, and as much culture flows out. `washouts` scale that for each species."""

    dilution: Formula
    inflow: Mapping[str, Formula]
    washouts: Mapping[str, Formula]

    def __post_init__(self) -> None:
        check_formulas({"dilution": self.dilution})
        _keep_formulas(self, "inflow")
        if self.inflow and self.dilution == 0:
            raise ValueError(
                "inflow needs a dilution rate. For a supply with no outflow, use Feed."
            )

    def terms(self, vessel: Vessel) -> Iterator[Term]:
        outflow = f"-{term(self.dilution)}"
        for state in vessel.suspended if self.dilution != 0 else ():
            washout = self.washouts.get(state, 1)
            yield Term(state, outflow + f" * {term(washout)}" * (washout != 1), quoted(state))
        yield from (Term(state, self.dilution, level) for state, level in self.inflow.items())

    def requirements(self, vessel: Vessel) -> Iterator[Requirement]:
        labels = {f"The washout of {name!r}": one for name, one in self.washouts.items()}
        for label, formula in {"The dilution rate": self.dilution, **labels}.items():
            if isinstance(formula, str):
                yield Requirement(formula, formula, f"{label}, {formula!r}, must be 0 or more")
