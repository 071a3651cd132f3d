"""A cobra model as plain arrays, which need neither cobra nor its solver."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.typing import Floats, Ints

if TYPE_CHECKING:
    import cobra

_BIOMASS_TERM = "SBO:0000629"


@dataclass(frozen=True)
class Network:
    """Reactions, metabolites and added constraints.

    As in cobra, a flux is a forward variable minus a reverse one. The variables are all the forward
    ones, all the reverse ones, then any that the user added. The rows are the metabolites'
    balances, then the user's constraints.
    """

    reactions: tuple[str, ...]
    reaction_names: tuple[str, ...]
    annotated_as_biomass: frozenset[int]
    external: frozenset[int]  # what cobra takes for exchanges
    metabolites: tuple[str, ...]
    metabolite_names: tuple[str, ...]
    carbon_atoms: Floats  # NaN where there is no formula
    rows: tuple[str, ...]
    matrix: sparse.csc_array
    row_bounds: Floats  # (rows, 2)
    bounds: Floats  # (variables, 2)
    objective: Floats  # to be maximised

    @cached_property
    def stoichiometry(self) -> sparse.csc_array:
        return self.matrix[: len(self.metabolites), : len(self.reactions)]

    @cached_property
    def _by_metabolite(self) -> sparse.csr_array:
        return self.stoichiometry.tocsr()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id_: index for index, id_ in enumerate(self.reactions)}

    @property
    def constraints(self) -> list[str]:
        """The rows other than plain mass balances."""
        added = self.row_bounds.any(axis=1) | (np.arange(len(self.rows)) >= len(self.metabolites))
        return [self.rows[row] for row in np.flatnonzero(added)]

    def coefficients(self, reaction: int) -> dict[int, float]:
        matrix = self.stoichiometry
        span = slice(*matrix.indptr[reaction : reaction + 2])
        return dict(zip(matrix.indices[span].tolist(), matrix.data[span].tolist(), strict=True))

    def reactions_of(self, metabolite: int) -> Ints:
        matrix = self._by_metabolite
        return matrix.indices[slice(*matrix.indptr[metabolite : metabolite + 2])]

    def is_boundary(self, reaction: int) -> bool:
        starts = self.stoichiometry.indptr
        return starts[reaction + 1] - starts[reaction] == 1

    def flux_bounds(self, reaction: int) -> tuple[float, float]:
        forward, reverse = self.bounds[[reaction, reaction + len(self.reactions)]].tolist()
        return forward[0] - reverse[1], forward[1] - reverse[0]

    def find(self, id_: str) -> int:
        """Look an id up. The error suggests ids whose own spelling or name is close."""
        if id_ in self._positions:
            return self._positions[id_]
        ids: dict[str, str] = {}
        for index, reaction in enumerate(self.reactions):
            labels = [reaction, self.reaction_names[index]]
            for metabolite in self.coefficients(index) if self.is_boundary(index) else ():
                labels += [self.metabolites[metabolite], self.metabolite_names[metabolite]]
            ids |= {label.lower(): reaction for label in labels if label}
        close = get_close_matches(str(id_).lower(), ids, n=6, cutoff=0.3)
        suggestions = list(dict.fromkeys(ids[label] for label in close))[:3]
        raise ValueError(
            f"The model has no reaction with the id {id_!r}. The closest ids are {suggestions}."
        )

    def with_constraints(self, names: list[str], on_fluxes: Any, bounds: Floats) -> "Network":
        """Add the rows ``bounds[:, 0] <= on_fluxes @ fluxes <= bounds[:, 1]``."""
        block = sparse.csc_array(sparse.hstack([on_fluxes, -on_fluxes]))
        block.resize(len(names), self.matrix.shape[1])
        return replace(
            self,
            rows=(*self.rows, *names),
            matrix=sparse.csc_array(sparse.vstack([self.matrix, block])),
            row_bounds=np.vstack([self.row_bounds, bounds]),
        )


def network_of(model: "cobra.Model") -> Network:
    """Read a model as its solver sees it, leaving it as it was."""
    reactions, metabolites = model.reactions, model.metabolites
    columns = {r.id: i for i, r in enumerate(reactions)}
    columns |= {r.reverse_id: len(reactions) + i for i, r in enumerate(reactions)}
    variables = {variable.name: variable for variable in model.variables}
    added = [variable for name, variable in variables.items() if name not in columns]
    columns |= {variable.name: len(columns) + i for i, variable in enumerate(added)}
    for name, variable in variables.items():
        if variable.type != "continuous":
            raise ValueError(f"The variable {name!r} is {variable.type}, not continuous.")
    constraints = {constraint.name: constraint for constraint in model.constraints}
    rows = {m.id: i for i, m in enumerate(metabolites)}
    rows |= {name: len(rows) + i for i, name in enumerate(sorted(constraints.keys() - rows))}

    def terms(expression: Any, label: str, among: list[Any] | None = None) -> dict[int, float]:
        if among is None and not expression.is_Linear:
            raise ValueError(f"{label} is not linear.")
        found = expression.get_linear_coefficients(among or list(expression.variables))
        return {columns[variable.name]: float(k) for variable, k in found.items() if k}

    entries = [
        (sign * k, rows[metabolite.id], column + offset)
        for column, reaction in enumerate(reactions)
        for metabolite, k in reaction.metabolites.items()
        for sign, offset in [(1, 0), (-1, len(reactions))]
        if k
    ]
    for name, row in rows.items():
        among = added if row < len(metabolites) else None
        if among != []:
            found = terms(constraints[name], f"The constraint {name!r}", among)
            entries += [(k, row, column) for column, k in found.items()]
    values, *places = np.array(entries, dtype=np.float64).reshape(-1, 3).T
    objective = np.zeros(len(columns))
    for column, k in terms(model.objective, "The objective").items():
        objective[column] = k if model.objective.direction == "max" else -k

    return Network(
        reactions=tuple(r.id for r in reactions),
        reaction_names=tuple(r.name or "" for r in reactions),
        annotated_as_biomass=frozenset(
            i for i, r in enumerate(reactions) if _BIOMASS_TERM in str(r.annotation.get("sbo"))
        ),
        external=frozenset(columns[r.id] for r in _cobra_exchanges(model)),
        metabolites=tuple(m.id for m in metabolites),
        metabolite_names=tuple(m.name or "" for m in metabolites),
        carbon_atoms=np.array([_carbon_atoms(m.formula) for m in metabolites]),
        rows=tuple(rows),
        matrix=sparse.csc_array(
            (values, tuple(np.array(places, dtype=np.int32))), (len(rows), len(columns))
        ),
        row_bounds=_bounds([constraints[name] for name in rows]),
        bounds=_bounds([variables[name] for name in columns]),
        objective=objective,
    )


def irreversible_network(reactions: dict[str, dict[str, float]]) -> Network:
    """From each reaction's coefficients, with no objective and no upper bounds."""
    table = pd.DataFrame(reactions).fillna(0.0)
    ids, metabolites = tuple(table.columns), tuple(table.index)
    return Network(
        reactions=ids,
        reaction_names=ids,
        annotated_as_biomass=frozenset(),
        external=frozenset(),
        metabolites=metabolites,
        metabolite_names=metabolites,
        carbon_atoms=np.full(len(metabolites), np.nan),
        rows=metabolites,
        matrix=sparse.csc_array(np.hstack([table, -table])),
        row_bounds=np.zeros((len(metabolites), 2)),
        bounds=np.repeat([(0.0, np.inf), (0.0, 0.0)], len(ids), axis=0),
        objective=np.zeros(2 * len(ids)),
    )


def _bounds(bounded: list[Any]) -> Floats:
    pairs = np.array([(one.lb, one.ub) for one in bounded], dtype=np.float64).reshape(-1, 2)
    return np.where(np.isnan(pairs), [-np.inf, np.inf], pairs)  # optlang's None


def _cobra_exchanges(model: "cobra.Model") -> list["cobra.Reaction"]:
    """Only those of a plainly named outer compartment: cobra would guess another, and log that."""
    from cobra.medium import is_boundary_type
    from cobra.medium.annotations import compartment_shortlist

    outer = set(model.compartments) & {"e", "e0", "C_e", *compartment_shortlist["e"]}
    return [r for r in model.boundary if any(is_boundary_type(r, "exchange", c) for c in outer)]


def _carbon_atoms(formula: str | None) -> float:
    counts = re.findall(r"C(?![a-z])([\d]*\.?\d+)?", formula or "")
    return sum(float(count or 1) for count in counts) if formula else np.nan
