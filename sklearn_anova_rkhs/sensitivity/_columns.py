"""Whether an estimator behind other steps still receives independent columns."""

from dataclasses import dataclass

import numpy as np

from .._data.laws import InputLaw
from .._study.subject import Subject

_SHUFFLES = 4
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ReceivedColumns:
    """The independent columns that an estimator receives."""

    laws: list[InputLaw]
    sources: list[int | None]  # the raw input behind each; None for a constant column

    def names(self, raw_names: list[str]) -> list[str]:
        return ["constant" if a is None else raw_names[a] for a in self.sources]

    def fed_by(self, inputs: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(j for j, a in enumerate(self.sources) if a in inputs)


def carry_law(subject: Subject) -> ReceivedColumns | None:
    """What the estimator receives when the raw inputs follow their law.

    None unless each column is a function of one input, and no input feeds two: only then are the
    columns independent. Shuffling each input in its own way shows whether that is so, whatever
    the transformers are.
    """
    laws = subject.law.marginals
    if not subject.chain.steps:
        return ReceivedColumns(laws, list(range(len(laws))))
    n_rows = max(64, *(len(law.nodes) for law in laws))
    nodes = np.column_stack([np.resize(law.nodes, n_rows) for law in laws])
    seen = subject.received(nodes)
    varies = np.ptp(seen, axis=0) > 0
    if varies.sum() > len(laws):
        return None
    follows = np.ones((len(laws), seen.shape[1]), dtype=bool)
    rng = np.random.default_rng(0)
    for _ in range(_SHUFFLES):
        orders = rng.random(nodes.shape).argsort(axis=0)
        shuffled = subject.received(np.take_along_axis(nodes, orders, axis=0))
        for a, order in enumerate(orders.T):
            gaps = np.abs(shuffled - seen[order]).max(axis=0)
            follows[a] &= gaps <= _TOLERANCE * np.ptp(seen, axis=0)
    if not follows.any(axis=0).all() or follows[:, varies].sum(axis=1).max() > 1:
        return None
    carried = []
    for column, a in zip(seen.T, follows.argmax(axis=0), strict=True):
        order = np.argsort(column[: len(laws[a].nodes)])
        carried.append(InputLaw(column[order], laws[a].weights[order], laws[a].distribution))
    sources = [int(f.argmax()) if v else None for f, v in zip(follows.T, varies, strict=True)]
    return ReceivedColumns(carried, sources)
