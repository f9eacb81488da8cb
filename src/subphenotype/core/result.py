"""What every analysis returns."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from subphenotype.core.dispatch import upward

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN = 20


class Result(ABC):
    """Tidy tables, a sentence that sums them up, and figures.

    Subclasses are dataclasses with ``repr=False``, so that they display as this class says.
    """

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table by name, the main one first."""

    @abstractmethod
    def headline(self) -> str:
        """The result in plain words."""

    def plot(self) -> "dict[str, Figure]":
        """Draw the result with Matplotlib.

        Returns
        -------
        dict of str to Figure
            The figures, by name.
        """
        return upward("plot")(self)

    def __repr__(self) -> str:
        table = self._main_table().to_string(
            index=False, max_rows=_ROWS_SHOWN, max_cols=10, float_format="{:.4g}".format
        )
        return f"{self.headline()}\n\n{table}"

    def _repr_html_(self) -> str:
        table = self._main_table().to_html(index=False, max_rows=_ROWS_SHOWN)
        return f"<p>{escape(self.headline())}</p>{table}"

    def _main_table(self) -> pd.DataFrame:
        return next(iter(self.tables().values()))
