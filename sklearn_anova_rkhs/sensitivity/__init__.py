"""Which inputs matter, when, and how far to trust that."""

from ._results import SobolResult
from ._sobol import sobol_indices

__all__ = ["SobolResult", "sobol_indices"]
