"""Growth and exchange fluxes as a function of uptake limits."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.frozen import Frozen, FrozenDict
from .._utils.typing import Floats, Formula, ModelSource
from .._utils.validation import (
    as_names,
    check_bounds,
    check_distinct,
    check_limits,
    check_size,
    positive,
)
from .biomass import find_biomass
from .facets import describe_region
from .files import read_network
from .linear_program import build_program, listed_exchanges
from .medium import check_medium
from .network import Network
from .optima import Optima
from .regions import RegionStore

DEFAULT_MEMORY = 64.0
_MOST_MEMORY = 8000  # offsets into the store have 32 bits


class FluxMap(Frozen):
    """Flux balance analysis of one model, as an exact and fast function of its uptake limits.

    Objectives are taken in this order: forced fluxes such as ATP maintenance, up to their required
    values; the model's objective; the least total flux [1]_. The fluxes are then unique, and do not
    depend on what is listed. They are piecewise affine in the limits. Each piece is stored when
    first met, and the linear program is solved only outside the stored ones.

    Parameters
    ----------
    model : cobra.Model or path
        SBML, JSON, YAML or MATLAB. The model is read once and left unchanged.
    uptakes : list of str
        Ids of the exchanges whose uptake is limited. They may secrete too.
    products : list of str, default=()
        Ids of other exchanges to report.
    bounds : dict, optional
        ``{id: (lower, upper)}``, in place of the model's own bounds. Those of a listed uptake hold
        along with its limit.
    biomass : str, optional
        The id of the reaction whose flux is growth. By default, the biomass reaction in the
        model's objective.
    memory : float, default=64
        The most that the stored pieces may take, in MB.

    Attributes
    ----------
    uptakes, products : list of str
    inputs : list of str
        The columns that `predict` takes: the uptakes, then the positive and the negative part of
        each bound that a `Species` gives as a formula.
    outputs : list of str
        The columns that it returns: ``"growth"``, the uptakes, the products.
    biomass : str
    carbon_atoms : ndarray of shape (uptakes,)
        In each metabolite taken up; NaN where the model gives no formula.
    n_solves : int
        How many queries have fallen outside the stored pieces.

    References
    ----------
    .. [1] Lewis et al. (2010). Omic data from evolved E. coli are consistent with computed optimal
       growth from genome-scale models. Molecular Systems Biology 6:390.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from dfba_models import FluxMap
    >>> path = files("cobra") / "data" / "textbook.xml.gz"
    >>> flux_map = FluxMap(path, ["EX_glc__D_e", "EX_o2_e"], ["EX_ac_e"])
    >>> flux_map.predict([[10, 30], [10, 0]]).round(2).tolist()
    [[0.87, -10.0, -21.8, 0.0], [0.21, -10.0, 0.0, 8.5]]
    """

    def __init__(
        self,
        model: ModelSource | Network,
        uptakes: Iterable[str],
        products: Iterable[str] = (),
        *,
        bounds: Mapping[str, tuple[Formula, Formula]] | None = None,
        biomass: str | None = None,
        memory: float = DEFAULT_MEMORY,
    ) -> None:
        self.uptakes, self.products = as_names(uptakes), as_names(products)
        if not self.uptakes:
            raise ValueError("uptakes must list at least one exchange.")
        check_distinct(self.uptakes + self.products, "uptakes and products")
        self.memory, self.bounds = positive(memory, "memory"), FrozenDict(check_bounds(bounds))
        if self.memory > _MOST_MEMORY:
            raise ValueError(f"memory is in MB, and at most {_MOST_MEMORY}; got {memory!r}.")
        self.network = read_network(model)
        growth = find_biomass(self.network, biomass)
        self.biomass = self.network.reactions[growth]
        exchanges = listed_exchanges(self.network, growth, self.uptakes, self.products)
        self.program = build_program(
            self.network, growth, list(exchanges.values()), len(self.uptakes), self.bounds
        )
        self.inputs = [*self.uptakes, *self.program.bound_inputs]
        self.outputs = ["growth", *self.uptakes, *self.products]
        self.carbon_atoms = np.array([exchanges[id_].carbon_atoms for id_ in self.uptakes])
        floors = np.where((self.program.outputs < 0).sum(axis=1), -np.inf, 0.0)
        self._regions = RegionStore(
            len(self.inputs), len(self.uptakes), floors, int(1e6 * self.memory)
        )
        self._n_solves = 0
        self._live = np.zeros(len(self.inputs), dtype=bool)
        self._lock = Lock()
        self._optima: Optima | None = Optima(self.program)
        check_medium(self._optima.solver, self.uptakes)

    def __repr__(self) -> str:
        return (
            f"<FluxMap of {len(self.uptakes)} uptakes and {len(self.products)} products, "
            f"{self.n_regions} regions in {self._regions.n_bytes / 1e6:.2g} MB>"
        )

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:  # another thread may be adding a region
            own = {"_regions": deepcopy(self._regions), "_live": self._live.copy()}
            return super().__getstate__() | own | {"_lock": None, "_optima": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_lock": Lock()})
        self._live = self._live.copy()  # joblib hands workers read-only arrays

    @property
    def n_solves(self) -> int:
        return self._n_solves

    @property
    def n_regions(self) -> int:
        """How many pieces are stored."""
        return len(self._regions)

    def predict(self, limits: ArrayLike) -> Floats:
        """Return growth, then each listed flux, with uptake negative.

        Parameters
        ----------
        limits : array-like of shape (n, inputs)
            The most that may be taken up, 0 or more. A DataFrame's columns are matched by id.

        Returns
        -------
        ndarray of shape (n, 1 + uptakes + products)
        """
        points = check_limits(limits, self.inputs)
        out = np.empty((len(points), len(self.outputs)))
        row = -1
        while (row := self._regions.fill(points, out, row + 1)) < len(points):
            with self._lock:
                for _ in range(3):  # the program, the same without growth, and one to spare
                    self._solve(points[row], starved=bool(out[row, 1]))
                    if self._regions.fill(points[row : row + 1], out[row : row + 1], 0):
                        break
                else:
                    raise RuntimeError(f"The region of {points[row]} was lost: raise `memory`.")
        return out

    def reaction_fluxes(
        self, limits: ArrayLike, reactions: Iterable[str] | None = None
    ) -> pd.DataFrame:
        """Return the flux of any reaction, from the solution that `predict` reports on.

        Parameters
        ----------
        limits : array-like of shape (n, inputs)
        reactions : list of str, optional
            Their ids; all by default.

        Returns
        -------
        DataFrame of shape (n, reactions)
            With the signs of the model's own equations.
        """
        ids = list(self.network.reactions) if reactions is None else as_names(reactions)
        kept, optima = [self.network.find(id_) for id_ in ids], Optima(self.program)
        points = check_limits(limits, self.inputs)
        check_size(len(points) * len(ids), "Ask for fewer reactions.")
        fluxes = [optima.reaction_fluxes(point)[kept] for point in points]
        return pd.DataFrame(np.reshape(fluxes, (len(points), len(ids))), columns=ids)

    def addresses(self) -> tuple[int, ...]:
        """Where compiled code finds the search of the stored regions, its data and its gradient.

        :meta private:
        """
        return self._regions.addresses()

    def without_regions(self) -> "FluxMap":
        """A copy that has stored nothing yet.

        :meta private:
        """
        copy = object.__new__(FluxMap)
        fresh = {"_regions": self._regions.emptied(), "_live": self._live.copy(), "_optima": None}
        vars(copy).update(vars(self) | fresh | {"_lock": Lock()})
        return copy

    def _solve(self, inputs: Floats, starved: bool) -> None:
        self._optima = self._optima or Optima(self.program)
        solver = self._optima.starved_solver if starved else self._optima.solver
        self._n_solves += 1
        self._live |= inputs > 0
        vertex = solver.solve(inputs, self._live, self._regions.nearest_basis(inputs))
        self._regions.add(describe_region(solver, vertex, inputs), vertex.sides, starved)


class LocalPieces:
    """A `FluxSource` of a few of a flux map's affine pieces. Outside them, the last is extended."""

    def __init__(self, flux_map: FluxMap) -> None:
        self._flux_map, self._store = flux_map, flux_map._regions.emptied(extends=True)
        self.addresses, self.n_asked = self._store.addresses, 0

    def predict(self, limits: Floats, /) -> Floats:
        raise RuntimeError("No piece of the flux map is known for this species.")

    def cover(self, points: Floats) -> Floats:
        """The exact fluxes. The flux map is asked only about points that no piece holds yet."""
        flux_map, out = self._flux_map, np.empty((len(points), len(self._flux_map.outputs)))
        row = -1
        while (row := self._store.fill(points, out, row + 1)) < len(points):
            out[row] = flux_map.predict(points[row : row + 1])[0]
            with flux_map._lock:
                self._store.copy_regions(flux_map._regions, points[row])
            self.n_asked += 1
        return out
