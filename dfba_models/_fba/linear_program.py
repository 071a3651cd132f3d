"""Turn a cobra model into arrays, leaving the model as it was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from .._utils.typing import Floats, Ints
from .models import exchanges_in_series, find_reaction, secretion_per_flux

if TYPE_CHECKING:
    import cobra


@dataclass(frozen=True)
class LinearProgram:
    """Maximise each row of `objectives` in turn, with ``matrix @ x = 0`` and x within bounds.

    The lower bounds of the columns `uptakes` are minus the limits. The columns `forced` are
    maximised before any objective. ``outputs @ x`` is growth, then each listed flux. `constraints`
    names the constraints that the user added to the model.
    """

    matrix: sparse.csc_array
    lower: Floats
    upper: Floats
    uptakes: Ints
    forced: Ints
    objectives: Floats
    outputs: Floats
    constraints: tuple[str, ...]


class _Builder:
    """Collects variables, which are sums of columns, and rows written in those variables."""

    def __init__(self) -> None:
        self.bounds: list[tuple[float, float]] = []
        self.variables: dict[Any, dict[int, float]] = {}
        self.rows: list[dict[Any, float]] = []

    def add_column(self, variable: Any, lower: Any, upper: Any, weight: float = 1.0) -> int:
        column = len(self.bounds)
        self.bounds.append(
            (-np.inf if lower is None else lower, np.inf if upper is None else upper)
        )
        self.variables.setdefault(variable, {})[column] = weight
        return column

    def add_row(self, terms: dict[Any, float], lower: Any, upper: Any) -> None:
        if (lower, upper) != (0, 0):
            slack = ("slack", len(self.rows))
            self.add_column(slack, lower, upper)
            terms = terms | {slack: -1.0}
        self.rows.append(terms)

    def to_matrix(self, rows: Sequence[Mapping[Any, float]]) -> sparse.csc_array:
        entries = [
            (coefficient * weight, row, column)
            for row, terms in enumerate(rows)
            for variable, coefficient in terms.items()
            for column, weight in self.variables[variable].items()
        ]
        values, *places = zip(*entries, strict=True)
        indices = tuple(np.array(places, dtype=np.int32))
        return sparse.csc_array((np.array(values, float), indices), (len(rows), len(self.bounds)))


def build_program(
    model: "cobra.Model",
    uptakes: Sequence[str],
    products: Sequence[str],
    bounds: Mapping[str, tuple[float, float]],
) -> LinearProgram:
    """Write out the program, with its objectives in the order that makes the fluxes unique."""
    if model.objective.expression.is_number:
        raise ValueError(
            "The model has no objective. Set it to the biomass reaction: model.objective = 'id'."
        )
    scales = {id_: secretion_per_flux(find_reaction(model, id_)) for id_ in [*uptakes, *products]}
    if internal := [id_ for id_ in uptakes if scales[id_] is None]:
        raise ValueError(
            f"Only exchanges can be uptakes, and {internal} are not: see model.boundary."
        )
    listed = {id_: scale or 1.0 for id_, scale in scales.items()}
    builder = _Builder()
    limited, forced = {}, {}
    for id_, (lower, upper) in _flux_bounds(model, uptakes, listed, bounds).items():
        if id_ in uptakes:
            most = max(lower * listed[id_], upper * listed[id_], 0.0)
            limited[id_] = builder.add_column(id_, 0.0, most, 1 / listed[id_])
        elif lower > 0 or upper < 0:
            # One column carries the required part of the flux, and another any excess.
            sign, (required, most) = np.sign(lower), sorted([abs(lower), abs(upper)])
            forced[id_] = builder.add_column(id_, 0.0, required, sign)
            builder.add_column(id_, 0.0, most - required, sign)
        else:
            builder.add_column(id_, lower, upper)
    growth, constraints = _add_rows(builder, model)

    outputs = builder.to_matrix([growth, *({id_: k} for id_, k in listed.items())]).toarray()
    fluxes = outputs[1:][np.argsort(list(listed))]
    lowers, uppers = np.array(builder.bounds, dtype=np.float64).T.copy()
    return LinearProgram(
        matrix=builder.to_matrix(builder.rows),
        lower=lowers,
        upper=uppers,
        uptakes=np.array([limited[id_] for id_ in uptakes], dtype=np.int64),
        forced=np.array([forced[id_] for id_ in sorted(forced)], dtype=np.int64),
        objectives=np.vstack([outputs[0], fluxes.sum(axis=0), fluxes]),
        outputs=outputs,
        constraints=constraints,
    )


def _flux_bounds(
    model: "cobra.Model",
    uptakes: Sequence[str],
    listed: Mapping[str, float],
    changes: Mapping[str, tuple[float, float]],
) -> dict[str, tuple[float, float]]:
    bounds = {reaction.id: reaction.bounds for reaction in model.reactions}
    for id_ in uptakes:
        for other in exchanges_in_series(find_reaction(model, id_)):
            if other.id in listed:
                raise ValueError(f"{id_!r} and {other.id!r} are one exchange: list only one.")
            # Its bound is the medium's, which the limit replaces.
            lower, upper = other.bounds
            inward_is_negative = (secretion_per_flux(other) or 1.0) > 0
            bounds[other.id] = (
                (-np.inf, max(upper, 0.0)) if inward_is_negative else (min(lower, 0.0), np.inf)
            )
    for id_, (lower, upper) in changes.items():
        if not lower <= upper:
            raise ValueError(f"The bounds of {id_!r} must be in order; got {(lower, upper)}.")
        bounds[find_reaction(model, id_).id] = (lower, upper)
    return bounds


def _add_rows(builder: _Builder, model: "cobra.Model") -> tuple[dict[Any, float], tuple[str, ...]]:
    """Add mass balances and the user's constraints. Return the objective and their names."""
    forward = {reaction.id: reaction for reaction in model.reactions}
    reverse = {reaction.reverse_id: reaction for reaction in model.reactions}
    extra = [v for v in model.variables if v.name not in forward and v.name not in reverse]
    for variable in extra:
        if variable.type != "continuous":
            raise ValueError(f"The variable {variable.name!r} is {variable.type}, not continuous.")
        builder.add_column(variable.name, variable.lb, variable.ub)

    def read(expression: Any, name: str) -> dict[Any, float]:
        if not expression.is_Linear:
            raise ValueError(f"{name} is not linear.")
        coefficients = expression.get_linear_coefficients(list(expression.variables))
        terms = {variable.name: float(value) for variable, value in coefficients.items()}
        # cobra writes a flux v as f - r, so a f + b r = a v + (a + b) r.
        terms = {forward[key].reverse_id: 0.0 for key in terms if key in forward} | terms
        for key in sorted(terms.keys() & reverse.keys()):
            terms[key] += terms.get(reverse[key].id, 0.0)
            if terms[key] and key not in builder.variables:
                builder.add_column(key, 0.0, None if reverse[key].lower_bound < 0 else 0.0)
                builder.add_row({reverse[key].id: 1.0, key: 1.0}, 0.0, None)
        return {key: value for key, value in sorted(terms.items()) if value}

    added = []
    for constraint in model.constraints:
        if model.metabolites.has_id(constraint.name):
            metabolite = model.metabolites.get_by_id(constraint.name)
            terms = {r.id: r.get_coefficient(metabolite) for r in metabolite.reactions}
            if extra:
                terms |= {v.name: k for v, k in constraint.get_linear_coefficients(extra).items()}
        else:
            terms = read(constraint, f"The constraint {constraint.name!r}")
        if not model.metabolites.has_id(constraint.name) or (constraint.lb, constraint.ub) != (
            0,
            0,
        ):
            added.append(constraint.name)
        builder.add_row(terms, constraint.lb, constraint.ub)

    sign = 1.0 if model.objective.direction == "max" else -1.0
    growth = {key: sign * k for key, k in read(model.objective, "The objective").items()}
    return growth, tuple(added)
