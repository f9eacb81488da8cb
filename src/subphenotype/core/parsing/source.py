"""A table's cells as they were given, and where the user sees each one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.errors import InputError, listing, require, suggestion
from subphenotype.core.limits import require_size
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.frames import in_pandas, raw_cells
from subphenotype.core.parsing.spelling import DecimalMark, fold, spell, tidy

# A NumPy array of numbers, a pandas Categorical, or an Arrow array of text.
Raw = Any
T = TypeVar("T")

UNNAMED = "Unnamed: "
# REDCap's export with labels has these columns once for each form.
PER_FORM = ("Complete?", "Survey Timestamp")


class Criterion(NamedTuple):
    """Conditions of ``--where``, and how many of those who met the earlier ones they left out."""

    conditions: tuple[str, ...]
    left_out: int


@dataclass(frozen=True, eq=False)
class Source:
    """Named columns, not yet interpreted.

    Attributes
    ----------
    name : what messages call the table.
    rows : each row's number in the user's spreadsheet, or its position from 1 in a DataFrame.
    notes : what was skipped in the file.
    book : what the file or a codebook declares about some of the columns.
    criteria : those by which these rows were selected.
    """

    name: str
    columns: dict[str, Raw]
    rows: IntArray
    decimal: DecimalMark = ""
    notes: tuple[str, ...] = ()
    book: dict[str, Declaration] = field(default_factory=dict)
    criteria: tuple[Criterion, ...] = ()

    @classmethod
    def of(cls, data: Any, index: Iterable[str | None] = (), name: str = "The table") -> "Source":
        """Copy a DataFrame or 2-D array. Index levels named in ``index`` become columns."""
        if isinstance(data, Source):
            return data
        data = in_pandas(data)
        if isinstance(data, np.ndarray) and data.ndim == 2:
            require_size(name, *data.shape)
            data = pd.DataFrame(data, columns=[f"x{j + 1}" for j in range(data.shape[1])])
        require(
            isinstance(data, pd.DataFrame),
            f"Expected a DataFrame or a 2-D array of patients, not {type(data).__name__}."
            " To read a file, use read_table(path); collect a lazy frame first.",
        )
        require_size(name, *data.shape)
        levels = [n for n in set(index) - {None} if n in data.index.names and n not in data.columns]
        frame = data.reset_index(levels) if levels else data
        raws = [raw_cells(series) for _, series in frame.items()]
        columns = dict(zip(column_names(frame.columns, name), raws, strict=True))
        return cls(name, columns, np.arange(1, len(frame) + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: IntArray) -> Self:
        """The given rows, which keep their numbers."""
        columns = {name: raw.take(rows) for name, raw in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows])

    def find(self, name: str) -> str | None:
        """The column called ``name``, or else the only one that differs in case or spacing."""
        return name if name in self.columns else self._by_folded.get(fold(name))

    def require(self, name: str, option: str) -> str:
        """As :meth:`find`, for a column that ``option`` names and that must exist."""
        found = self.find(name)
        if found is None:
            others = f" It has {listing(self.columns, 12)}." if self.columns else ""
            hint = suggestion(name, self.columns) or others
            raise InputError(f'{self.name} has no column "{name}" ({option}).{hint}')
        return found

    def declared(self, name: str) -> Declaration:
        """What is said about a column, which may be nothing."""
        return self.book.get(name) or Declaration()

    def place(self, column: str) -> str:
        """How a message about ``column`` starts."""
        return f'{self.name}, column "{column}"'

    def locate(self, where: BoolArray) -> str:
        """``row 4`` or ``rows 4, 9``."""
        rows = self.rows[where].tolist()
        return f"row{'s' * (len(rows) > 1)} {listing(rows)}"

    @cached_property
    def _by_folded(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {}
        for name in self.columns:
            folded = fold(name)
            names[folded] = None if folded in names else name
        return names


@dataclass(frozen=True)
class Parts(Generic[T]):
    """A file in pieces that each fit in memory. Every loop over them reads it anew."""

    read: Callable[[], Iterator[T]]

    def __iter__(self) -> Iterator[T]:
        return self.read()


def column_names(header: Iterable[object], table: str) -> list[str]:
    """Tidy names, none repeated. Blank ones are named as pandas names them."""
    places: dict[str, int] = {}
    for at, cell in enumerate(header):
        name = tidy(spell(cell)) or f"{UNNAMED}{at}"
        if name in PER_FORM and name in places:
            name = f"{name} ({at + 1})"
        if places.setdefault(name, at) != at:
            raise InputError(
                f'{table}: columns {places[name] + 1} and {at + 1} are both called "{name}". '
                "Give each column its own name, in one header row."
            )
    return list(places)


def as_text(cells: Sequence[object]) -> Raw:
    """An Arrow array of the cells' spellings; ``None`` is missing."""
    return pa.array([None if cell is None else spell(cell) for cell in cells], pa.string())
