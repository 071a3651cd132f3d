"""See through searches, pipelines and target transforms to the estimator inside."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from .._base import Metamodel
from .._utils.typing import Floats, Ints


@dataclass(frozen=True)
class Chain:
    """Fitted transformers of X, the model that follows them, and fitted transformers of y."""

    steps: list[Any]
    final: Any
    target_steps: list[Any]

    @property
    def metamodel(self) -> Metamodel | None:
        return self.final if isinstance(self.final, Metamodel) else None

    @property
    def columns(self) -> list[str] | None:
        """The names of the raw inputs, if the fit saw any."""
        names = getattr([*self.steps, self.final][0], "feature_names_in_", None)
        return None if names is None else list(names)

    @property
    def n_inputs(self) -> int | None:
        return getattr([*self.steps, self.final][0], "n_features_in_", None)

    def transform(self, data: Any) -> Any:
        """What the final model receives for the raw `data`."""
        for step in self.steps:
            data = step.transform(data)
        return data.toarray() if issparse(data) else data

    def restore_targets(self, Y: Floats) -> Floats:
        """What the user sees of the final model's predictions."""
        for step in reversed(self.target_steps):
            Y = np.asarray(step.inverse_transform(Y.reshape(len(Y), -1)))
            Y = Y[:, 0] if Y.shape[1:] == (1,) else Y
        return Y

    def restore_inputs(self, received: pd.DataFrame) -> pd.DataFrame | None:
        """The raw rows behind those `received`, if the steps can be undone."""
        with warnings.catch_warnings(action="ignore"):  # of names, which scaled data lack
            raw = _undo(Pipeline([(str(k), step) for k, step in enumerate(self.steps)]), received)
        return (
            None
            if raw is None
            else raw.set_axis(self.columns or range(raw.shape[1]), axis=1).infer_objects()
        )

    def encoded_levels(self) -> dict[int, list[Any]]:
        """The levels of each raw column that the first step takes for a category."""
        return _encoded_levels(self.steps[0]) if self.steps else {}


def unwrap(model: Any) -> Chain:
    """Flatten pipelines, and take the best estimator of each search."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if isinstance(model, TransformedTargetRegressor) and hasattr(model, "regressor_"):
        inner = unwrap(model.regressor_)
        return replace(inner, target_steps=[model.transformer_, *inner.target_steps])
    if not isinstance(model, Pipeline):
        return Chain([], model, [])
    inner = unwrap(model.steps[-1][1])
    return replace(inner, steps=_members(model[:-1]) + inner.steps)


def _members(pipeline: Pipeline) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def _branches(step: ColumnTransformer) -> Iterator[tuple[Any, Ints, slice]]:
    """Each transformer with the positions of the columns that it reads and writes."""
    probe = pd.DataFrame(
        [range(step.n_features_in_)], columns=getattr(step, "feature_names_in_", None)
    )
    for name, transformer, chosen in step.transformers_:
        columns = np.ravel(_safe_indexing(probe, chosen, axis=1))
        if transformer != "drop" and len(columns):
            yield transformer, columns, step.output_indices_[name]


def _undo(step: Any, table: pd.DataFrame) -> pd.DataFrame | None:
    if isinstance(step, Pipeline):
        found: Any = table
        for member in reversed(_members(step)):
            found = None if found is None else _undo(member, found)
        return found
    if isinstance(step, ColumnTransformer):
        raw: dict[int, Any] = {}
        for transformer, columns, written in _branches(step):
            if (part := _undo(transformer, table.iloc[:, written])) is not None:
                raw |= {a: column for a, (_, column) in zip(columns, part.items(), strict=True)}
        return pd.DataFrame(raw).sort_index(axis=1) if len(raw) == step.n_features_in_ else None
    if isinstance(step, FunctionTransformer) and step.func is None:  # columns that pass through
        return table
    if not hasattr(step, "inverse_transform"):
        return None
    return pd.DataFrame(np.asarray(step.inverse_transform(table.to_numpy()))).infer_objects()


def _encoded_levels(step: Any) -> dict[int, list[Any]]:
    if isinstance(step, Pipeline):
        return _encoded_levels(_members(step)[0])
    if isinstance(step, ColumnTransformer):
        return {
            int(columns[j]): levels
            for transformer, columns, _ in _branches(step)
            for j, levels in _encoded_levels(transformer).items()
        }
    return {j: levels.tolist() for j, levels in enumerate(getattr(step, "categories_", []))}


def own_estimator(model: Any) -> Metamodel:
    """The fitted estimator of this package that `model` is, or ends in."""
    if (found := unwrap(model).metamodel) is None:
        raise TypeError(
            "This needs a fitted AnovaRKHSRegressor, SpaceTimeGPRegressor or MetamodelCV, or a "
            f"Pipeline or search that ends in one, not a {type(model).__name__}."
        )
    check_is_fitted(found, "posterior_")
    return found
