"""Write a network's flux balance as a linear program whose upper bounds follow its inputs."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from .._utils.typing import Bools, Floats, Formula, Ints
from .exchanges import Exchange, find_exchange
from .network import Network
from .presolve import join_columns

Bounds: TypeAlias = Mapping[str, tuple[Formula, Formula]]

# Weights from 1 to 1.001 keep the total flux within 0.1% of the least, and are far enough apart
# for double precision to tell.
_WEIGHT_SPREAD = 1e-3
_WIDEST_RATIO = 1e11  # of the coefficients of one reaction, past which round-off hides the least
NO_INPUT = -1


@dataclass(frozen=True)
class LinearProgram:
    """Maximise each column of `costs` in turn, with ``matrix @ x = 0`` and x within bounds.

    Every x is 0 or more. Its upper bound is ``upper + inputs[plus] - inputs[minus]``, where
    `NO_INPUT` stands for 0. The inputs are the uptake limits, then the formulas in `bound_inputs`.
    """

    matrix: sparse.csc_array
    costs: Floats
    lower: Floats
    upper: Floats
    plus: Ints
    minus: Ints
    required: Bools  # columns that must reach their upper bounds, or the cell does not grow
    outputs: sparse.csr_array  # growth, then the listed fluxes
    fluxes: sparse.csr_array  # all reactions
    owners: tuple[str, ...]  # what each column is part of
    n_limits: int
    bound_inputs: tuple[str, ...]
    constraints: tuple[str, ...]

    def upper_at(self, inputs: Floats) -> Floats:
        padded = np.append(inputs, 0.0)
        return self.upper + padded[self.plus] - padded[self.minus]

    def with_upper(self, upper: Floats) -> "LinearProgram":
        """The same program with no inputs."""
        none = np.full(len(upper), NO_INPUT)
        return replace(self, upper=upper, plus=none, minus=none, n_limits=0, bound_inputs=())

    def without_growth(self) -> "LinearProgram":
        closed = self.outputs[[0]].toarray()[0] != 0
        plus, minus = (np.where(closed, NO_INPUT, one) for one in (self.plus, self.minus))
        return replace(self, upper=np.where(closed, 0.0, self.upper), plus=plus, minus=minus)


class _Column(NamedTuple):
    variable: int
    sign: float
    upper: float
    lower: float = 0.0
    plus: int = NO_INPUT
    minus: int = NO_INPUT
    forced: bool = False


def listed_exchanges(
    network: Network, biomass: int, uptakes: Sequence[str], products: Sequence[str]
) -> dict[str, Exchange]:
    exchanges: dict[str, Exchange] = {}
    listed_as: dict[int, str] = {}
    for id_ in [*uptakes, *products]:
        exchange = find_exchange(network, network.find(id_), biomass)
        if exchange is None or (exchange.is_transporter and id_ in products):
            raise ValueError(
                f"Only exchanges can be uptakes or products, and {id_!r} is not one: see "
                "model.boundary. For any other reaction's flux, use reaction_fluxes."
            )
        for reaction in exchange.reactions:
            if listed_as.setdefault(reaction, id_) != id_:
                raise ValueError(
                    f"{listed_as[reaction]!r} and {id_!r} are one exchange: list only one."
                )
        exchanges[id_] = exchange
    return exchanges


def build_program(
    network: Network, biomass: int, exchanges: Sequence[Exchange], n_uptakes: int, bounds: Bounds
) -> LinearProgram:
    """The objectives are each forced flux, the model's own, then the least total flux."""
    _check_coefficients(network, biomass)
    n, (n_rows, n_variables) = len(network.reactions), network.matrix.shape
    changed = {network.find(id_): pair for id_, pair in bounds.items()}
    ranges = _medium_removed(network, exchanges[:n_uptakes])
    grows_in_reverse = ranges[biomass, 1] <= 0 < ranges[biomass + n, 1]
    growth_variable, shrinking = (
        (biomass + n, biomass) if grows_in_reverse else (biomass, biomass + n)
    )

    # A limit bounds the exchange's own inward variable where it can, and otherwise a new row.
    limited, rows = {}, {}
    for index, exchange in enumerate(exchanges[:n_uptakes]):
        (reaction, scale), *twins = exchange.parallel.items()
        inward = reaction + n * (scale > 0)
        if twins or abs(scale) != 1 or reaction in changed or ranges[inward, 1] < np.inf:
            rows[index] = exchange
        else:
            limited[inward] = index

    columns: list[_Column] = []
    formulas: list[str] = []
    for variable, (lower, upper) in enumerate(ranges.tolist()):
        if variable >= 2 * n or lower < 0:
            columns += _free_columns(variable, lower, upper)
        elif variable in limited:
            columns.append(_Column(variable, 1, 0.0, plus=limited[variable]))
        elif variable != shrinking:
            given = changed.get(variable % n, (lower, upper))
            reverse = variable >= n and variable % n in changed
            columns += _flux_columns(variable, given, reverse, formulas, n_uptakes)
    # Each row has a slack variable, for which most have no room.
    for row in np.flatnonzero(network.row_bounds.any(axis=1)).tolist():
        columns += _free_columns(n_variables + row, *network.row_bounds[row])
    for row, index in enumerate(rows, start=n_variables + n_rows):
        columns += [_Column(row, 1, np.inf), _Column(row, -1, 0.0, plus=index)]

    n_all = n_variables + n_rows + len(rows)
    net = sparse.eye_array(n, n_variables) - sparse.eye_array(n, n_variables, k=n)
    secretions = _secretions(exchanges, n) @ net
    matrix = sparse.vstack([network.matrix, secretions[list(rows)]])
    matrix = sparse.hstack([matrix, -sparse.eye_array(matrix.shape[0])], format="csc")
    growth = sparse.eye_array(1, n_variables, k=growth_variable)
    objective = network.objective if network.objective.any() else growth.toarray()[0]

    columns = [c for c in columns if c.upper or c.plus != NO_INPUT or c.minus != NO_INPUT]
    variables, signs, upper, lower, plus, minus, forced = map(np.array, zip(*columns, strict=True))
    spread = sparse.csc_array((signs, (variables, np.arange(len(columns)))), (n_all, len(columns)))
    matrix, spread = sparse.csc_array(matrix @ spread), spread[:n_variables]
    owners = (*network.reactions * 2, *[""] * (n_all - 2 * n))
    weights = np.pad(np.tile(list(map(_weight, network.reactions)), 2), (0, n_all - 2 * n))
    order = sorted(
        np.flatnonzero(forced),
        key=lambda j: (variables[j] == growth_variable, owners[variables[j]]),
    )
    costs = np.zeros((len(columns), len(order) + 2))
    costs[order, np.arange(len(order))] = 1.0
    costs[:, -2], costs[:, -1] = objective / np.abs(objective).max() @ spread, -weights[variables]
    program = LinearProgram(
        matrix=matrix,
        costs=costs,
        lower=lower.astype(np.float64),
        upper=upper.astype(np.float64),
        plus=plus.astype(np.int64),
        minus=minus.astype(np.int64),
        required=forced & (variables != growth_variable),
        outputs=sparse.csr_array(sparse.vstack([growth, secretions]) @ spread),
        fluxes=sparse.csr_array(net @ spread),
        owners=tuple(owners[variable] for variable in variables),
        n_limits=n_uptakes,
        bound_inputs=tuple(formulas),
        constraints=tuple(network.constraints),
    )
    return _presolved(program, np.where(variables < 2 * n, variables % n, variables))


