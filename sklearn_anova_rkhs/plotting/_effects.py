"""Main effects and pair interactions: the metamodel's own Hoeffding terms."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Self, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._study.examine import examine
from .._study.subject import Model
from .._utils.messages import listed, position_of
from .._utils.typing import Problem
from ..sensitivity._effects import MOST_MARKED_LEVELS, Effect, hoeffding_term, largest_terms
from ._labels import name_ticks, set_label, time_text, with_scale

_MOST_PANELS = 6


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

    Examples
    --------
    >>> from sklearn_anova_rkhs.plotting import EffectsDisplay
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> display = EffectsDisplay.from_estimator(lambda X: X[:, 0] * X[:, 1], problem=problem)
    >>> len(display.axes_)
    3
    """

    def __init__(self, effects: list[Effect], output_name: str) -> None:
        self.effects, self.output_name = effects, output_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Model,
        features: Sequence[str | int | tuple[str | int, str | int]] | None = None,
        *,
        problem: Problem | None = None,
        output: int | str | None = None,
        time: float | str | date | None = None,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Self:
        """Draw terms of a fitted model.

        Parameters
        ----------
        estimator : fitted regressor, Pipeline or search, or function
        features : list of inputs and pairs of inputs, by name or position, optional
            By default the six largest.
        problem : mapping, optional
            The inputs' law, as in `sobol_indices`.
        output : str or int, optional
            Needed when there are several outputs.
        time : number or date, optional
            For curves. By default the time at which they vary the most.
        ax : Axes or list of Axes, optional
            One for each feature.

        Returns
        -------
        EffectsDisplay
        """
        subject = examine(estimator, problem, original_scale=False)
        names = subject.responses.output_names
        if output is None and len(names) > 1:
            raise ValueError(f"Choose an `output` from {listed(names)}.")
        response = position_of(output or 0, names, "output")
        label = with_scale(names[response], subject.scale)
        if (
            time is not None
            and subject.posterior is not None
            and subject.posterior.layout.has_times
        ):
            subject, label = replace(subject, times=[time]), f"{label} at {time}"
        elif "time" in subject.responses.axes:
            times = cast(pd.Index, subject.responses.times)
            sample = subject.evaluate(subject.law.sample(128, np.random.default_rng(0)))
            at = sample.reshape(128, len(times), -1)[:, :, response].var(axis=0).argmax()
            at = at if time is None else times.get_loc(time)
            response, label = at * len(names) + response, f"{label} at {time_text(times[at])}"
        if features is None:
            groups = largest_terms(subject, response, _MOST_PANELS)
        else:
            features = [features] if isinstance(features, str) else features
            groups = [_group(feature, subject.law.names) for feature in features]
        if not groups:
            raise ValueError("There is no main effect or pair interaction to draw.")
        return cls([hoeffding_term(subject, response, group) for group in groups], label).plot(ax)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw a panel for each effect.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            One for each panel. By default a new figure.
        """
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
        label = f"effect on {self.output_name}"
        for panel, effect in zip(self.axes_, self.effects, strict=True):
            (_draw_line if len(effect.names) == 1 else _draw_map)(panel, effect, reach, label)
            for j, axis in enumerate([panel.xaxis, panel.yaxis][: len(effect.names)]):
                set_label(axis, effect.names[j])
                if effect.logarithmic[j]:
                    panel.set(**{f"{'xy'[j]}scale": "log"})
                if (levels := effect.levels[j]) is not None:
                    names = [levels[int(code)] for code in effect.grids[j]]
                    name_ticks(axis, effect.grids[j], names, upright=j == 0)
        self.figure_ = self.axes_[0].figure
        return self


def _draw_line(ax: Axes, effect: Effect, reach: float, label: str) -> None:
    ax.axhline(0, color="0.8", linewidth=0.8)
    ax.plot(
        effect.grids[0],
        effect.values,
        "o" if effect.levels[0] else "o-" if len(effect.values) <= MOST_MARKED_LEVELS else "-",
    )
    ax.set_ylim(-1.08 * reach, 1.08 * reach)
    set_label(ax.yaxis, label)


def _draw_map(ax: Axes, effect: Effect, reach: float, label: str) -> None:
    mesh = ax.pcolormesh(
        *effect.grids, effect.values.T, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
    )
    set_label(ax.figure.colorbar(mesh, ax=ax).ax.yaxis, label)


def _group(feature: Any, names: list[str]) -> tuple[int, ...]:
    keys = feature if isinstance(feature, tuple | list) else [feature]
    group = tuple(position_of(key, names, "input") for key in keys)
    if len(set(group)) != len(group) or len(group) not in (1, 2):
        raise ValueError(f"A feature is one input or two different inputs, not {feature!r}.")
    return group
