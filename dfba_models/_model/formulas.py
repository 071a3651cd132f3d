"""Read the user's formulas, and build longer ones from them."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from .._utils.typing import Formula
from .._utils.validation import non_negative

SYNTAX = (
    "Formulas may use + - * / ** %, the comparisons < <= > >=, and, or, not, pi, and the functions "
    "min, max, abs, floor, sqrt, exp, log, sin, cos, tanh and growth. A name that is not a Python "
    "identifier goes in `backticks`."
)
_NAME_OR_COMMENT = re.compile(r"`[^`]*`|\"[^\"\n]*\"|'[^'\n]*'|#[^\n]*")


def parse(formula: str) -> tuple[ast.expr, str]:
    """The syntax tree, and the line of Python that it is of."""
    line = _one_line(formula)
    source = _NAME_OR_COMMENT.sub(lambda m: repr(m[0][1:-1]), line)
    try:
        return ast.parse(source, mode="eval").body, source
    except (SyntaxError, ValueError, RecursionError) as error:
        raise ValueError(f"Cannot read the formula {formula!r}. {SYNTAX}") from error


def _one_line(formula: str) -> str:
    uncommented = _NAME_OR_COMMENT.sub(lambda m: "" if m[0][0] == "#" else m[0], formula)
    return " ".join(uncommented.splitlines()).strip()


def term(formula: Formula) -> str:
    """A number or a formula, ready to be part of a longer formula."""
    if not isinstance(formula, str):
        return repr(float(formula))
    parse(formula)  # or "1) + (2" would pass
    return f"({_one_line(formula)})"


def quoted(name: str) -> str:
    return f"`{name}`"


def check_formulas(formulas: Mapping[str, Any]) -> None:
    """Check the plain numbers among some formulas. Text is checked when it is translated."""
    for name, formula in formulas.items():
        if not isinstance(formula, str):
            non_negative(formula, name)


def is_condition(formula: str) -> bool:
    """Whether the whole formula is true or false. Text that cannot be read is not."""
    try:
        return isinstance(parse(formula)[0], ast.Compare | ast.BoolOp)
    except ValueError:  # a parameter's name needs no backticks when it stands alone
        return False


def condition(formula: Any) -> str:
    """A formula that is 1 or 0, from one that must hold a comparison."""
    if not isinstance(formula, str) or not any(
        isinstance(node, ast.Compare) for node in ast.walk(parse(formula)[0])
    ):
        raise ValueError(f"A condition is text such as 'glucose < 1'; got {formula!r}.")
    return f"{term(formula)} and 1"
