"""Dynamic flux balance analysis: exact flux maps, communities, grids, ensembles and surrogates."""

from ._fba.flux_map import FluxMap
from ._gut.model import GutModel
from ._gut.parameters import GutParameters
from ._model.processes import Dose, Feed, Reaction, Transfer
from ._model.protocols import FluxSource
from ._model.species import Species
from ._model.uptake import DepletionLimit, MichaelisMenten
from ._results.grid_run import GridRun
from ._results.run import Run
from ._space.grid import Grid
from ._surrogates.surrogate import Surrogate
from ._utils.version import __version__ as __version__
from .community import Community

__all__ = [
    "Community",
    "DepletionLimit",
    "Dose",
    "Feed",
    "FluxMap",
    "FluxSource",
    "Grid",
    "GridRun",
    "GutModel",
    "GutParameters",
    "MichaelisMenten",
    "Reaction",
    "Run",
    "Species",
    "Surrogate",
    "Transfer",
]
