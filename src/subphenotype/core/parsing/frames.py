"""Data frames of pandas, polars and Arrow, and the cells of their typed columns."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import FloatArray
from subphenotype.core.parsing.spelling import spell

# Python's calendar. Databases store "infinity" as the largest date, which lies outside it.
_CALENDAR = np.array(["0001-01-01T00:00:00", "9999-12-31T23:59:59"], "M8[s]")
_MAX_ZONE_OFFSET = np.timedelta64(1, "D")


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
