"""A fitted expansion packed into one array, which the compiled loops evaluate.

The array starts with its size, the number of inputs, and where its numbers start. Between come its
instructions, as 32-bit integers.

Instructions: the counts of tables, stems, terms and rows of values; (input, width) for each
table; two rows to multiply for each stem; the same for each term. Row 0 of the values is 1, and
then come the tables' columns and the stems.

Numbers: each table's grid and values, the terms' coefficients, and the intercept.
"""

import numpy as np

from ..._utils.typing import Floats, Ints
from .._basis.dictionary import Dictionary, orders
from .._basis.loops import HEADER_SIZE


def pack(dictionary: Dictionary, terms: Ints, coef: Floats) -> Floats:
    """The first of the terms is the intercept."""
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
    numbers += [np.ones(len(tables)), coef[joint], coef[:1]]
    header = [
        HEADER_SIZE + len(code) + sum(map(len, numbers)),
        len(dictionary.bases),
        HEADER_SIZE + len(code),
    ]
    return np.concatenate([header, code.ravel().view(np.float64), *numbers])
