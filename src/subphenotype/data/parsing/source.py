"""A table's cells as they were given in a file or a data frame, and where the user sees each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.errors import InputError, listing, require, suggestion
from subphenotype.core.limits import require_size
from subphenotype.data.parsing.declaration import Declaration
from subphenotype.data.parsing.spelling import DecimalMark, fold, spell, tidy

# Python's calendar. Databases store "infinity" as the largest date, which lies outside it.
_CALENDAR = np.array(["0001-01-01T00:00:00", "9999-12-31T23:59:59"], "M8[s]")
_MAX_ZONE_OFFSET = np.timedelta64(1, "D")

# A NumPy array of numbers, a pandas Categorical, or an Arrow array of text.
Raw = Any
T = TypeVar("T")

UNNAMED = "Unnamed: "
# REDCap's export with labels has these columns once for each form.
PER_FORM = ("Complete?", "Survey Timestamp")


def is_frame(data: object) -> bool:
    """Whether ``data`` is a data frame of any library, held in memory."""
    return isinstance(data, pd.DataFrame) or nw.dependencies.is_into_dataframe(data)


def in_pandas(data: Any) -> Any:
    """Another library's data frame as one of pandas, with its types. Anything else as it is."""
    if isinstance(data, pd.DataFrame) or not is_frame(data):
        return data
    table = nw.from_native(data, eager_only=True).to_arrow()
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def raw_cells(series: pd.Series) -> Any:
    """A copy of a column: a NumPy array of numbers, a Categorical, or an Arrow array of text."""
    dtype = series.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return arrow_cells(pa.array(series.array))
    if isinstance(dtype, pd.CategoricalDtype):
        return _categories(series.array.codes, dtype.categories.to_series(), dtype.ordered)
    stored = getattr(dtype, "numpy_dtype", dtype)
    if dtype.kind in "iu" and not series.hasnans:
        return np.array(series, dtype=stored)
    if dtype.kind == "f" and stored == np.float32:
        return as_typed(series.to_numpy(dtype=np.float32, na_value=np.nan))
    if dtype.kind in "iuf":
        return series.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if isinstance(dtype, pd.StringDtype):
        return pa.array(series.array.copy(), from_pandas=True)
    cells = series.astype(object).where(series.notna(), None).tolist()
    return pa.array(
        [None if cell is None else spell(_decoded(cell)) for cell in cells], pa.string()
    )


def arrow_cells(array: pa.Array | pa.ChunkedArray) -> Any:
    """As :func:`raw_cells`, for a column of Arrow."""
    kind = array.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return array
    if pa.types.is_dictionary(kind):
        whole = pa.chunked_array(getattr(array, "chunks", [array]), kind).combine_chunks()
        codes = whole.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        return _categories(codes, pd.Series(whole.dictionary.to_pandas()), kind.ordered)
    if is_date(kind):
        array = _within_calendar(array)
    return raw_cells(array.to_pandas(integer_object_nulls=True))


def is_date(kind: pa.DataType) -> bool:
    """Whether an Arrow type holds dates, with or without a time of day."""
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def as_typed(numbers: np.ndarray) -> FloatArray:
    """Single-precision numbers as they were typed: four bytes hold 3.7 as 3.70000005."""
    return np.asarray(pa.array(numbers, pa.float32()).cast(pa.string()).cast(pa.float64()))


def _categories(codes: np.ndarray, levels: pd.Series, ordered: bool) -> pd.Categorical:
    if levels.dtype == np.float32:
        levels = pd.Series(as_typed(levels.to_numpy()))
    elif levels.dtype == object:
        levels = levels.map(_decoded)
    at, distinct = pd.factorize(levels)  # Arrow's levels may be null or repeated
    return pd.Categorical.from_codes(np.append(at, -1)[codes], distinct, ordered)


def _decoded(cell: object) -> object:
    """Impala, Hive and ``pandas.read_sas`` give text as bytes."""
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell


def _within_calendar(dates: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    first, last = _CALENDAR
    if getattr(dates.type, "tz", None):
        first, last = first + _MAX_ZONE_OFFSET, last - _MAX_ZONE_OFFSET
    seconds = dates.to_numpy(zero_copy_only=False).astype("M8[s]")
    return pc.if_else((first <= seconds) & (seconds <= last), dates, None)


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
    def of(cls, data: Any, index: Sequence[str | None] = (), name: str = "The table") -> "Source":
        """Copy a DataFrame or 2-D array.

        For a cohort, ``index`` holds the names given to its id and the like, or None for each.
        Index levels with those names become columns. If any named level repeats, as the id does
        in a frame of visits, all named levels do.
        """
        if isinstance(data, Source):
            return data
        data = in_pandas(data)
        if isinstance(data, np.ndarray) and data.ndim == 2:
            require_size(name, *data.shape)
            data = pd.DataFrame(data, columns=[f"x{j + 1}" for j in range(data.shape[1])])
        require(
            isinstance(data, pd.DataFrame),
            f"Expected a DataFrame or a 2-D array of patients, not {type(data).__name__}.",
            "To read a file, use read_table(path); collect a lazy frame first.",
        )
        require_size(name, *data.shape)
        named = [n for n in data.index.names if isinstance(n, str) and n not in data.columns]
        named = [n for n in named if data.index.names.count(n) == 1]
        repeats = index and any(data.index.get_level_values(n).has_duplicates for n in named)
        levels = [n for n in named if repeats or n in index]
        book = {tidy(n): Declaration(is_index=True) for n in levels if n not in index}
        frame = data.reset_index(levels) if levels else data
        raws = [raw_cells(series) for _, series in frame.items()]
        columns = dict(zip(column_names(frame.columns, name), raws, strict=True))
        return cls(name, columns, np.arange(1, len(frame) + 1), book=book)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: IntArray) -> Self:
        """The given rows, which keep their numbers."""
        columns = {name: raw.take(rows) for name, raw in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows])

    def select(self, names: Iterable[str]) -> Self:
        """The given columns."""
        return replace(self, columns={name: self.columns[name] for name in names})

    def text(self, name: str, at: int) -> str:
        """One cell as tidy text, which is empty if the cell is."""
        cell = self.columns[name][at]
        cell = cell.as_py() if isinstance(cell, pa.Scalar) else cell
        return "" if cell is None else tidy(spell(cell))

    def find(self, name: str) -> str | None:
        """The column called ``name``, or else the only one that differs in case or spacing."""
        return name if name in self.columns else self._by_folded.get(fold(name))

    def require(self, name: str, asked_by: str) -> str:
        """As :meth:`find`, for a column that must exist. An error names the option ``asked_by``."""
        found = self.find(name)
        if found is None:
            others = f" It has {listing(self.columns, 12)}." if self.columns else ""
            hint = suggestion(name, self.columns) or others
            raise InputError(f'{self.name} has no column "{name}" ({asked_by}).{hint}')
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
        return f"{'rows' if len(rows) > 1 else 'row'} {listing(rows)}"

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
                f'{table}: columns {places[name] + 1} and {at + 1} are both called "{name}".',
                "Give each column its own name, in one header row.",
            )
    return list(places)


def as_text(cells: Sequence[object]) -> Raw:
    """An Arrow array of the cells' spellings; ``None`` is missing."""
    return pa.array([None if cell is None else spell(cell) for cell in cells], pa.string())
