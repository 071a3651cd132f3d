"""The result of one well-mixed run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._dynamics.integration import Trajectory
from .._dynamics.simulation import Simulation
from .._fba.optima import Optima
from .._model.protocols import VOLUME
from .._utils.summary import Summarised, leading, summary_table
from .._utils.typing import Floats
from .._utils.validation import as_names, check_known, count
from .._utils.version import Versioned
from .cross_feeding import cross_feeding

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

_TRACED_TIMES = 4001


class Run(Summarised, Versioned):
    """What `Community.simulate` returns: tables with one row for each time.

    Attributes
    ----------
    states : DataFrame of shape (times, states)
        Biomasses, then metabolites, then the other states.
    limits : DataFrame
        Uptake limits, with (species, metabolite) columns. NaN while a species is absent.
    fluxes : DataFrame
        Growth rates and exchange fluxes per gram, uptake negative, with (species, "growth" or
        metabolite) columns. 0 while a species is absent.
    stopped_by : str or None
        The condition of `until` that ended the run. The last row is then at that moment.
    redone : list of str
        The species whose surrogates failed the check, so that the run was made again with their
        exact flux maps.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from dfba_models import Community, MichaelisMenten, Species
    >>> uptakes = {"glucose": MichaelisMenten("EX_glc__D_e", vmax=10, km=0.015)}
    >>> ecoli = Species("ecoli", files("cobra") / "data" / "textbook.xml.gz", uptakes=uptakes)
    >>> run = Community([ecoli], initial={"ecoli": 0.01, "glucose": 10}).simulate(times=[0, 3])
    >>> run.reaction_fluxes("ecoli", ["PFK"]).round(1)
    reaction  PFK
    time
    0.0       7.5
    3.0       7.5
    >>> run.limiting("ecoli").glucose.round(3).tolist()
    [0.092, 0.092]
    """

    def __init__(self, simulation: Simulation, trajectory: Trajectory, redone: list[str]) -> None:
        self._simulation, self._trajectory = simulation, trajectory
        self._species = simulation.equations.species
        self.stopped_by, self.redone = trajectory.stopped_by, redone
        self._is_repeatable = True

    def __getstate__(self) -> dict[str, Any]:
        """Stored regions are left out. So are the user's own flux sources, which may not pickle."""
        simulation = self._simulation
        species = tuple(one.without_regions() for one in self._species)
        return super().__getstate__() | {
            "_simulation": replace(
                simulation, equations=replace(simulation.equations, species=species), fluxes=None
            ),
            "_species": species,
            "_values": self._values,
            "_is_repeatable": self._is_repeatable and not simulation.fluxes,
        }

    @cached_property
    def states(self) -> pd.DataFrame:
        columns = self._simulation.equations.states
        return pd.DataFrame(self._trajectory.states[:, 0], self._index(), columns, copy=True)

    @cached_property
    def limits(self) -> pd.DataFrame:
        names = [(one.name, metabolite) for one in self._species for metabolite in one.uptakes]
        blocks = [self._inputs(i)[:, : len(one.uptakes)] for i, one in enumerate(self._species)]
        return self._table(blocks, names)

    @cached_property
    def fluxes(self) -> pd.DataFrame:
        names = [(one.name, flux) for one in self._species for flux in ["growth", *one.metabolites]]
        return self._table([outputs[:, 0] for _, outputs in self._values], names)

    def reaction_fluxes(self, species: str, reactions: Iterable[str] | None = None) -> pd.DataFrame:
        """Return any reaction's flux over time, from the solution that gave `fluxes`.

        In a run on surrogates, they are the exact map's fluxes at the run's limits.

        Parameters
        ----------
        species : str
        reactions : list of str, optional
            Ids in its model; all by default.

        Returns
        -------
        DataFrame of shape (times, reactions)
            In mmol per gram per hour, with the model's own signs. 0 while the species is absent.
        """
        inputs = self._inputs(index := self._position(species))
        present = ~np.isnan(inputs[:, 0])
        table = self._species[index].flux_map.reaction_fluxes(inputs[present], reactions)
        values = np.zeros((len(inputs), table.shape[1]))
        values[present] = table
        return pd.DataFrame(values, self._index(), table.columns.rename("reaction"))

    def limiting(self, species: str) -> pd.DataFrame:
        """Return the shadow price of each uptake limit over time.

        A price is how fast growth rises with the limit, in grams per mmol, and is 0 for a
        metabolite that does not limit growth. Prices times `limits` show what growth rests on.

        Parameters
        ----------
        species : str

        Returns
        -------
        DataFrame of shape (times, uptakes)
            NaN while the species is absent.
        """
        inputs = self._inputs(index := self._position(species))
        one = self._species[index]
        optima = Optima(one.flux_map.program)
        prices = np.full((len(inputs), len(one.uptakes)), np.nan)
        for row in np.flatnonzero(~np.isnan(inputs[:, 0])):
            prices[row] = optima.shadow_prices(inputs[row])
        return pd.DataFrame(prices, self._index(), pd.Index(list(one.uptakes), name="metabolite"))

    def cross_feeding(self) -> pd.DataFrame:
        """Return who gave how much of what to whom, from time 0 to the end of the run.

        The medium is mixed, so a species takes up a metabolite from each donor in proportion to
        that donor's share of it at the time. What came with the medium has no donor.

        Returns
        -------
        DataFrame
            The columns ``donor``, ``receiver``, ``metabolite`` and ``amount``, largest first.
            Amounts are in mmol/l, or in mmol where the community has a volume.
        """
        return self._cross_feeding.copy()

    def plot(
        self, states: Sequence[str] | None = None, *, ax: "Axes | None" = None
    ) -> "Axes | NDArray[np.object_]":
        """Draw states over time.

        Parameters
        ----------
        states : list of str, optional
            By default, the largest species beside the other states that change most.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes, or an array of two where neither argument is given
        """
        from .plots import plot_lines, plot_panels

        table = self.states
        if states is not None:
            check_known(as_names(states), table.columns, "state")
            return plot_lines(table[as_names(states)], ax)
        names = [one.name for one in self._species]
        others = table.drop(columns=names + [VOLUME] * self._simulation.equations.has_volume)
        panels = {"biomass, g/l": leading(table[names]), "mmol/l": leading(others)}
        if ax is not None:
            return plot_lines(table[[name for panel in panels.values() for name in panel]], ax)
        return plot_panels(table, panels)

    def plot_cross_feeding(self, n_metabolites: int = 12, *, ax: "Axes | None" = None) -> "Axes":
        """Draw `cross_feeding` as a table of colours: metabolites against donor and receiver.

        Parameters
        ----------
        n_metabolites : int, default=12
            How many to show, of those that are passed on most; and as many pairs of species.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes
        """
        from .plots import plot_transfers

        unit = "mmol" if self._simulation.equations.has_volume else "mmol/l"
        return plot_transfers(self._cross_feeding, count(n_metabolites, "n_metabolites"), unit, ax)

    def _summary(self) -> tuple[str, pd.DataFrame]:
        title = f"Run of {len(self._species)} species and {self.states.shape[1]} states"
        title += f" to {self._trajectory.times.max():g} h"
        title += f", stopped by {self.stopped_by!r}" * (self.stopped_by is not None)
        title += f", redone with the exact fluxes of {self.redone}" * bool(self.redone)
        return title, summary_table(self.states, [one.name for one in self._species])

    @cached_property
    def _cross_feeding(self) -> pd.DataFrame:
        if not self._is_repeatable:
            raise ValueError(
                "A run's pickle does not keep its surrogates: call cross_feeding before pickling."
            )
        again = replace(self._simulation)
        times = np.unique(np.linspace(0.0, self._trajectory.times.max(), _TRACED_TIMES))
        return cross_feeding(again, again.run(times))

    @cached_property
    def _values(self) -> list[tuple[Floats, Floats]]:
        return self._simulation.read_metabolisms(self._trajectory)

    def _inputs(self, species: int) -> Floats:
        present = self._trajectory.states[:, :, species] > 0
        return np.where(present, self._values[species][0][:, 0], np.nan)

    def _position(self, species: str) -> int:
        names = [one.name for one in self._species]
        check_known([species], names, "species")
        return names.index(species)

    def _index(self) -> pd.Index:
        return pd.Index(self._trajectory.times, name="time")

    def _table(self, blocks: list[Floats], names: list[tuple[str, str]]) -> pd.DataFrame:
        columns = pd.MultiIndex.from_tuples(names, names=["species", None])
        return pd.DataFrame(np.hstack(blocks), self._index(), columns)
