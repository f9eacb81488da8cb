"""The cells that a table was read from, features or not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.parsing.cells import Cells, distinct_texts, labelled_texts
from subphenotype.core.parsing.encoding import decode_freely
from subphenotype.core.parsing.reading import MissingCodes
from subphenotype.core.parsing.source import Raw, Source
from subphenotype.core.schema import MEASURED

ASKED = "asked of the table"


@dataclass(frozen=True, eq=False)
class Origin:
    """Every subset of a table shares the ``whole`` source, and keeps only its ``positions``."""

    whole: Source
    codes: MissingCodes
    positions: IntArray | None = None

    def take(self, rows: IntArray | BoolArray) -> Self:
        positions = np.arange(len(self.whole)) if self.positions is None else self.positions
        return replace(self, positions=positions[rows])

    def cells(self, names: Iterable[str]) -> Source:
        """The given columns of these patients."""
        source = replace(self.whole, columns={name: self.whole.columns[name] for name in names})
        return source if self.positions is None else source.take(self.positions)

    def column(self, name: str) -> pd.Series:
        """A column as numbers or as levels, whichever the whole source makes it."""
        name = self.whole.require(name, ASKED)
        cells, declared = self._read(self.whole, name), self.whole.declared(name)
        codes = tuple(pair for pair in declared.codes if pair[0] not in declared.missing_codes)
        if declared.kind in MEASURED:
            cells, codes = cells.as_codes(codes), ()
        column = pd.Series(decode_freely(cells, codes), name=name, copy=True)
        return column.iloc[self._rows].reset_index(drop=True)

    def typed(self, name: str) -> pd.Series:
        """A column as categorical text, spelled as it was typed or labelled."""
        name = self.whole.require(name, ASKED)
        source = self.cells([name])
        texts, at = labelled_texts(source, name)
        codes, distinct = pd.factorize(np.array([text.strip() for text in texts], dtype=object))
        column = pd.Series(pd.Categorical.from_codes(np.r_[codes, -1][at], distinct))
        return column.mask(self._read(source, name).is_gap)

    def as_given(self) -> pd.DataFrame:
        """Every column, with nothing read as a number or a gap."""

        def typed(raw: Raw) -> np.ndarray:
            if isinstance(raw, np.ndarray):
                return raw[self._rows]
            texts, at = distinct_texts(raw)
            return np.array([*texts, ""], dtype=object)[at[self._rows]]

        return pd.DataFrame({name: typed(raw) for name, raw in self.whole.columns.items()})

    def gaps(self, names: Sequence[str]) -> dict[str, int]:
        """How many of these patients lack each of the columns."""
        return {name: int(self._read(self.whole, name).is_gap[self._rows].sum()) for name in names}

    @property
    def _rows(self) -> IntArray | slice:
        return slice(None) if self.positions is None else self.positions

    def _read(self, source: Source, name: str) -> Cells:
        return self.codes.apply(Cells.read(source, name), name)
