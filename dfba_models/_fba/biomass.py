"""Find the reaction whose flux is growth."""

import re

import numpy as np

from .network import Network

_GROWTH = re.compile(r"biomass|growth|^bio\d+$|cpd11416", re.IGNORECASE)  # the last is ModelSEED's
_UPKEEP = re.compile(r"mainten|associated", re.IGNORECASE)
_MANY_PRECURSORS = 10


def find_biomass(network: Network, biomass: str | None) -> int:
    """The reaction that `biomass` names, or else the one in the objective that makes biomass."""
    if biomass is not None:
        return network.find(biomass)
    n = len(network.reactions)
    if not network.objective.any():
        raise ValueError("The model has no objective. Name its biomass reaction: biomass='id'.")
    rewarded = np.unique(np.flatnonzero(network.objective[: 2 * n] > 0) % n).tolist()
    if len(chosen := [r for r in rewarded if makes_biomass(network, r)]) == 1:
        return chosen[0]
    candidates = [network.reactions[r] for r in range(n) if makes_biomass(network, r)]
    if len(rewarded) == 1 and not candidates:  # a sketch of a model, with no chemistry to go by
        metabolites = list(network.coefficients(rewarded[0]))
        if np.isnan(network.carbon_atoms[metabolites]).any():
            return rewarded[0]
    raise ValueError(
        "The objective does not single out a biomass reaction, so the growth rate is unclear. "
        "Name the reaction whose flux is growth with biomass='id'"
        + (f"; it may be among {candidates[:5]}." if candidates else ".")
    )


def makes_biomass(network: Network, reaction: int) -> bool:
    """By its annotation, its name, or its many precursors in measured amounts."""
    coefficients = network.coefficients(reaction)
    return (
        reaction in network.annotated_as_biomass
        or _says_growth(network.reactions[reaction], network.reaction_names[reaction])
        or sum(k < 0 and k % 1 != 0 for k in coefficients.values()) >= _MANY_PRECURSORS
        or (network.is_boundary(reaction) and is_biomass(network, *coefficients))
    )


def is_biomass(network: Network, metabolite: int) -> bool:
    labels = network.metabolites[metabolite], network.metabolite_names[metabolite]
    return bool(re.search("biomass|cpd11416", " ".join(labels), re.IGNORECASE))


def _says_growth(id_: str, name: str) -> bool:
    return bool(_GROWTH.search(id_) or _GROWTH.search(name)) and not _UPKEEP.search(f"{id_} {name}")
