"""What the equations need of the parts of a community."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol, TypeAlias

from numpy.typing import ArrayLike

from .._utils.typing import Floats, Formula
from .formulas import quoted, term

VOLUME = "volume"


class FluxSource(Protocol):
    """Anything that gives a species' fluxes from its uptake limits, as `FluxMap` does.

    It may also name its columns, in the lists ``inputs`` and ``outputs``. If it has
    ``addresses()``, which returns those of a C function and of its data, runs call that in place of
    `predict`.

    Examples
    --------
    >>> import numpy as np
    >>> class FixedYield:
    ...     def predict(self, limits):
    ...         return np.hstack([0.09 * limits, -limits])
    """

    def predict(self, limits: Floats, /) -> ArrayLike:
        """Return (n, outputs) fluxes: growth, then each of the others.

        Parameters
        ----------
        limits : array of shape (n, inputs)
        """


FluxSources: TypeAlias = Mapping[str, FluxSource]


class Vessel(NamedTuple):
    """What a process may need to know of the community that it is in."""

    states: list[str]
    suspended: list[str]  # the states that leave with the liquid
    parameters: list[str]
    has_volume: bool

    def term(self, formula: Formula) -> str:
        """As `term`, but a parameter's name alone needs no backticks."""
        return quoted(str(formula)) if formula in self.parameters else term(formula)


class Term(NamedTuple):
    """The rate of `state` gains `factor` times `rate`."""

    state: str
    factor: Formula
    rate: Formula


class Event(NamedTuple):
    """Each time that `trigger` rises, from 0 before the run, states take the values `changes`."""

    trigger: str
    changes: Mapping[str, str]


class Requirement(NamedTuple):
    """A run stops if `margin` falls below 0, with an error that gives `rule` and `value`."""

    margin: str
    value: str
    rule: str


class Process(Protocol):
    """Something that changes states, other than metabolism."""

    def states(self) -> Iterable[str]:
        """The states that it creates, where no species has them.

        :meta private:
        """
        return ()

    def terms(self, vessel: Vessel) -> Iterable[Term]:
        """What it adds to the rates.

        :meta private:
        """
        return ()

    def events(self, vessel: Vessel) -> Iterable[Event]:
        """Its sudden changes.

        :meta private:
        """
        return ()

    def requirements(self, vessel: Vessel) -> Iterable[Requirement]:
        """What its formulas must meet. Plain numbers are checked when it is built.

        :meta private:
        """
        return ()
