"""Display classes, which follow those of scikit-learn."""

from ._agreement import AgreementDisplay
from ._curve_bands import CurveDisplay
from ._leave_one_out import LeaveOneOutDisplay
from ._sensitivity import SensitivityDisplay

__all__ = [
    "AgreementDisplay",
    "CurveDisplay",
    "LeaveOneOutDisplay",
    "SensitivityDisplay",
]
