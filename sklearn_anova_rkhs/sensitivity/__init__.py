"""Which inputs matter, when, and how far to trust that."""

from ._agreement import AgreementResult, trend_agreement
from ._orthogonal_array import orthogonal_array
from ._prcc import PRCCResult, prcc
from ._propagate import PropagationResult, propagate
from ._results import SobolResult
from ._salib import analyze_metamodel, analyze_prcc
from ._shapley import ShapleyResult, shapley_effects
from ._sobol import sobol_indices
from ._windows import MultiresolutionResult, Stage, multiresolution_sobol

__all__ = [
    "AgreementResult",
    "MultiresolutionResult",
    "PRCCResult",
    "PropagationResult",
    "ShapleyResult",
    "SobolResult",
    "Stage",
    "analyze_metamodel",
    "analyze_prcc",
    "multiresolution_sobol",
    "orthogonal_array",
    "prcc",
    "propagate",
    "shapley_effects",
    "sobol_indices",
    "trend_agreement",
]
