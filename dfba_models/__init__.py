"""Dynamic flux balance analysis: exact flux maps, communities, grids, ensembles and surrogates."""

from .community import Community
from .fba.flux_map import FluxMap
from .gut.model import GutModel
from .gut.parameters import GutParameters
from .processes import Dose, Feed, Reaction
from .run import Run
from .space.grid import Grid
from .space.grid_run import GridRun
from .species import Species
from .surrogates.surrogate import Surrogate
from .uptake import DepletionLimit, MichaelisMenten

__all__ = [
    "Community",
    "DepletionLimit",
    "Dose",
    "Feed",
    "FluxMap",
    "Grid",
    "GridRun",
    "GutModel",
    "GutParameters",
    "MichaelisMenten",
    "Reaction",
    "Run",
    "Species",
    "Surrogate",
]
