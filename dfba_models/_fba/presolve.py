"""Shrink a linear program: drop dead ends, and join reactions that carry the same flux."""

from dataclasses import dataclass
from itertools import product

from scipy import sparse

from .._utils.typing import Bools, Ints


@dataclass(eq=False)
class _Pathway:
    """Coefficients by row, and the columns that run it forwards and backwards, if any do."""

    coefficients: dict[int, float]
    ways: list[list[int]]
    is_plain: bool

    def can_change(self, row: int, sign: int) -> bool:
        return bool(self.ways[self.coefficients[row] * sign < 0])

    @property
    def is_exact(self) -> bool:
        """Sums of whole numbers have no round-off, which could unbalance a conserved moiety."""
        return self.is_plain and all(k % 1 == 0 for k in self.coefficients.values())


def join_columns(matrix: sparse.csc_array, is_plain: Bools, pairs: Ints) -> list[list[int]]:
    """Sets of columns that are equal in every solution. Those left out are always 0.

    Only plain columns are joined or left out. Two that share a number in `pairs` are the directions
    of one reaction, of which a parsimonious solution uses one at most.
    """
    pathways = _pathways(matrix, is_plain, pairs)
    users: list[dict[_Pathway, None]] = [{} for _ in range(matrix.shape[0])]  # ordered sets
    for pathway in pathways:
        for row in pathway.coefficients:
            users[row][pathway] = None
    pending = list(range(len(users)))

    def remove(pathway: _Pathway) -> None:
        for row in pathway.coefficients:
            del users[row][pathway]
        pending.extend(pathway.coefficients)
        pathway.coefficients, pathway.ways = {}, [[], []]

    while pending:
        row = pending.pop()
        if len(users[row]) > 4:
            continue  # hubs are seldom dead ends, and are met again and again
        for pathway, sign in product(list(users[row]), (1, -1)):
            if not (pathway.is_plain and pathway in users[row] and pathway.can_change(row, sign)):
                continue
            if not any(one.can_change(row, -sign) for one in users[row] if one is not pathway):
                pathway.ways[pathway.coefficients[row] * sign < 0] = []
                pending.extend(pathway.coefficients)
                if not any(pathway.ways):
                    remove(pathway)
        if len(users[row]) == 2:
            first, second = users[row]
            ratio = -first.coefficients[row] / second.coefficients[row]
            if abs(ratio) == 1 and first.is_exact and second.is_exact:
                joined = _joined(first, second, int(ratio))
                remove(first)
                remove(second)
                if any(joined.ways):
                    pathways.append(joined)
                    for other in joined.coefficients:
                        users[other][joined] = None
    return [way for pathway in pathways for way in pathway.ways if way]


def _pathways(matrix: sparse.csc_array, is_plain: Bools, pairs: Ints) -> list[_Pathway]:
    starts, rows, values = (a.tolist() for a in (matrix.indptr, matrix.indices, matrix.data))
    pathways: list[_Pathway] = []
    forward: dict[int, _Pathway] = {}
    for column, pair in enumerate(pairs.tolist()):
        span = slice(starts[column], starts[column + 1])
        coefficients = dict(zip(rows[span], values[span], strict=True))
        twin = forward.get(pair) if is_plain[column] else None
        if twin and twin.coefficients == {row: -k for row, k in coefficients.items()}:
            twin.ways[1] = [column]
            continue
        pathways.append(_Pathway(coefficients, [[column], []], bool(is_plain[column])))
        if is_plain[column]:
            forward[pair] = pathways[-1]
    return pathways


def _joined(first: _Pathway, second: _Pathway, direction: int) -> _Pathway:
    total = dict(first.coefficients)
    for row, k in second.coefficients.items():
        total[row] = total.get(row, 0.0) + direction * k
    ways = zip(first.ways, second.ways[::direction], strict=True)
    return _Pathway(
        {row: k for row, k in total.items() if k}, [a + b if a and b else [] for a, b in ways], True
    )
