"""Imputations made elsewhere, checked against the cohort and rounded to its values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import InputError, listing, option, quoted, require
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.codebook import as_coded
from subphenotype.data.parsing.conforming import find_features, read_by_schema
from subphenotype.data.parsing.inference import encode
from subphenotype.data.parsing.reading import MissingCodes
from subphenotype.data.parsing.sentinels import KEEP_ALL
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import spell, to_number
from subphenotype.data.schema import Column, Kind
from subphenotype.data.table import Table
from subphenotype.io.files import read_source
from subphenotype.preprocessing.imputation.chained import imputable
from subphenotype.preprocessing.imputation.imputations import Imputations

# A number this many lengths of a scale beyond its end is a code, such as 99, and no draw.
_MAX_OVERSHOOT = 2

# As mice, SPSS, Stata and SAS name the imputation's number, in which 0 is the incomplete data.
NUMBERS = (".imp", "Imputation_", "_mi_m", "_Imputation_")
_ROW_NAMES = (".id", "_mi_id")
_ROUNDING = 1e-6  # Stata keeps single precision


def nearest_valid(values: FloatArray, numbers: FloatArray, column: Column) -> FloatArray:
    """Encoded ``values``, with the nearest count or level for the ``numbers`` that are none.

    Categories with no order have no nearest level, and stay missing.
    """
    if column.kind == Kind.COUNT:
        return np.maximum(np.round(values), 0)
    if column.kind not in (Kind.BINARY, Kind.ORDINAL):
        return values
    texts = (*column.levels, *(code for code, _ in column.codes), "0", "1")
    steps = np.unique([number for number in map(to_number, texts) if number is not None])
    levels = encode(Cells.of_numbers(steps), column)
    steps, levels = steps[~np.isnan(levels)], levels[~np.isnan(levels)]
    if len(steps) < 2:
        return values
    nearest = np.minimum(np.searchsorted((steps[1:] + steps[:-1]) / 2, numbers), len(steps) - 1)
    is_draw = np.abs(numbers - steps[nearest]) <= _MAX_OVERSHOOT * np.ptp(steps)
    return np.where(np.isnan(values) & is_draw, levels[nearest], values)


def read_imputations(cohort: Table | pd.DataFrame, given: Any, subset: bool = False) -> Imputations:
    """Take over imputations of ``cohort`` that other software made.

    Patients are matched by the cohort's id column or else by position. Every missing value must be
    filled and no observed value changed; a complete patient or column may be absent. An imputed
    item or count is rounded to the nearest value that it can take.

    Parameters
    ----------
    cohort : Table or DataFrame
        The patients, with their missing values.
    given : list of DataFrame, DataFrame or path
        The completed tables, or one in which they are stacked and numbered by ``.imp`` (mice),
        ``Imputation_`` (SPSS), ``_mi_m`` (Stata) or ``_Imputation_`` (SAS).
    subset : bool, default False
        Whether the cohort is only some of the patients who were imputed.

    Returns
    -------
    Imputations
        A completed table for each imputation.

    Examples
    --------
    >>> frame = pd.DataFrame({"age": np.linspace(40.5, 70, 30), "bili": np.arange(30) / 7})
    >>> frame.loc[3, "bili"] = None
    >>> len(read_imputations(frame, [frame.fillna(0.4), frame.fillna(0.5)]))
    2
    """
    table, rows = imputable(cohort)
    missing = np.zeros(table.values.shape, dtype=bool)
    missing[rows] = np.isnan(table.values[rows])
    cells = [_matched(table, missing, *part, subset).T[missing.T] for part in _parts(given, table)]
    require(len(cells) > 1, f"Give two or more imputations, not {len(cells)}.")
    return Imputations(table, rows, np.array(cells))


def stacked(imputations: Imputations) -> pd.DataFrame:
    """The frame that :func:`read_imputations` reads back: only incomplete rows are repeated."""
    rows, table = imputations.rows, imputations.cohort
    incomplete = np.flatnonzero(np.isnan(imputations.incomplete.values).any(axis=1))
    parts = [table.frame] + [
        each.take(incomplete).frame.set_axis(rows[incomplete]) for each in imputations
    ]
    frame = pd.concat(parts, keys=range(len(parts)), names=[NUMBERS[0], _ROW_NAMES[0]])
    return frame.reset_index()


def _parts(given: Any, table: Table) -> Iterator[tuple[Source, list[IntArray]]]:
    """Each imputation's cells and, if it names its rows, the positions that they may stand for."""
    index = (table.id_column, *NUMBERS)
    if isinstance(given, Sequence) and not isinstance(given, str):
        for number, each in enumerate(given, 1):
            frame = each.frame if isinstance(each, Table) else each
            yield Source.of(frame, index, f"Imputation {number}"), []
        return
    if isinstance(given, str | PathLike):
        given = _without_apostrophes(
            read_source(given, encoding=table.source.roles.encoding), table
        )
    source = Source.of(given, index)
    name = next(filter(None, map(source.find, NUMBERS)), None)
    if name is None:
        raise InputError(
            f"{source.name} has no column that numbers the imputations.",
            f"Call it one of {quoted(NUMBERS)}.",
        )
    numbers = _numbers(source, name)
    if (unnumbered := np.isnan(numbers)).any():
        raise InputError(
            f"{source.place(name)} has no number in {source.locate(unnumbered)}.", column=name
        )
    row_names = next(filter(None, map(source.find, _ROW_NAMES)), None)
    orders = _orders(source, row_names) if row_names else []
    for number, rows in pd.Series(numbers).groupby(numbers).indices.items():
        if number:
            part = replace(source.take(rows), name=f"{source.name}, imputation {spell(number)}")
            yield part, [positions[rows] for positions in orders]


