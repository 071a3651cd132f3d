"""Rules that turn a concentration into an uptake limit, in mmol per gram per hour."""

from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from .._utils.typing import Formula
from .formulas import check_formulas


@dataclass(frozen=True)
class MichaelisMenten:
    """Limit an exchange's uptake to ``vmax * m / (km + m)`` at concentration m.

    Parameters
    ----------
    reaction : str
        The exchange's id.
    vmax : float or str
        In mmol per gram per hour: a number or a formula.
    km : float or str
        In mmol/l.

    Examples
    --------
    >>> from dfba_models import MichaelisMenten
    >>> inhibited = MichaelisMenten("EX_glc__D_e", vmax="10 / (1 + ethanol / 20)", km=0.015)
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


@dataclass(frozen=True)
class DepletionLimit:
    """Limit an exchange's uptake to ``min(m / (time * B + offset), vmax)`` at concentration m.

    This is the rule of [1]_. B is the biomass of all species that take the metabolite up, so
    together they need at least `time` hours to use what there is.

    Parameters
    ----------
    reaction : str
        The exchange's id.
    time : float or str
        In hours: a number or a formula.
    vmax : float or str
        In mmol per gram per hour.
    offset : float or str, default=1e-6
        Keeps the limit finite where B is 0.

    References
    ----------
    .. [1] Frioux et al. (2022), hal-03635862.

    Examples
    --------
    >>> from dfba_models import DepletionLimit
    >>> oxygen = DepletionLimit("EX_o2_e", time=0.75, vmax=4)
    """

    reaction: str
    _: KW_ONLY
    time: Formula
    vmax: Formula
    offset: Formula = 1e-6

    def __post_init__(self) -> None:
        names = ["time", "vmax", "offset"]
        check_formulas({f"{name} of {self.reaction!r}": getattr(self, name) for name in names})


UptakeRule: TypeAlias = MichaelisMenten | DepletionLimit
