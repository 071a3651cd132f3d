"""The package's version, and pickles that remember it."""

import warnings
from typing import Any

__version__ = "0.2.0"
_KEY = "_dfba_models_version"


class Versioned:
    """Warns when it is loaded from a pickle that another version wrote."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {_KEY: __version__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (written_by := state.pop(_KEY, "0.1.0")) != __version__:
            warnings.warn(
                f"This {type(self).__name__} was pickled by dfba_models {written_by}, and this is "
                f"{__version__}. It may fail or give wrong results: build it again.",
                stacklevel=2,
            )
        vars(self).update(state)
