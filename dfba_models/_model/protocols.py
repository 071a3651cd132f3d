"""What the equations need of the parts of a community."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

from numpy.typing import ArrayLike

from .._utils.typing import Floats, Formula


class FluxSource(Protocol):
    """Gives a species' growth and exchange fluxes from its uptake limits, as `FluxMap` does."""

    def predict(self, limits: Floats, /) -> ArrayLike: ...


@runtime_checkable
class CompiledFluxSource(FluxSource, Protocol):
    """A source that names its columns, and that compiled code can call."""

    uptakes: list[str]
    outputs: list[str]

    def addresses(self) -> tuple[int, int]: ...


FluxSources: TypeAlias = Mapping[str, FluxSource]


class Term(NamedTuple):
    """The rate of `state` gains `factor` times `rate`."""

    state: str
    factor: Formula
    rate: Formula


class Process(Protocol):
    """Something that changes states, other than metabolism."""

    def terms(self) -> Iterable[Term]: ...
