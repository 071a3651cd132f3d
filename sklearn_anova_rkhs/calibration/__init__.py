"""Which inputs agree with what was observed."""

from ._calibrate import CalibrationResult, calibrate
from ._history import HistoryMatch, history_match

__all__ = ["CalibrationResult", "HistoryMatch", "calibrate", "history_match"]
