"""Where to run the simulator: first, and next."""

from ._initial import initial_design
from ._suggest import suggest

__all__ = ["initial_design", "suggest"]