def _without_apostrophes(source: Source, table: Table) -> Source:
    """Our CSV files put one before a name, id or level that a spreadsheet would run, as ``++``."""
    own = {column.name: column.levels for column in table.schema}
    if table.id_column and table.ids.dtype.kind not in "iuf":
        own[table.id_column] = tuple(map(str, table.ids))
    columns = {}
    for heading, cells in source.columns.items():
        name = heading if heading in own or heading[1:] not in own else heading.removeprefix("'")
        if own.get(name) and isinstance(cells, pa.Array | pa.ChunkedArray) and _is_text(cells):
            escaped = {f"'{text}" for text in own[name]}.difference(own[name])
            is_escaped = pc.is_in(cells, pa.array(escaped, cells.type))
            cells = pc.if_else(is_escaped, pc.utf8_slice_codeunits(cells, 1), cells)
        columns[name] = cells
    return replace(source, columns=columns)


def _is_text(cells: Any) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _orders(source: Source, name: str) -> list[IntArray]:
    """Each row's position in the cohort, by where its name first appears and by the name's rank.

    mice writes R's row names, which sorting a data frame leaves in any order. Stata and older
    versions of mice write row numbers, which hold however the stacked file was sorted.
    """
    by_appearance = pd.factorize(Cells.read(source, name).text_at)[0]
    numbers = _numbers(source, name)
    if np.isnan(numbers).any():
        return [by_appearance]
    return [by_appearance, np.unique(numbers, return_inverse=True)[1]]


def _numbers(source: Source, name: str) -> FloatArray:
    """SPSS labels its 0 "Original data"."""
    cells = Cells.read(source, name)
    numbers = cells.as_numbers().numbers.copy()
    original = [at for at, text in enumerate(cells.texts) if text.lower().startswith("original")]
    numbers[np.isin(cells.text_at, original)] = 0
    return numbers


def _matched(
    table: Table, missing: np.ndarray, source: Source, orders: list[IntArray], subset: bool
) -> FloatArray:
    """The cohort as completed in the first of the ``orders`` that keeps its observed values."""
    if not orders:
        return _completed(table, missing, source, None, subset)
    errors = []
    for positions in orders:
        try:
            return _completed(table, missing, source, positions, subset)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _completed(
    table: Table, missing: np.ndarray, source: Source, positions: IntArray | None, subset: bool
) -> FloatArray:
    """The cohort's values as one imputation has them."""
    present = np.array([source.find(name) is not None for name in table.schema.names])
    absent = np.array(table.schema.names)[~present & missing.any(axis=0)]
    require(not len(absent), f"{source.name} lacks {quoted(absent)}.", "Impute or exclude them.")
    id = table.id_column and source.find(table.id_column)
    schema = replace(table.select(present).schema, id=id, group=id)
    names = find_features(source, schema)
    # A normal model may well impute a count of -1.
    counts = [name for name, c in zip(names, schema, strict=True) if c.kind == Kind.COUNT]
    codes = MissingCodes(own=dict.fromkeys(counts, (KEEP_ALL,)))
    reading = read_by_schema(source, schema, codes).checked()
    if id:
        positions = _keys(table.ids).get_indexer(_keys(reading.ids))
    elif positions is None:
        require(
            len(source) == len(table),
            f"{source.name} has {len(source):,} rows and the cohort {len(table):,}.",
            f"Impute the same patients, or give both an id column and name it with {option('id')}.",
        )
        positions = np.arange(len(source))
    strangers = (positions < 0) | (positions >= len(table)) | pd.Index(positions).duplicated()
    if strangers.any() and not (subset and id):
        raise InputError(
            f"{source.name} has patients who are repeated or not in the cohort "
            f"({source.locate(strangers)}).",
            "Impute the same patients.",
        )
    source, positions = source.take(np.flatnonzero(~strangers)), positions[~strangers]
    lacking = np.setdiff1d(np.flatnonzero(missing.any(axis=1)), positions)
    require(
        not len(lacking),
        f"{source.name} lacks patients who have missing values: {listing(table.ids[lacking])}.",
        "Add them.",
    )
    values = table.values.copy()
    for j, name, theirs in zip(np.flatnonzero(present), names, reading.values, strict=True):
        theirs, ours = theirs[~strangers], table.values[positions, j]
        place = source.place(table.schema.names[j])
        if (changed := ~np.isnan(ours) & ~np.isclose(theirs, ours, _ROUNDING, 0)).any():
            raise InputError(
                f"{place} differs from the cohort's observed values in {source.locate(changed)}. "
                "An imputation may only fill missing values; check the patients' order, units "
                "and codes."
            )
        column = as_coded(table.schema.columns[j], source.declared(name))
        cells = reading.codes.apply(Cells.read(source, name), name)
        theirs = np.where(np.isnan(ours), nearest_valid(theirs, cells.numbers, column), theirs)
        left = missing[positions, j] & np.isnan(theirs)
        if (blank := left & cells.is_missing).any():
            raise InputError(
                f"{place} is still missing in {source.locate(blank)}.",
                "Impute every feature, or exclude this one.",
            )
        if left.any():
            raise InputError(
                f"{place} has a value that is none of its levels in {source.locate(left)}.",
                "Impute it again as a category (a factor in R, nominal in SPSS), or exclude it.",
            )
        values[positions, j] = theirs
    return values


def _keys(ids: np.ndarray) -> pd.MultiIndex:
    """Each row's id and how often it came before, since a subject may have several rows."""
    texts = pd.Series([spell(each) for each in ids.tolist()], dtype=object)
    return pd.MultiIndex.from_arrays([texts, texts.groupby(texts).cumcount()])