def _weight(id_: str) -> float:
    digest = hashlib.blake2b(id_.encode(), digest_size=6).digest()
    return 1 + _WEIGHT_SPREAD * int.from_bytes(digest) / 2**48


def _check_coefficients(network: Network, biomass: int) -> None:
    matrix = network.stoichiometry
    sizes = np.abs(matrix.data)
    precursors = np.abs(list(network.coefficients(biomass).values()))
    wrong = np.searchsorted(matrix.indptr, np.flatnonzero(~(sizes < _WIDEST_RATIO)), "right") - 1
    if len(wrong) or (precursors < 1 / _WIDEST_RATIO).any():
        raise ValueError(
            f"The coefficients of {network.reactions[wrong[0] if len(wrong) else biomass]!r} are "
            f"too far from 1 to solve for. Rescale it to within {_WIDEST_RATIO:g} of 1."
        )


def _medium_removed(network: Network, uptakes: Sequence[Exchange]) -> Floats:
    """The variables' bounds, with the model's own limits on these uptakes lifted."""
    n, ranges = len(network.reactions), network.bounds.copy()
    for exchange in uptakes:
        for step in [exchange.in_series] + [exchange.parallel] * (not exchange.is_transporter):
            inward = [reaction + n * (scale > 0) for reaction, scale in step.items()]
            if inward and not any(ranges[(variable + n) % (2 * n), 0] > 0 for variable in inward):
                way_in = min(inward)  # of twins, the one that is written as an uptake
                ranges[inward] = 0.0
                ranges[way_in, 1] = np.inf
    return ranges


