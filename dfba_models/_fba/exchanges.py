"""The ways in which models write the passage of a metabolite out of the cell."""

from dataclasses import dataclass

import numpy as np

from .biomass import is_biomass
from .network import Network


@dataclass(frozen=True)
class Exchange:
    """One metabolite's passage, which may be written as several reactions.

    Each mapping goes from a reaction to what leaves the cell per unit of its flux: 1 for
    ``glc <=>``, -1 for ``--> glc``.

    Attributes
    ----------
    parallel
        The listed reaction first, then any twin such as its ``_REV``. Their secretions add up.
    in_series
        The other half of an exchange written in two steps, as in SBML level 2.
    is_transporter
        Whether the listed reaction is part of the cell, so that its bounds are not the medium's.
    """

    parallel: dict[int, float]
    in_series: dict[int, float]
    is_transporter: bool
    carbon_atoms: float

    @property
    def reactions(self) -> set[int]:
        return {*self.parallel, *self.in_series}


def find_exchange(network: Network, reaction: int, biomass: int) -> Exchange | None:
    """None for a reaction that is neither an exchange nor the only way to one."""
    coefficients = network.coefficients(reaction)
    carbon = float(np.fmax.reduce(network.carbon_atoms[list(coefficients)], initial=np.nan))
    if network.is_boundary(reaction):
        ((metabolite, k),) = coefficients.items()
        others = [r for r in network.reactions_of(metabolite).tolist() if r != reaction]
        twins = [r for r in others if r != biomass and _are_twins(network, reaction, r)]
        parallel = {r: -network.coefficients(r)[metabolite] for r in [reaction, *twins]}
        inner = [r for r in others if r not in twins]
        steps = [r for r in inner if _is_named(network, r) and len(network.coefficients(r)) == 2]
        in_series = {r: network.coefficients(r)[metabolite] for r in steps if len(inner) == 1}
        return Exchange(parallel, in_series, False, carbon)
    for metabolite, k in coefficients.items() if len(coefficients) == 2 else ():
        others = [r for r in network.reactions_of(metabolite).tolist() if r != reaction]
        if others and all(network.is_boundary(r) and r != biomass for r in others):
            in_series = {r: -network.coefficients(r)[metabolite] for r in others}
            return Exchange({reaction: k}, in_series, not _is_named(network, reaction), carbon)
    return None


def all_exchanges(network: Network, biomass: int) -> dict[str, list[str]]:
    """One id for each metabolite exchanged, other than biomass, with the ids of all its reactions.

    Of two steps the inner one is taken, and of twins the shorter id, as other models name them.
    """
    marked = [r for r in range(len(network.reactions)) if _is_named(network, r)]
    candidates = sorted(
        {*marked, *network.external} - {biomass},
        key=lambda r: (network.is_boundary(r), len(network.reactions[r]), network.reactions[r]),
    )
    chosen, covered = {}, set()
    for reaction in candidates:
        if reaction in covered or any(
            is_biomass(network, m) for m in network.coefficients(reaction)
        ):
            continue
        if exchange := find_exchange(network, reaction, biomass):
            chosen[network.reactions[reaction]] = [network.reactions[r] for r in exchange.reactions]
            covered |= exchange.reactions
    return dict(sorted(chosen.items()))


def _is_named(network: Network, reaction: int) -> bool:
    return network.reactions[reaction].upper().startswith(("EX_", "R_EX_"))


def _are_twins(network: Network, first: int, second: int) -> bool:
    shorter, longer = sorted([network.reactions[first], network.reactions[second]], key=len)
    both_named = _is_named(network, first) and _is_named(network, second)
    return network.is_boundary(second) and (both_named or longer.startswith(shorter))
