"""Main effects and pair interactions: the metamodel's own Hoeffding terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from .._data.inputs import Inputs
from .._utils.messages import listed, position_of
from .._utils.typing import Floats
from ..anova import AnovaRKHSRegressor
from ._panels import literal

_MOST_PANELS = 6
_LINE_POINTS, _MAP_POINTS, _MOST_MARKED_LEVELS = 200, 60, 12


@dataclass(frozen=True)
class Effect:
    """One term on a grid over its one or two inputs."""

    names: list[str]
    grids: list[Floats]
    logarithmic: list[bool]
    values: Floats


class EffectsDisplay:
    """A line for each main effect and a map for each pair, on shared scales.

    Parameters
    ----------
    effects : list of Effect
    output_name : str

    Attributes
    ----------
    axes_ : list of Axes, one for each effect
    figure_ : Figure
    """

    def __init__(self, effects: list[Effect], output_name: str) -> None:
        self.effects, self.output_name = effects, output_name

    @classmethod
    def from_estimator(
        cls,
        estimator: AnovaRKHSRegressor,
        features: Sequence[Any] | None = None,
        *,
        output: int | str | None = None,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Self:
        """Draw terms of a fitted estimator.

        Parameters
        ----------
        estimator : AnovaRKHSRegressor
        features : list of inputs and pairs of inputs, by name or position, or None
            None takes the six largest.
        output : name or position, needed when there are several outputs
        ax : Axes or list of Axes, one for each feature
        """
        check_is_fitted(estimator, "inputs_")
        form = estimator.product_form()
        if output is None and len(form.responses.output_names) > 1:
            raise ValueError(f"Choose an `output` from {listed(form.responses.output_names)}.")
        k = position_of(output or 0, form.responses.output_names, "output")
        kept = estimator.groups_[k] if form.responses.shape else estimator.groups_
        if features is None:
            groups = [group for group in kept if len(group) <= 2]
        else:
            features = [features] if isinstance(features, str) else features
            groups = [_group(feature, form.inputs.names) for feature in features]
        if not groups:
            raise ValueError("There is no main effect or pair interaction to draw.")
        effects = [_effect(estimator, k, kept, group) for group in groups]
        if features is None:
            effects = sorted(effects, key=lambda effect: -effect.values.std())[:_MOST_PANELS]
            effects.sort(key=lambda effect: len(effect.names))
        return cls(effects, form.responses.output_names[k]).plot(ax)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        count = len(self.effects)
        if ax is None:
            n_columns = 2 if count == 4 else min(count, 3)
            n_rows = -(-count // n_columns)
            figure = plt.figure(figsize=(3.6 * n_columns, 2.9 * n_rows), layout="constrained")
            ax = [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(count)]
        self.axes_ = [ax] if isinstance(ax, Axes) else list(np.ravel(np.array(ax)))
        if len(self.axes_) != count:
            raise ValueError(f"There are {count} effects to draw, but {len(self.axes_)} axes.")
        reach = max(np.abs(effect.values).max() for effect in self.effects) or 1.0
        label = f"effect on {literal(self.output_name)}"
        for panel, effect in zip(self.axes_, self.effects, strict=True):
            (_draw_line if len(effect.names) == 1 else _draw_map)(panel, effect, reach, label)
            for axis, name, log in zip("xy", effect.names, effect.logarithmic, strict=False):
                panel.set(**{f"{axis}label": literal(name)})
                if log:
                    panel.set(**{f"{axis}scale": "log"})
        self.figure_ = self.axes_[0].figure
        return self


def _draw_line(ax: Axes, effect: Effect, reach: float, label: str) -> None:
    ax.axhline(0, color="0.8", linewidth=0.8)
    ax.plot(effect.grids[0], effect.values, "o-" if len(effect.values) < _LINE_POINTS else "-")
    ax.set(ylabel=label, ylim=(-1.08 * reach, 1.08 * reach))


def _draw_map(ax: Axes, effect: Effect, reach: float, label: str) -> None:
    mesh = ax.pcolormesh(
        *effect.grids, effect.values.T, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
    )
    ax.figure.colorbar(mesh, ax=ax, label=label)


def _group(feature: Any, names: list[str]) -> tuple[int, ...]:
    keys = feature if isinstance(feature, tuple | list) else [feature]
    group = tuple(position_of(key, names, "input") for key in keys)
    if len(set(group)) != len(group) or len(group) not in (1, 2):
        raise ValueError(f"A feature is one input or two different inputs, not {feature!r}.")
    return group


def _effect(
    estimator: AnovaRKHSRegressor, output: int, kept: list, group: tuple[int, ...]
) -> Effect:
    inputs = estimator.inputs_
    logarithmic = [bool(inputs.scales[a].bend > 0 and inputs.low[a] > 0) for a in group]
    size = _LINE_POINTS if len(group) == 1 else _MAP_POINTS
    grids = [_grid(inputs, a, size, log) for a, log in zip(group, logarithmic, strict=True)]
    mesh = np.meshgrid(*grids, indexing="ij")
    values = np.zeros(mesh[0].shape)
    if (key := tuple(sorted(group))) in kept:
        X = np.tile(inputs.low, (values.size, 1))
        X[:, group] = np.reshape(mesh, (len(group), -1)).T
        terms = estimator.components(
            pd.DataFrame(X, columns=getattr(estimator, "feature_names_in_", None))
        )
        if terms.columns.nlevels > 1:
            terms = terms[terms.columns.unique(0)[output]]
        values = terms.iloc[:, 1 + kept.index(key)].to_numpy().reshape(values.shape)
    return Effect([inputs.names[a] for a in group], grids, logarithmic, values)


def _grid(inputs: Inputs, a: int, size: int, logarithmic: bool) -> Floats:
    if len(inputs.laws[a].nodes) <= _MOST_MARKED_LEVELS:
        return inputs.laws[a].nodes
    return (np.geomspace if logarithmic else np.linspace)(inputs.low[a], inputs.high[a], size)