def _free_columns(variable: int, lower: float, upper: float) -> list[_Column]:
    return [
        _Column(variable, 1, max(upper, 0.0), max(lower, 0.0)),
        _Column(variable, -1, max(-lower, 0.0), max(-upper, 0.0)),
    ]


def _flux_columns(
    variable: int, bounds: tuple[Formula, Formula], reverse: bool, formulas: list[str], first: int
) -> list[_Column]:
    """One column for the part of a flux that its bounds force, and one for any excess."""

    def positive_part(bound: Formula) -> tuple[float, int]:
        if not isinstance(bound, str):
            return max(-bound if reverse else bound, 0.0), NO_INPUT
        formula = f"max({'-' * reverse}({bound}), 0)"
        formulas.extend({formula} - set(formulas))
        return 0.0, first + formulas.index(formula)

    (least, least_input), (most, most_input) = map(positive_part, bounds[:: -1 if reverse else 1])
    return [
        _Column(variable, 1, least, plus=least_input, forced=True),
        _Column(variable, 1, most - least, plus=most_input, minus=least_input),
    ]


def _secretions(exchanges: Sequence[Exchange], n_reactions: int) -> sparse.csr_array:
    entries = [(k, row, r) for row, one in enumerate(exchanges) for r, k in one.parallel.items()]
    values, *places = zip(*entries, strict=True)
    return sparse.csr_array((values, tuple(places)), (len(exchanges), n_reactions))


def _presolved(program: LinearProgram, reactions: Ints) -> LinearProgram:
    is_plain = (program.plus == NO_INPUT) & (program.minus == NO_INPUT) & (program.lower == 0)
    is_plain &= (program.upper > 0) & ~program.costs[:, :-1].any(axis=1)
    groups = join_columns(program.matrix, is_plain, reactions) or [[0]]
    members, first = np.concatenate(groups), [group[0] for group in groups]
    starts = np.cumsum([0, *map(len, groups)])
    join = sparse.csc_array((np.ones(len(members)), members, starts), (len(reactions), len(groups)))
    matrix = sparse.csr_array(program.matrix @ join)
    return replace(
        program,
        matrix=matrix[np.flatnonzero(np.diff(matrix.indptr))].tocsc(),
        costs=np.ascontiguousarray(join.T @ program.costs),
        lower=program.lower[first],
        upper=np.minimum.reduceat(program.upper[members], starts[:-1]),
        plus=program.plus[first],
        minus=program.minus[first],
        required=program.required[first],
        outputs=sparse.csr_array(program.outputs @ join),
        fluxes=sparse.csr_array(program.fluxes @ join),
        owners=tuple(program.owners[column] for column in first),
    )
