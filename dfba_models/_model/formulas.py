"""Build longer formulas from the user's own."""

from .._utils.typing import Formula

SEGMENT_START = "start of this segment"


def term(formula: Formula) -> str:
    """A number or a formula, ready to be part of a longer formula."""
    return f"({formula})" if isinstance(formula, str) else repr(float(formula))


def quoted(name: str) -> str:
    return f"`{name}`"
