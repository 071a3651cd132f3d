"""Keep out of pickles what can be worked out again."""

from functools import cached_property
from typing import Any, ClassVar


class Rebuilt:
    """Its cached properties are dropped on saving, but for those in `_stored`."""

    _stored: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name in self._stored
            or not isinstance(getattr(type(self), name, None), cached_property)
        }
