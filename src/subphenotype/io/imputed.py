"""Imputations made elsewhere, checked against the cohort that they complete."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import InputError, listing, quoted, require
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.conforming import read_by_schema
from subphenotype.core.parsing.source import Source
from subphenotype.core.parsing.spelling import spell
from subphenotype.core.table import Table
from subphenotype.io.files import read_source
from subphenotype.transforms.imputation.chained import imputable
from subphenotype.transforms.imputation.imputations import Imputations

# As mice, SPSS, Stata and SAS name the imputation's number, in which 0 is the incomplete data.
NUMBERS = (".imp", "Imputation_", "_mi_m", "_Imputation_")
_ROW_NAMES = (".id", "_mi_id")
_ROUNDING = 1e-6  # Stata keeps single precision


def read_imputations(cohort: Table | pd.DataFrame, given: Any, subset: bool = False) -> Imputations:
    """Take over imputations of ``cohort`` that other software made.

    Patients are matched by the cohort's id column or else by position. Every gap must be filled
    and no observed value changed; a patient or column without gaps may be absent.

    Parameters
    ----------
    given : a list of completed DataFrames, or one DataFrame or file in which they are stacked and
        numbered by ``.imp`` (mice), ``Imputation_`` (SPSS), ``_mi_m`` (Stata) or ``_Imputation_``.
    subset : whether the cohort is only some of the patients who were imputed.

    Examples
    --------
    >>> frame = pd.DataFrame({"age": np.linspace(40.5, 70, 30), "bili": np.arange(30) / 7})
    >>> frame.loc[3, "bili"] = None
    >>> len(read_imputations(frame, [frame.fillna(0.4), frame.fillna(0.5)]))
    2
    """
    table, rows = imputable(cohort)
    gaps = np.zeros(table.values.shape, dtype=bool)
    gaps[rows] = np.isnan(table.values[rows])
    cells = [_completed(table, gaps, *part, subset).T[gaps.T] for part in _parts(given, table)]
    require(len(cells) > 1, f"Give two or more imputations, not {len(cells)}.")
    return Imputations(table, rows, np.array(cells))


def stacked(imputations: Imputations) -> pd.DataFrame:
    """The frame that :func:`read_imputations` reads back: only rows with gaps are repeated."""
    rows, table = imputations.rows, imputations.cohort
    gapped = np.flatnonzero(np.isnan(imputations.incomplete.values).any(axis=1))
    parts = [table.frame] + [each.take(gapped).frame.set_axis(rows[gapped]) for each in imputations]
    frame = pd.concat(parts, keys=range(len(parts)), names=[NUMBERS[0], _ROW_NAMES[0]])
    return frame.reset_index()


def _parts(given: Any, table: Table) -> Iterator[tuple[Source, IntArray | None]]:
    """Each imputation's cells, and its rows' positions in the cohort if it numbers them."""
    index = (table.id_column, *NUMBERS)
    if isinstance(given, Sequence) and not isinstance(given, str):
        for number, each in enumerate(given, 1):
            frame = each.frame if isinstance(each, Table) else each
            yield Source.of(frame, index, f"Imputation {number}"), None
        return
    if isinstance(given, str | PathLike):
        given = read_source(given, encoding=table.cast.encoding if table.cast else None)
    source = Source.of(given, index)
    name = next(filter(None, map(source.find, NUMBERS)), None)
    if name is None:
        raise InputError(
            f"{source.name} has no column that numbers the imputations. Call it one of "
            f"{quoted(NUMBERS)}."
        )
    numbers = _numbers(source, name)
    if (unnumbered := np.isnan(numbers)).any():
        raise InputError(f"{source.place(name)} has no number in {source.locate(unnumbered)}.")
    positions = None
    if row_names := next(filter(None, map(source.find, _ROW_NAMES)), None):
        named = _numbers(source, row_names)
        if np.isnan(named).any():  # R's row names may be any text
            named = pd.factorize(Cells.read(source, row_names).text_at)[0]
        positions = np.unique(named, return_inverse=True)[1]
    for number, rows in pd.Series(numbers).groupby(numbers).indices.items():
        if number:
            part = replace(source.take(rows), name=f"{source.name}, imputation {spell(number)}")
            yield part, None if positions is None else positions[rows]


def _numbers(source: Source, name: str) -> FloatArray:
    """SPSS labels its 0 "Original data"."""
    cells = Cells.read(source, name)
    numbers = cells.as_numbers().numbers.copy()
    original = [at for at, text in enumerate(cells.texts) if text.lower().startswith("original")]
    numbers[np.isin(cells.text_at, original)] = 0
    return numbers


def _completed(
    table: Table, gaps: np.ndarray, source: Source, positions: IntArray | None, subset: bool
) -> FloatArray:
    """The cohort's values as one imputation has them."""
    present = np.array([source.find(name) is not None for name in table.schema.names])
    absent = np.array(table.schema.names)[~present & gaps.any(axis=0)]
    require(not len(absent), f"{source.name} lacks {quoted(absent)}. Impute or exclude them.")
    id = table.id_column and source.find(table.id_column)
    schema = replace(table.select(present).schema, id=id, group=id)
    reading = read_by_schema(source, schema).checked()
    if id:
        positions = _keys(table.ids).get_indexer(_keys(reading.ids))
    elif positions is None:
        require(
            len(source) == len(table),
            f"{source.name} has {len(source):,} rows and the cohort {len(table):,}. Impute the "
            "same patients, or give both an id column and name it with --id.",
        )
        positions = np.arange(len(source))
    strangers = (positions < 0) | (positions >= len(table)) | pd.Index(positions).duplicated()
    if strangers.any() and not (subset and id):
        raise InputError(
            f"{source.name} has patients who are repeated or not in the cohort "
            f"({source.locate(strangers)}). Impute the same patients."
        )
    source, positions = source.take(np.flatnonzero(~strangers)), positions[~strangers]
    lacking = np.setdiff1d(np.flatnonzero(gaps.any(axis=1)), positions)
    require(
        not len(lacking),
        f"{source.name} lacks patients who have gaps: {listing(table.ids[lacking])}. Add them.",
    )
    values = table.values.copy()
    for j, theirs in zip(np.flatnonzero(present), reading.values, strict=True):
        theirs, ours = theirs[~strangers], table.values[positions, j]
        place = source.place(table.schema.names[j])
        if (changed := ~np.isnan(ours) & ~np.isclose(theirs, ours, _ROUNDING, 0)).any():
            raise InputError(
                f"{place} differs from the cohort's observed values in {source.locate(changed)}. "
                "An imputation may only fill gaps; check the patients' order, units and codes."
            )
        if (left := gaps[positions, j] & np.isnan(theirs)).any():
            raise InputError(
                f"{place} still has a gap, or a value that is none of its levels, in "
                f"{source.locate(left)}. Impute every feature, or exclude this one."
            )
        values[positions, j] = theirs
    return values


def _keys(ids: np.ndarray) -> pd.MultiIndex:
    """Each row's id and how often it came before, since a subject may have several rows."""
    texts = pd.Series([spell(each) for each in ids.tolist()], dtype=object)
    return pd.MultiIndex.from_arrays([texts, texts.groupby(texts).cumcount()])
