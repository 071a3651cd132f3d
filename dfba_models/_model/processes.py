"""What happens in a community besides metabolism: reactions, feeds and doses."""

from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from math import isfinite

from .._utils.typing import Formula
from .._utils.validation import check_formulas
from .formulas import SEGMENT_START, quoted, term
from .protocols import Term


@dataclass(frozen=True)
class Reaction:
    """A process that changes each state by its coefficient times a rate.

    Parameters
    ----------
    changes : dict
        ``{state: coefficient}``, negative for what is used up. A state that no species has is
        created.
    rate : str or float
        A formula in states, parameters and ``time``, such as ``"k * glucose * oxygen"``.
    """

    changes: Mapping[str, float]
    rate: Formula

    def __post_init__(self) -> None:
        check_formulas({f"The rate of the reaction {dict(self.changes)}": self.rate})
        for state, coefficient in self.changes.items():
            if isinstance(coefficient, str) or not isfinite(coefficient):
                raise ValueError(f"The coefficient of {state!r} must be a finite number.")

    def terms(self) -> Iterator[Term]:
        return (Term(state, self.rate, k) for state, k in self.changes.items())


@dataclass(frozen=True)
class Feed:
    """A supply of ``{state: concentration per hour}`` from `start` until `end`.

    Rates may be formulas, and the two times may be names of parameters. The volume is constant.
    """

    rates: Mapping[str, Formula]
    _: KW_ONLY
    start: Formula = 0.0
    end: Formula | None = None

    def __post_init__(self) -> None:
        check_formulas({f"The feed of {state!r}": rate for state, rate in self.rates.items()})
        check_formulas({"A feed's start": self.start, "A feed's end": self.end or 0})
        start, end = self.start, self.end
        if not isinstance(start, str) and not isinstance(end, str | None) and end < start:
            raise ValueError(f"A feed cannot start at {start} and end at {end}.")

    def terms(self) -> Iterator[Term]:
        switch = f"({quoted(SEGMENT_START)} >= {_time(self.start)})"
        switch += "" if self.end is None else f" * ({quoted(SEGMENT_START)} < {_time(self.end)})"
        return (Term(state, switch, rate) for state, rate in self.rates.items())


def _time(time: Formula) -> str:
    return quoted(time) if isinstance(time, str) else term(time)


@dataclass(frozen=True)
class Dose:
    """A sudden addition of ``{state: concentration}``. The row for `time` shows it.

    The time and the amounts are numbers or names of parameters.
    """

    time: Formula
    amounts: Mapping[str, Formula]

    def __post_init__(self) -> None:
        check_formulas({f"The dose of {state!r}": dose for state, dose in self.amounts.items()})
        check_formulas({"A dose's time": self.time})
