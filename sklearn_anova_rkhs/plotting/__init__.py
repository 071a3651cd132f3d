"""Display classes, which follow those of scikit-learn."""

from ._agreement import AgreementDisplay
from ._sensitivity import SensitivityDisplay

__all__ = [
    "AgreementDisplay",
    "SensitivityDisplay",
]
