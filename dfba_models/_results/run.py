"""The result of one well-mixed run."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._dynamics.right_hand_side import RightHandSide
from .._utils.typing import Floats
from .._utils.validation import as_names, check_known

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Run:
    """Tables with one row for each time. Those of limits and fluxes are made when first read.

    Attributes
    ----------
    states : DataFrame
        Biomasses, then metabolites, then the other states.
    limits : DataFrame
        Uptake limits, with (species, metabolite) columns. NaN while a species is absent.
    fluxes : DataFrame
        Growth rates and exchange fluxes per gram, uptake negative, with (species, "growth" or
        metabolite) columns. 0 while a species is absent.
    """

    def __init__(self, system: RightHandSide, times: Floats, states: Floats, columns: pd.Index):
        self._system, self._times, self._values = system, times, states
        self._species = system.equations.species
        index = pd.Index(times, name="time")
        self.states = pd.DataFrame(states, index=index, columns=columns.view(), copy=True)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("states", "limits", "fluxes")}

    @cached_property
    def limits(self) -> pd.DataFrame:
        names = [(one.name, metabolite) for one in self._species for metabolite in one.uptakes]
        return self._table(self._system.limits(self._times, self._values), names)

    @cached_property
    def fluxes(self) -> pd.DataFrame:
        blocks = []
        for index, limits in enumerate(self._system.limits(self._times, self._values)):
            blocks.append(np.zeros((len(limits), 1 + len(self._species[index].metabolites))))
            if (present := ~np.isnan(limits[:, 0])).any():
                blocks[-1][present] = self._system.predict(index, limits[present])
        names = [(one.name, flux) for one in self._species for flux in ["growth", *one.metabolites]]
        return self._table(blocks, names)

    def plot(self, states: Sequence[str] | None = None, *, ax: "Axes | None" = None) -> Any:
        """Draw some states on one Axes, or by default the species beside the rest.

        Returns the Axes, or the pair of them.
        """
        from .plots import plot_lines, plot_panels

        if states is None and ax is None:
            species = list(self.limits.columns.unique("species"))
            others = [name for name in self.states if name not in species]
            return plot_panels(self.states, {"biomass, g/l": species, "mmol/l": others})
        names = list(self.states) if states is None else as_names(states)
        check_known(names, list(self.states), "state")
        return plot_lines(self.states[names], ax)

    def _table(self, blocks: list[Floats], names: list[tuple[str, str]]) -> pd.DataFrame:
        columns = pd.MultiIndex.from_tuples(names, names=["species", None])
        return pd.DataFrame(np.hstack(blocks), pd.Index(self._times, name="time"), columns)
