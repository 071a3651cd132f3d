"""See through searches and pipelines to the estimator inside, and to what it receives."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline

from .._data.laws import InputLaw
from .._utils.typing import Floats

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


@dataclass(frozen=True)
class Chain:
    """Fitted transformers, in order, and the model that follows them."""

    steps: list[Any]
    final: Any

    @property
    def columns(self) -> list[str] | None:
        """The names of the raw inputs, if the fit saw any."""
        names = getattr([*self.steps, self.final][0], "feature_names_in_", None)
        return None if names is None else list(names)

    @property
    def n_inputs(self) -> int | None:
        return getattr([*self.steps, self.final][0], "n_features_in_", None)

    def transform(self, X: Floats) -> Any:
        """What the final model receives for the raw `X`."""
        named = self.columns is not None and len(self.columns) == X.shape[1]  # no time column
        data = pd.DataFrame(X, columns=self.columns) if named else X
        for step in self.steps:
            data = step.transform(data)
        return data

    def carry(self, laws: list[InputLaw]) -> ReceivedColumns | None:
        """What the final model receives when the raw inputs follow `laws`.

        None unless each column is a function of one input, and no input feeds two: only then
        are the columns independent. Shuffling each input in its own way shows whether that is
        so, whatever the transformers are.
        """
        if not self.steps:
            return ReceivedColumns(laws, list(range(len(laws))))
        nodes = _node_table(laws)
        seen = self._received(nodes)
        varies = np.ptp(seen, axis=0) > 0
        if not np.isfinite(seen).all() or varies.sum() > len(laws):
            return None
        follows = np.ones((len(laws), seen.shape[1]), dtype=bool)
        rng = np.random.default_rng(0)
        for _ in range(_SHUFFLES):
            orders = rng.random(nodes.shape).argsort(axis=0)
            shuffled = self._received(np.take_along_axis(nodes, orders, axis=0))
            for a, order in enumerate(orders.T):
                gaps = np.abs(shuffled - seen[order]).max(axis=0)
                follows[a] &= gaps <= _TOLERANCE * np.ptp(seen, axis=0)
        if not follows.any(axis=0).all() or follows[:, varies].sum(axis=1).max() > 1:
            return None
        carried = []
        for column, a in zip(seen.T, follows.argmax(axis=0), strict=True):
            order = np.argsort(column[: len(laws[a].nodes)])
            carried.append(InputLaw(column[order], laws[a].weights[order]))
        sources = [int(f.argmax()) if v else None for f, v in zip(follows.T, varies, strict=True)]
        return ReceivedColumns(carried, sources)

    def raw_laws(self, laws: list[InputLaw]) -> list[InputLaw] | None:
        """The laws of the raw inputs, if scalers that can be undone turn them into `laws`."""
        if not self.steps:
            return laws
        nodes = _node_table(laws)
        if self.n_inputs != len(laws) or not all(
            hasattr(s, "inverse_transform") for s in self.steps
        ):
            return None
        raw = nodes.copy()
        for step in reversed(self.steps):
            with warnings.catch_warnings(action="ignore"):  # of names, which scaled data lack
                raw = np.asarray(step.inverse_transform(raw))
        slack = 1e-6 * (np.ptp(nodes, axis=0) + np.abs(nodes).max(axis=0))
        if not (np.abs(self._received(raw) - nodes) <= slack).all():
            return None
        return [
            InputLaw(x[: len(law.nodes)], law.weights) for x, law in zip(raw.T, laws, strict=True)
        ]

    def _received(self, X: Floats) -> Floats:
        with np.errstate(all="ignore"):
            data = self.transform(X.copy())
        return np.asarray(data.toarray() if issparse(data) else data, dtype=np.float64)


def unwrap(model: Any) -> Chain:
    """Flatten pipelines, and take the best estimator of each search."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return Chain([], model)
    inner = unwrap(model.steps[-1][1])
    front = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
    return Chain(front + inner.steps, inner.final)


def _node_table(laws: list[InputLaw]) -> Floats:
    """A column of nodes for each input, repeated to one length."""
    n_rows = max(64, *(len(law.nodes) for law in laws))
    return np.column_stack([np.resize(law.nodes, n_rows) for law in laws])
