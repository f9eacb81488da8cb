"""A matrix of distances or similarities from a file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.errors import InputError, option, prefixed, require
from subphenotype.data.matrices import MatrixKind, TrainingMatrix
from subphenotype.data.pairwise import DistancesToTraining, Pairwise
from subphenotype.data.parsing.source import Raw
from subphenotype.data.parsing.spelling import DecimalMark, to_number
from subphenotype.io.arrays import ARRAYS, read_array
from subphenotype.io.delimited import read_cells
from subphenotype.io.files import PARQUET, TEXT, file_format

_NOT_FINITE = ("", "na", "nan", "inf", "-inf")  # bad values, which are no sign of an id


def read_matrix(
    path: str | PathLike[str],
    kind: MatrixKind = "distance",
    sheet: str | None = None,
    encoding: str | None = None,
) -> Pairwise:
    """Read a square matrix of each pair's ``"distance"`` or ``"similarity"``.

    Parameters
    ----------
    path : str or path
        Text, with or without ids in its first row and column; Parquet; ``.npy`` or ``.mat``.
    kind : {"distance", "similarity"}, default "distance"
        What the numbers are.
    sheet : str, optional
        The variable of a ``.mat`` file; needed if it holds several matrices.
    encoding : str, optional
        That of a text file, if not UTF-8.

    Returns
    -------
    Pairwise
        The matrix, with the patients' ids if the file has them.
    """
    file = Path(path).expanduser()
    matrix = _read(file, sheet, encoding, None)
    with prefixed(f"{file.name}: "):
        return Pairwise(matrix, kind)


def read_new_rows(
    path: str | PathLike[str],
    training: TrainingMatrix,
    sheet: str | None = None,
    encoding: str | None = None,
) -> DistancesToTraining:
    """Read new patients: a row each, with a column for each training patient."""
    file = Path(path).expanduser()
    matrix = _read(file, sheet, encoding, training)
    with prefixed(f"{file.name}: "):
        return DistancesToTraining(matrix[None] if matrix.ndim == 1 else matrix, training)


def _read(
    file: Path, sheet: str | None, encoding: str | None, training: TrainingMatrix | None
) -> np.ndarray | pd.DataFrame:
    suffix = file_format(file)
    if suffix in ARRAYS:
        return read_array(file, sheet)[0]
    require(sheet is None, f"{file.name} holds one matrix.", f"Leave out {option('sheet')}.")
    require(suffix in TEXT + PARQUET, f"{file.name}: save the matrix as CSV, .npy or .mat.")
    try:
        if suffix in PARQUET:
            return pd.read_parquet(file)
        first, columns, decimal = read_cells(file, encoding)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {file}: {error}.") from error
    with prefixed(f"{file.name}: "):
        return _framed(first, columns, decimal, training)


def _framed(
    first: list[str], columns: Sequence[Raw], decimal: DecimalMark, training: TrainingMatrix | None
) -> pd.DataFrame:
    """Tell ids from numbers in the ``first`` row and the first of the ``columns`` below it."""
    side, height = pc.utf8_trim_whitespace(columns[0]).to_pylist(), len(columns[0])
    # R's write.table leaves out the corner; other programs leave it blank or name it.
    short = len(first) < len(columns)
    first = ["", *first] if short else first
    worded = _has_words(first[1:], decimal)
    corner = not first[0] or _has_words(first[:1], decimal)
    if training:
        has_side = len(columns) == training.patients + 1
        top = first[has_side:]
        numbered = _whole_and_distinct(top) and abs(int(top[-1]) - int(top[0])) == len(top) - 1
        fractions = not all(cell.isdecimal() for cell in columns[-1].to_pylist())
        heads = training.has_ids(top) or numbered or (fractions and _whole_and_distinct(top))
        has_top = worded or heads or (has_side and not first[0])
    else:
        has_side = _has_words(side, decimal) or (corner and height == len(columns) - 1)
        has_side |= not corner and height == len(columns) - 2 and _whole_and_distinct(side)
        has_top = worded or (has_side and corner and height == len(columns) - 1)
        has_top |= not has_side and height == len(columns) and _whole_and_distinct(first)

    body = columns[has_side:]
    values = np.empty((height + (not has_top), len(body)), order="F")
    for j, (head, column) in enumerate(zip(first[has_side:], body, strict=True)):
        cells = column if has_top else pa.chunked_array([[head], *pa.chunked_array(column).chunks])
        values[:, j] = _numbers(cells, decimal, j)
    top_ids = first[has_side:] if has_top else None
    ids = (side if has_top else [first[0], *side]) if has_side else None
    if ids is None and top_ids and not training and len(top_ids) == len(values):
        ids = top_ids
    name = first[0] if has_side and has_top else ""
    index = None if ids is None else pd.Index(ids, dtype=object, name=name or "id")
    return pd.DataFrame(values, index, top_ids, copy=False)


def _has_words(cells: list[str], decimal: DecimalMark) -> bool:
    """Whether most are not numbers: one stray word is a bad cell, to be named."""
    words = sum(c.casefold() not in _NOT_FINITE and to_number(c, decimal) is None for c in cells)
    return words > len(cells) / 2


def _whole_and_distinct(cells: list[str]) -> bool:
    return all(cell.isdecimal() for cell in cells) and len(set(cells)) == len(cells) > 2


def _numbers(cells: Raw, decimal: DecimalMark, column: int) -> np.ndarray:
    texts = pc.utf8_trim_whitespace(cells)
    texts = pc.replace_substring(texts, ",", ".") if decimal == "," else texts
    try:
        return pc.cast(texts, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        row = int(np.argmax(pd.isna(pd.to_numeric(texts.to_pandas(), errors="coerce"))))
        raise InputError(
            f'Row {row + 1}, column {column + 1} of the matrix is "{cells[row]}", not a number. '
            "Every pair of patients needs one."
        ) from None
