"""Read cobra models, and find their exchanges."""

import gzip
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._utils.typing import ModelSource

if TYPE_CHECKING:
    import cobra


def read_model(source: ModelSource) -> "cobra.Model":
    """Return a cobra model as it is, or read SBML, JSON, YAML or MATLAB from a path."""
    import cobra  # takes seconds, and an ensemble's workers never need it

    if isinstance(source, cobra.Model):
        return source
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file at {str(path)!r}.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    parsers = {".json": cobra.io.from_json, ".yml": cobra.io.from_yaml, ".yaml": cobra.io.from_yaml}
    if suffix in parsers:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return parsers[suffix](file.read())
    return (cobra.io.load_matlab_model if suffix == ".mat" else cobra.io.read_sbml_model)(str(path))


def find_reaction(model: "cobra.Model", reaction_id: str) -> "cobra.Reaction":
    """Look an id up. The error suggests ids whose own spelling or name is close."""
    if model.reactions.has_id(reaction_id):
        return model.reactions.get_by_id(reaction_id)
    ids: dict[str, str] = {}
    for reaction in model.reactions:
        labels = [reaction.id, reaction.name]
        if reaction.boundary:
            labels += [label for m in reaction.metabolites for label in (m.id, m.name)]
        ids |= {label.lower(): reaction.id for label in labels if label}
    close = get_close_matches(str(reaction_id).lower(), ids, n=6, cutoff=0.3)
    suggestions = list(dict.fromkeys(ids[label] for label in close))[:3]
    raise ValueError(
        f"The model has no reaction with the id {reaction_id!r}. The closest ids are {suggestions}."
    )


def secretion_per_flux(reaction: "cobra.Reaction") -> float | None:
    """How much leaves the cell per unit of flux: 1 for ``glc <=>``, -1 for ``--> glc``.

    None for a reaction that is not an exchange, or whose outer side cannot be told.
    """
    if reaction.boundary:
        return -next(iter(reaction.metabolites.values()))
    ends = [(m, r) for m in reaction.metabolites for r in m.reactions if r.boundary]
    outer = {m for m, r in ends if _named_as_exchange(r)} or {m for m, _ in ends}
    if len(reaction.metabolites) == 2 and len(outer) == 1:
        return reaction.metabolites[outer.pop()]
    return None


def _named_as_exchange(reaction: "cobra.Reaction") -> bool:
    return reaction.id.upper().startswith("EX_")


def exchanges_in_series(reaction: "cobra.Reaction") -> Iterator["cobra.Reaction"]:
    """The other halves of an exchange written as two reactions, as in SBML level 2."""
    for metabolite in reaction.metabolites:
        if len(metabolite.reactions) == 2:
            (other,) = metabolite.reactions - {reaction}
            is_exchange = other.boundary or _named_as_exchange(other)
            if is_exchange and len(other.metabolites) + len(reaction.metabolites) == 3:
                yield other


def carbon_atoms(model: "cobra.Model", exchange: str) -> float:
    metabolites = find_reaction(model, exchange).metabolites
    formulas = [metabolite.elements for metabolite in metabolites if metabolite.formula]
    return float(formulas[0].get("C", 0)) if formulas and formulas[0] else float("nan")
