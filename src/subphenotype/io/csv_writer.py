"""The one CSV writer. What it writes is safe to open in a spreadsheet."""

import re
from os import PathLike

import numpy as np
import pandas as pd

from subphenotype.io.atomic import atomic_write

_NUMBER_FORMAT = "%.10g"
# Spreadsheets run a cell that starts with one of these marks (OWASP, "CSV injection").
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"\s*[-+]([.,]?\d[\d.,]*([eE][-+]?\d+)?%?|inf)\s*")


def write_csv(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write ``table`` as UTF-8, whole or not at all, with gaps as empty cells."""
    cells = pd.DataFrame({at: _cells(column) for at, (_, column) in enumerate(table.items())})
    with atomic_write(path) as stream:
        cells.to_csv(
            stream,
            header=[_text(heading) for heading in table.columns],
            index=False,
            float_format=_NUMBER_FORMAT,
            lineterminator="\n",
        )


def with_exact_ids(assignments: pd.DataFrame) -> pd.DataFrame:
    """The first column as text, so that ids held as decimals are not rounded."""
    return assignments.astype({assignments.columns[0]: str})


def _cells(column: pd.Series) -> pd.Series | np.ndarray:
    if column.dtype.kind in "iuf":
        return column.reset_index(drop=True)
    if column.dtype == object:  # True and 1 are equal, so mixed values cannot be pooled
        return np.array([_text(value) for value in column.where(column.notna(), "")], dtype=object)
    at, distinct = pd.factorize(column)
    return np.array([*map(_text, distinct), ""], dtype=object)[at]


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float):
        return _NUMBER_FORMAT % value
    # The csv module leaves a lone carriage return unquoted, which would start a new row.
    text = str(value).replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
