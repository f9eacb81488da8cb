"""Which rows are read, and who they are."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.errors import InputError, quoted, require
from subphenotype.core.parsing.cast import settings
from subphenotype.core.parsing.cells import Cells, distinct_texts
from subphenotype.core.parsing.codebook import Declaration
from subphenotype.core.parsing.source import Source
from subphenotype.core.parsing.spelling import key, to_number

_BLANK_IDS = frozenset({"", "NA", "N/A", "#N/A", "NaN", "nan", "NULL"})
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def identify(source: Source, id: str | None, group: str | None) -> np.ndarray:
    """The ids as typed, or row numbers from 1. They may repeat only as the ``group`` column."""
    if id is None:
        return np.arange(1, len(source) + 1)
    ids = _labels(source, id, "id")
    repeated = pd.Index(ids).duplicated(keep=False)
    if id != group and repeated.any():
        first = ids[repeated][0]
        others = len(set(ids[repeated])) - 1
        raise InputError(
            f'{source.place(id)}: the id "{first}" is repeated, in {source.locate(ids == first)}'
            + (f", and so are {others:,} more" if others else "")
            + ". Keep one row per patient, or pass --group with this column if rows are nested."
        )
    return ids


def nest(source: Source, group: str | None) -> IntArray | None:
    """Per row, a code from 0 for its group."""
    return None if group is None else pd.factorize(_labels(source, group, "group"), sort=True)[0]


def _labels(source: Source, name: str, role: str) -> np.ndarray:
    raw = source.columns[name]
    if isinstance(raw, np.ndarray):
        labels, blank = raw, np.isnan(raw)
        if raw.dtype.kind == "f" and (np.abs(raw) < 2**63).all() and not (raw % 1).any():
            labels = raw.astype(np.int64)
    else:
        texts, at = distinct_texts(raw)
        texts = [*map(str.strip, texts), ""]
        labels = np.array(texts, dtype=object)[at]
        blank = np.array([text in _BLANK_IDS for text in texts])[at]
    if blank.any():
        raise InputError(
            f"{source.place(name)}: the {role} is blank in {source.locate(blank)}. "
            "Fill it in, or delete what is not a patient."
        )
    return labels


def filtered(source: Source, where: Sequence[str], declared: dict[str, Declaration]) -> Source:
    """The rows that meet, for every column in ``where``, one of its conditions."""
    meets: dict[str, BoolArray] = {}
    for name, wanted in settings(source, where, "--where"):
        require(wanted, f'--where takes COL=VALUE or COL=LOW:HIGH, but "{name}" has no value.')
        cells = Cells.read(source, name)
        met = _meets(cells, wanted, declared.get(name, Declaration()))
        require(
            met.any(),
            f'{source.place(name)}: no row has "{wanted}" (--where). '
            f"It holds {quoted(cells.texts)}.",
        )
        meets[name] = meets[name] | met if name in meets else met
    if not meets:
        return source
    rows = np.flatnonzero(np.all(list(meets.values()), axis=0))
    require(len(rows), f"{source.name}: no row meets all of --where {', '.join(where)}.")
    return source.take(rows)


def _meets(cells: Cells, wanted: str, declared: Declaration) -> BoolArray:
    keys = {key(wanted)} | {code for code, label in declared.codes if key(label) == key(wanted)}
    met = cells.without(keys).is_gap & ~cells.is_gap
    low, colon, high = map(str.strip, wanted.partition(":"))
    if not met.any() and "," in wanted:
        return np.any([_meets(cells, each, declared) for each in wanted.split(",")], axis=0)
    if met.any() or not colon:
        return met
    least, most = to_number(low) if low else -np.inf, to_number(high) if high else np.inf
    if len(cells.words) > len(cells.tally[0]):  # dates, which sort as text when written this way
        inside = [
            bool(_ISO_DAY.match(day)) and low <= day and day[: len(high)] <= high
            for day in cells.words
        ]
        return np.array([*inside, False])[cells.word_at]
    if least is None or most is None:
        return met
    return (least <= cells.numbers) & (cells.numbers <= most)
