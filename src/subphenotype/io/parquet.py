"""Parquet files, with the types of their columns."""

from collections.abc import Iterator
from json import JSONDecodeError
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from subphenotype.core.errors import InputError
from subphenotype.core.limits import require_size
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.frames import arrow_cells, is_date
from subphenotype.core.parsing.source import Raw, Source, column_names

PARQUET_CELLS = 1_000_000  # in one part
_MIN_ROWS = 500
_BUFFER = 1 << 16  # per column; without one, a whole row group is read at once


def parquet_parts(file: Path, at_once: bool = False) -> Iterator[Source]:
    """The file's rows, a part at a time or all ``at_once``."""
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(file, buffer_size=_BUFFER, pre_buffer=False) as parquet:
            rows, width = parquet.metadata.num_rows, parquet.metadata.num_columns
            require_size(file.name, rows if at_once else 0, width)
            schema = parquet.schema_arrow
            names, categories = column_names(schema.names, file.name), _categories(schema)
            fields = dict(zip(names, schema, strict=True))
            book = {name: Declaration(dated=True) for name in names if is_date(fields[name].type)}
            done, size = 0, max(PARQUET_CELLS // max(width, 1), _MIN_ROWS)
            for batch in [parquet.read()] if at_once else parquet.iter_batches(size):
                batch.validate(full=True)
                columns = {
                    name: _cells(column, categories.get(fields[name].name))
                    for name, column in zip(names, batch.columns, strict=True)
                }
                yield Source(file.name, columns, np.arange(len(batch)) + done + 1, book=book)
                done += len(batch)
    except (pa.ArrowException, UnicodeDecodeError, JSONDecodeError, OverflowError) as error:
        raise InputError(f"{file.name} is damaged or is not Parquet. Export it again.") from error


def _categories(schema: pa.Schema) -> dict[str, bool]:
    """The columns that pandas saved as categories, and whether each is ordered."""
    return {
        column.get("field_name"): bool((column.get("metadata") or {}).get("ordered"))
        for column in (schema.pandas_metadata or {}).get("columns", ())
        if column.get("pandas_type") == "categorical"
    }


def _cells(column: pa.Array | pa.ChunkedArray, ordered: bool | None) -> Raw:
    """Arrow restores only categories of text. Those of numbers are put in rising order."""
    if ordered is None or pa.types.is_dictionary(column.type):
        return arrow_cells(column)
    cells: pd.Categorical = arrow_cells(column.dictionary_encode())
    return cells.reorder_categories(cells.categories.sort_values(), ordered)
