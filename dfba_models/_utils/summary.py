"""Short tables that stand for a result, in a terminal and in a notebook."""

from collections.abc import Sequence
from html import escape

import pandas as pd

_LEADING = 8


class Summarised:
    """Prints as a title and a table."""

    def _summary(self) -> tuple[str, pd.DataFrame]:
        raise NotImplementedError

    def __repr__(self) -> str:
        title, table = self._summary()
        return f"{title}\n{table.to_string(float_format='{:.4g}'.format, max_rows=40)}"

    def _repr_html_(self) -> str:
        title, table = self._summary()
        return f"<p>{escape(title)}</p>{table.to_html(float_format='{:.4g}'.format, max_rows=40)}"


def leading(table: pd.DataFrame) -> list[str]:
    """All the columns if they are few, or else those that change most, and not by a sliver of their
    level as water does."""
    if table.shape[1] <= _LEADING:
        return list(table)
    change = table.max() - table.min()
    return list((change**2 / table.max()).fillna(0.0).nlargest(_LEADING).index)


def summary_table(states: pd.DataFrame, species: Sequence[str]) -> pd.DataFrame:
    """The species, and the other states that change most."""
    shown = states[[*species, *leading(states.drop(columns=species))]].sort_index()
    columns = {
        "first": shown.iloc[0],
        "last": shown.iloc[-1],
        "least": shown.min(),
        "most": shown.max(),
    }
    return pd.DataFrame(columns)
