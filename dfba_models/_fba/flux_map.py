"""Growth and exchange fluxes as a function of uptake limits."""

import warnings
from collections.abc import Iterable, Mapping
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._utils.typing import Floats, ModelSource
from .._utils.validation import as_names, check_distinct, check_limits
from .linear_program import build_program
from .models import carbon_atoms, read_model
from .regions import RegionStore
from .solver import OrderedSolver

_OPEN_LIMIT = 1000.0
_NO_GROWTH = 1e-7


class FluxMap:
    """Flux balance analysis of one model, as an exact and fast function of its uptake limits.

    The fluxes are unique, because objectives are maximised in this order: forced fluxes such as
    ATP maintenance, up to their required values; growth; the sum of the listed fluxes; each listed
    flux, in the sorted order of the ids. They are piecewise affine in the limits. Each piece is
    stored when first met, and HiGHS is called only outside the stored ones.

    Parameters
    ----------
    model : cobra.Model or path
        SBML, JSON, YAML or MATLAB. The model is read once and left unchanged.
    uptakes : list of str
        Ids of the exchanges whose uptake is limited. They may secrete too.
    products : list of str
        Ids of other exchanges to report.
    bounds : dict, optional
        ``{id: (lower, upper)}``, in place of the model's own bounds.

    Attributes
    ----------
    outputs : list of str
        The columns of `predict`: ``"growth"``, the uptakes, the products.
    carbon_atoms : ndarray of shape (uptakes,)
        In each metabolite taken up; NaN where the model gives no formula.
    n_solves : int
        How many queries have needed HiGHS.
    """

    def __init__(
        self,
        model: ModelSource,
        uptakes: Iterable[str],
        products: Iterable[str] = (),
        *,
        bounds: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        self.uptakes, self.products = as_names(uptakes), as_names(products)
        if not self.uptakes:
            raise ValueError("uptakes must list at least one exchange.")
        check_distinct(self.uptakes + self.products, "uptakes and products")
        self.outputs = ["growth", *self.uptakes, *self.products]
        self.n_solves = 0
        model = read_model(model)
        self.program = build_program(model, self.uptakes, self.products, bounds or {})
        self.carbon_atoms = np.array([carbon_atoms(model, id_) for id_ in self.uptakes])
        weights, lower, upper = self.program.outputs, self.program.lower, self.program.upper
        can_be_negative = ((weights > 0) & (lower < 0)) | ((weights < 0) & (upper > 0))
        self._floors = np.where(can_be_negative.any(axis=1), -np.inf, 0.0)
        self.regions = RegionStore(len(self.uptakes), self._floors)
        self._lock = Lock()
        self._solver: OrderedSolver | None = OrderedSolver(self.program)
        self._check_medium(self._solver)

    def __repr__(self) -> str:
        return f"<FluxMap of {self.uptakes} to {self.products}, {len(self.regions)} regions>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None, "_solver": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": Lock()}

    def predict(self, limits: ArrayLike) -> Floats:
        """Return growth, then each listed flux, with uptake negative.

        Parameters
        ----------
        limits : array-like of shape (n, uptakes)
            The most that may be taken up, 0 or more. A DataFrame's columns are matched by id.

        Returns
        -------
        ndarray of shape (n, 1 + uptakes + products)
        """
        points = check_limits(limits, self.uptakes)
        out = np.empty((len(points), len(self.outputs)))
        row = 0
        while (row := self.regions.fill(points, out, row)) < len(points):
            out[row] = self._solve(points[row])
            row += 1
        return out

    def addresses(self) -> tuple[int, int]:
        """Where compiled code finds the search of the stored regions, and its data."""
        return self.regions.address, self.regions.data.ctypes.data

    def _solve(self, limits: Floats) -> Floats:
        with self._lock:
            self._solver = self._solver or OrderedSolver(self.program)
            self.n_solves += 1
            solved = self._solver.solve(limits)
            self.regions.add(self._solver.region(), limits)
        # The region's answer is the one that later calls will give.
        stored = np.empty((1, len(solved)))
        if self.regions.fill(limits[None], stored, 0):
            return stored[0]
        floors = self._floors.copy()
        floors[1 : 1 + len(limits)] = -limits
        return np.maximum(solved, floors)

    def _check_medium(self, solver: OrderedSolver) -> None:
        def growth(limit: float) -> float:
            return solver.solve(np.full(len(self.uptakes), limit), n_objectives=1)[0]

        if growth(_OPEN_LIMIT) < _NO_GROWTH:
            warnings.warn(
                f"The model cannot grow even with {self.uptakes} wide open. Its medium probably "
                "lacks a nutrient: open that exchange, or list it among the uptakes.",
                stacklevel=3,
            )
            return
        try:
            unfed = growth(0.0)
        except ValueError:  # an added constraint may need some uptake
            return
        if unfed > _NO_GROWTH:
            warnings.warn(
                f"The model grows at {unfed:.3g} with no uptake of {self.uptakes}. Other exchanges "
                "are probably open and feed it without limit: see model.medium.",
                stacklevel=3,
            )
