"""Fitted expansions packed into one array, which the compiled loops evaluate.

The array starts with its size, the numbers of inputs and outputs, and two offsets per output: to
its instructions (32-bit integers) and to its numbers.

Instructions: the counts of tables, stems, terms and rows of values; (input, width) for each
table; two rows to multiply for each stem; the same for each term. Row 0 of the values is 1, and
then come the tables' columns and the stems.

Numbers: each table's grid and values, the terms' coefficients, and the intercept.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._utils.typing import Floats
from .._basis.dictionary import orders
from .._basis.loops import HEADER_SIZE, evaluate_batch, evaluate_point, point_callback
from .expansion import Expansion


class Evaluator:
    """The fitted model as a function of one point, with no checks beyond the point's length.

    Compiled code can call it too: `ctypes` (or `address`, in this process) is the C function
    ``void evaluate(double* data, double* point, double* outputs)``, to be given `data`.
    """

    def __init__(self, expansions: list[Expansion]) -> None:
        self.n_inputs, self.n_outputs = len(expansions[0].bases), len(expansions)
        pieces = [piece for expansion in expansions for piece in _pack(expansion)]
        ends = np.cumsum([HEADER_SIZE + len(pieces), *map(len, pieces)])
        header = [ends[-1], self.n_inputs, self.n_outputs]
        self.data = np.concatenate([header, ends[:-1], *pieces])

    def __call__(self, point: ArrayLike) -> Floats:
        out = np.empty(self.n_outputs)
        evaluate_point(self.data, np.asarray(point, np.float64).ravel(), out)
        return out

    def batch(self, X: Floats) -> Floats:
        # A refit that failed on other columns leaves this model behind new feature names.
        if X.shape[1] != self.n_inputs:
            raise ValueError(f"X has {X.shape[1]} columns, but the model has {self.n_inputs}.")
        out = np.empty((len(X), self.n_outputs))
        evaluate_batch(self.data, X, out)
        return out

    @property
    def ctypes(self) -> Any:
        return point_callback().ctypes

    @property
    def address(self) -> int:
        return point_callback().address


def _pack(expansion: Expansion) -> tuple[Floats, Floats]:
    dictionary, terms = expansion.dictionary, expansion.terms[expansion.kept]
    coef = expansion.scale * expansion.coef[expansion.kept]
    joint = orders(terms) > 1
    shared = dict(dictionary.by_input(np.unique(terms[joint])))

    tables, numbers, pairs = [], [], []
    row_of: dict[tuple[int, ...], int] = {}
    n_rows = 1
    for a, _ in dictionary.by_input(np.unique(terms)):
        basis, own = dictionary.bases[a], shared.get(a, terms[0, :0])
        # All the terms of a main effect collapse into one column.
        table = np.column_stack(
            [dictionary.main_effect(a, terms, coef), basis.table[:, own - dictionary.starts[a]]]
        )
        tables.append((a, table.shape[1]))
        numbers += [basis.grid.numbers, table.ravel()]
        pairs.append((0, n_rows))
        row_of.update({(factor,): n_rows + 1 + j for j, factor in enumerate(own.tolist())})
        n_rows += table.shape[1]

    stems: list[tuple[int, int]] = []
    for term, order in zip(terms[joint].tolist(), orders(terms[joint]).tolist(), strict=True):
        for length in range(2, order):
            if (stem := tuple(term[:length])) not in row_of:
                row_of[stem] = n_rows + len(stems)
                stems.append((row_of[stem[:-1]], row_of[stem[-1:]]))
        pairs.append((row_of[tuple(term[: order - 1])], row_of[(term[order - 1],)]))

    counts = [(len(tables), len(stems)), (len(pairs), n_rows + len(stems))]
    code = np.array(counts + tables + stems + pairs, dtype=np.uint32)
    numbers += [np.ones(len(tables)), coef[joint], np.array([expansion.offset + coef[0]])]
    return code.ravel().view(np.float64), np.concatenate(numbers)
