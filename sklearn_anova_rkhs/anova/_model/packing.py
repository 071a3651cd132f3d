"""A fitted expansion packed into one array, which the compiled loops evaluate.

The array starts with its size, the number of inputs, and where its numbers start. Between come its
instructions, as 32-bit integers.

Instructions: the counts of tables, stems, bundles and rows of values; (input, width) for each
table; two rows to multiply for each stem; for each bundle of terms, the row that they share and
then each one's other row. Row 0 of the values is 1; then come the tables' columns and the stems.

Numbers: each table's grid and values, the bundles' coefficients, and the intercept.
"""

import numpy as np

from ..._utils.typing import Floats, Ints
from .._basis.dictionary import Dictionary, orders
from .._basis.loops import BUNDLE_SIZE, HEADER_SIZE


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
        pairs.append((n_rows, 0))
        row_of.update({(factor,): n_rows + 1 + j for j, factor in enumerate(own.tolist())})
        n_rows += table.shape[1]

    stems: list[tuple[int, int]] = []
    for term, order in zip(terms[joint].tolist(), orders(terms[joint]).tolist(), strict=True):
        for length in range(2, order):
            if (stem := tuple(term[:length])) not in row_of:
                row_of[stem] = n_rows + len(stems)
                stems.append((row_of[stem[:-1]], row_of[stem[-1:]]))
        pairs.append((row_of[tuple(term[: order - 1])], row_of[(term[order - 1],)]))

    bundles, weights = _bundled(pairs, np.append(np.ones(len(tables)), coef[joint]))
    counts = [(len(tables), len(stems)), (len(bundles), n_rows + len(stems))]
    code = np.append(counts + tables + stems, np.append(bundles, [0] * (bundles.size % 2)))
    code = code.astype(np.uint32).view(np.float64)
    numbers += [weights, coef[:1]]
    header = [
        HEADER_SIZE + len(code) + sum(map(len, numbers)),
        len(dictionary.bases),
        HEADER_SIZE + len(code),
    ]
    return np.concatenate([header, code, *numbers])


def _bundled(pairs: list[tuple[int, int]], coef: Floats) -> tuple[Ints, Floats]:
    """Group the terms by their last row. Bundles are filled up with coefficients of 0."""
    rows = np.array(pairs, dtype=np.int64).reshape(-1, 2)
    order = np.argsort(rows[:, 1], kind="stable")
    own, shared = rows[order].T
    slot = (np.arange(len(own)) - shared.searchsorted(shared)) % BUNDLE_SIZE
    bundle, n_bundles = np.cumsum(slot == 0) - 1, np.sum(slot == 0)
    bundles = np.zeros((n_bundles, 1 + BUNDLE_SIZE), dtype=np.int64)
    weights = np.zeros((n_bundles, BUNDLE_SIZE))
    bundles[bundle, 0], bundles[bundle, 1 + slot], weights[bundle, slot] = shared, own, coef[order]
    return bundles, weights.ravel()
