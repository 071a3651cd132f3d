"""Which inputs matter, when, and how far to trust that."""

from ._agreement import AgreementResult, trend_agreement
from ._orthogonal_array import orthogonal_array
from ._prcc import PRCCResult, prcc
from ._results import SobolResult
from ._salib import analyze_metamodel, analyze_prcc
from ._sobol import sobol_indices
from ._windows import MultiresolutionResult, Stage, multiresolution_sobol

__all__ = [
    "AgreementResult",
    "MultiresolutionResult",
    "PRCCResult",
    "SobolResult",
    "Stage",
    "analyze_metamodel",
    "analyze_prcc",
    "multiresolution_sobol",
    "orthogonal_array",
    "prcc",
    "sobol_indices",
    "trend_agreement",
]
