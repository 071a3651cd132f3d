"""Rules that turn a concentration into an uptake limit, in mmol per gram per hour."""

from dataclasses import KW_ONLY, dataclass

from .._utils.typing import Formula
from .._utils.validation import check_formulas
from .formulas import term


@dataclass(frozen=True)
class MichaelisMenten:
    """Limit the exchange `reaction` to ``vmax * m / (km + m)`` at concentration m.

    `vmax` and `km` are numbers or formulas, so inhibition is ``vmax="10 / (1 + ethanol / 20)"``.
    """

    reaction: str
    _: KW_ONLY
    vmax: Formula
    km: Formula

    def __post_init__(self) -> None:
        check_formulas(
            {f"vmax of {self.reaction!r}": self.vmax, f"km of {self.reaction!r}": self.km}
        )
        if self.km == 0:
            raise ValueError(f"km of {self.reaction!r} must be more than 0.")

    def formula(self, m: str, biomass: str) -> str:
        """The limit, given formulas for the concentration and for all biomass that takes it up."""
        return f"{term(self.vmax)} * {m} / ({term(self.km)} + {m})"


@dataclass(frozen=True)
class DepletionLimit:
    """Limit the exchange `reaction` to ``min(m / (time * B + offset), vmax)``.

    This is the rule of Frioux et al. (2022). B is the biomass of all species that take the
    metabolite up, so together they need at least `time` hours to use what there is. The three
    constants are numbers or formulas.
    """

    reaction: str
    _: KW_ONLY
    time: Formula
    vmax: Formula
    offset: Formula = 1e-6

    def __post_init__(self) -> None:
        names = ["time", "vmax", "offset"]
        check_formulas({f"{name} of {self.reaction!r}": getattr(self, name) for name in names})

    def formula(self, m: str, biomass: str) -> str:
        """The limit, given formulas for the concentration and for all biomass that takes it up."""
        demand = f"{term(self.time)} * {biomass} + {term(self.offset)}"
        return f"min({m} / ({demand}), {term(self.vmax)})"
