"""Errors and warnings that name their cause."""

import warnings
from collections.abc import Iterable
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any

_MOST_LISTED = 10


def listed(items: Iterable[Any]) -> str:
    """The first few items, for a message."""
    texts = [str(item) for item in items]
    rest = len(texts) - _MOST_LISTED
    return ", ".join(texts[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


def position_of(key: Any, names: list[str], kind: str) -> int:
    """Where an input or output stands that is given by name or position."""
    if str(key) in names:
        return names.index(str(key))
    if key in range(len(names)):
        return int(key)
    raise ValueError(f"There is no {kind} {key!r}. Choose from {listed(names)}.")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, on behalf of the nearest caller outside this package."""
    package = __name__.partition(".")[0]
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    inside = sum(1 for _ in takewhile(lambda name: name.partition(".")[0] == package, modules))
    warnings.warn(message, category, stacklevel=inside + 1)
