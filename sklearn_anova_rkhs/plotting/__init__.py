"""Display classes, which follow those of scikit-learn."""

from ._agreement import AgreementDisplay
from ._curve_bands import CurveDisplay
from ._effects import EffectsDisplay
from ._lasso_path import LassoPathDisplay
from ._leave_one_out import LeaveOneOutDisplay
from ._sensitivity import SensitivityDisplay
from ._studies import ForecastDisplay, PairsDisplay, PropagationDisplay

__all__ = [
    "AgreementDisplay",
    "CurveDisplay",
    "EffectsDisplay",
    "ForecastDisplay",
    "LassoPathDisplay",
    "LeaveOneOutDisplay",
    "PairsDisplay",
    "PropagationDisplay",
    "SensitivityDisplay",
]
