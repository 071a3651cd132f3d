"""Categorical inputs, which the arrays hold as the positions of their levels."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import listed
from .._utils.typing import Floats
from .tables import as_pandas, as_table, check_numbers, may_hold_text, unread_text

MOST_LEVELS = 100
_NUMBER_LIKE = r"[\s<>~+\-\u2212]*[\d.,\s]*\d[\d.,\s]*([eE][+-]?\d+)?\s*%?\s*"


@dataclass(frozen=True)
class Categories:
    """The levels of one input. No model uses their order, but PRCC needs one."""

    levels: list[Any]
    ordered: bool = False

    def encode(self, values: Any, name: Any) -> Floats:
        """The position of each value's level; NaN where it is missing."""
        position, distinct = pd.factorize(pd.Series(values, dtype=object))
        codes = {level: code for code, level in enumerate(self.levels)}
        found = [_trimmed(value) for value in distinct]
        if unseen := [repr(value) for value in found if value not in codes and value != ""]:
            raise ValueError(
                f"The input {name!r} has the category {listed(unseen)}, which fit did not see. "
                f"Its categories are {listed(map(repr, self.levels))}."
            )
        return np.array([*(codes.get(value, np.nan) for value in found), np.nan])[position]

    def decode(self, codes: Floats) -> Any:
        return pd.Index(self.levels)[codes.astype(np.int64)].to_numpy()


def find_categories(column: pd.Series) -> Categories | None:
    """The levels of a text, boolean or categorical column; None if it is meant as numbers."""
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if declared and column.cat.ordered:
        seen = column.cat.remove_unused_categories().cat.categories
        return Categories([_trimmed(level) for level in seen], ordered=True)
    if pd.api.types.infer_dtype(column) == "boolean":
        return Categories([False, True], ordered=True)
    if not declared and not len(unread_text(column)):
        return None
    levels = sorted({_trimmed(value) for value in column.dropna().tolist()} - {""}, key=str)
    # Numbers with a few slips, such as "0,5" or "failed", are an error and not a hundred levels.
    if not declared and pd.Series(levels, dtype=str).str.fullmatch(_NUMBER_LIKE).mean() > 0.5:
        return None
    if len(levels) > MOST_LEVELS or (len(levels) == len(column) > 10):
        raise ValueError(
            f"The input {column.name!r} has {len(levels):,} categories in {len(column):,} rows, "
            f"such as {levels[0]!r}. The limit is {MOST_LEVELS}, and some must repeat. If it names "
            "the runs, drop it; if it holds numbers or dates, convert it."
        )
    if not declared:
        _require_one_spelling(levels, column.name)
    return Categories(levels)


def _require_one_spelling(levels: list[Any], name: Any) -> None:
    """Case tells short codes apart, as in the genotypes Aa and aa. In words it is likely a slip."""
    seen: dict[str, Any] = {}
    for level in levels:
        plain = unicodedata.normalize("NFKC", str(level)).casefold().rstrip(".")
        if len(plain) > 2 and seen.setdefault(plain, level) != level:
            raise ValueError(
                f"The input {name!r} has the categories {seen[plain]!r} and {level!r}. Spell them "
                "alike or, if they do differ, give the column the dtype 'category'."
            )


def encode_inputs(
    X: Any, categories: list[Categories | None] | None = None
) -> tuple[Floats, list[Categories | None]]:
    """`X` as a finite matrix, and each column's categories: those given, or else those found."""
    X = as_pandas(X)
    if any(categories) if categories is not None else may_hold_text(X) and np.ndim(X) == 2:
        X = as_table(X)
        columns = [column for _, column in X.items()]
        categories = categories or [find_categories(column) for column in columns]
        for a, (column, own) in enumerate(zip(columns, categories, strict=True)):
            if own is not None:
                X.isetitem(a, own.encode(column, column.name))
    values = check_numbers(X, "X", matrix=True)
    return values, categories or [None] * values.shape[1]


def _trimmed(value: Any) -> Any:
    return unicodedata.normalize("NFC", value).strip() if isinstance(value, str) else value
