"""Lists and choices, as error messages name them."""

from collections.abc import Iterable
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
