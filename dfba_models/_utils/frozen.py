"""Objects that refuse a change which would have no effect."""

from functools import wraps
from typing import Any, ClassVar, NoReturn, TypeVar

from .version import Versioned

Value = TypeVar("Value")


class Frozen(Versioned):
    """Public attributes are set once, while the object is built, except those in `_changeable`."""

    _changeable: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        build = cls.__init__

        @wraps(build)
        def build_then_freeze(self: Any, *args: Any, **kwargs: Any) -> None:
            build(self, *args, **kwargs)
            self._frozen = type(self) is cls

        cls.__init__ = build_then_freeze  # type: ignore[method-assign]

    def __setattr__(self, name: str, value: Any) -> None:
        if vars(self).get("_frozen") and name[0] != "_" and name not in self._changeable:
            kind = type(self).__name__
            raise AttributeError(
                f"The {name} of a {kind} cannot be changed. Build a new {kind}, or write the "
                "value as a parameter, which each run can change."
            )
        super().__setattr__(name, value)


class FrozenDict(dict[str, Value]):
    """A dict that cannot be changed. Unlike a mapping proxy, it can be pickled."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("This mapping cannot be changed. Build a new object from a changed copy.")

    __setitem__ = __delitem__ = __ior__ = _refuse  # type: ignore[assignment]
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Value]]]:
        return FrozenDict, (dict(self),)
