"""Opening a data file of any supported format."""

from os import PathLike
from pathlib import Path

import pyarrow as pa

from subphenotype.core.errors import InputError, require, suggestion
from subphenotype.core.limits import require_size
from subphenotype.core.parsing.source import Source
from subphenotype.io.arrays import ARRAYS, read_features
from subphenotype.io.delimited import read_delimited
from subphenotype.io.layout import trimmed
from subphenotype.io.statistical import STATISTICAL, read_statistical
from subphenotype.io.workbook import read_workbook

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", "")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_BINARY = (*_WORKBOOKS, *PARQUET, *STATISTICAL, *ARRAYS)


def read_source(
    path: str | PathLike[str],
    sheet: str | int | None = None,
    keep_blank_unless: str | None = None,
    transpose: bool | None = None,
) -> Source:
    """The cells of the table in a file.

    Rows of empty cells are skipped. If ``keep_blank_unless`` is given and names no column, they
    are kept as patients: results without ids are matched to the file by position.
    """
    require(
        isinstance(path, str | PathLike),
        f"Expected a file's path, not {type(path).__name__}. For a DataFrame, use Table(frame).",
    )
    file = Path(path).expanduser()
    try:
        suffix = file_format(file)
        if suffix in ARRAYS:
            return read_features(file, sheet, transpose)
        require(
            not transpose, f"--transpose is for .npy and .mat files. Turn {file.name} yourself."
        )
        require(
            sheet is None or suffix in _WORKBOOKS,
            f"{file.name} is not a workbook, so it has no sheets. Leave out --sheet.",
        )
        if suffix in PARQUET:
            source = _read_parquet(file)
        elif suffix in STATISTICAL:
            source = read_statistical(file, suffix)
        else:
            grid = read_workbook(file, sheet) if suffix in _WORKBOOKS else read_delimited(file)
            source = trimmed(grid, keep_blank_unless)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from error
    require(len(source), f"{source.name} has column names but no rows of data.")
    return source


def file_format(file: Path) -> str:
    """The suffix that says how to read a file, which must exist."""
    require(not file.is_dir(), f"{file} is a folder. Give the path of a data file.")
    if not file.exists():
        beside = (other.name for other in file.parent.glob("*"))
        raise InputError(f"There is no file {file}.{suggestion(file.name, beside)}")
    name = file.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    require(
        suffix in TEXT or (suffix in _BINARY and not name.endswith(".gz")),
        f"{file.name}: this format is not supported. Save the table as CSV or TSV "
        "(which may be gzipped), Excel, SPSS, Stata, SAS, Parquet, .npy or .mat.",
    )
    return suffix


def _read_parquet(file: Path) -> Source:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(file) as parquet:
            require_size(file.name, parquet.metadata.num_rows, parquet.metadata.num_columns)
            frame = parquet.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except pa.ArrowException as error:
        raise InputError(f"{file.name} is damaged or is not Parquet. Export it again.") from error
    return Source.of(frame, name=file.name)
