"""Results print as tables, at a prompt and in a notebook."""

from abc import ABC, abstractmethod
from typing import Any

import pandas as pd


class Tabular(ABC):
    @abstractmethod
    def to_df(self) -> pd.DataFrame: ...

    def __repr__(self) -> str:
        return repr(self.to_df())

    __str__ = __repr__

    def _repr_html_(self) -> str | None:
        return self.to_df()._repr_html_()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:  # IPython would print a dictionary
        printer.text(repr(self))
