"""Who the rows are."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import IntArray
from subphenotype.core.errors import InputError
from subphenotype.core.parsing.cells import labelled_texts
from subphenotype.core.parsing.source import Source

_BLANK_IDS = pa.array(["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL"])


def identify(source: Source, id: str | None, group: str | None, remedy: str = "") -> np.ndarray:
    """The ids as typed, or row numbers from 1. They may repeat only as the ``group`` column."""
    if id is None:
        return np.arange(1, len(source) + 1)
    ids = _labels(source, id, "id")
    if id != group and (repeated := pd.Index(ids, ids.dtype).duplicated(keep=False)).any():
        first = ids[repeated][0]
        others = len(set(ids[repeated])) - 1
        raise InputError(
            f'{source.place(id)}: the id "{first}" is repeated, in {source.locate(ids == first)}'
            + (f", and so are {others:,} more" if others else "")
            + f". Keep one row per patient{remedy}."
        )
    return ids


def nest(source: Source, group: str | None) -> IntArray | None:
    """Per row, a code from 0 for its group."""
    return None if group is None else pd.factorize(_labels(source, group, "group"), sort=True)[0]


def _labels(source: Source, name: str, role: str) -> np.ndarray:
    raw = source.columns[name]
    if source.declared(name).codes or isinstance(raw, pd.Categorical):
        # Stata's encode numbers the ids anew in each file, so only their labels match.
        texts, at = labelled_texts(source, name)
        raw = pa.array([*texts, ""]).take(at % (len(texts) + 1))
    if isinstance(raw, np.ndarray):
        labels, blank = raw, np.isnan(raw)
        if raw.dtype.kind == "f" and (np.abs(raw) < 2**63).all() and not (raw % 1).any():
            labels = raw.astype(np.int64)
    else:
        trimmed = pc.utf8_trim_whitespace(raw).fill_null("")
        blank = np.asarray(pc.is_in(trimmed, _BLANK_IDS))
        labels = trimmed.to_numpy(zero_copy_only=False)
    if blank.any():
        raise InputError(
            f"{source.place(name)}: the {role} is blank in {source.locate(blank)}. "
            "Fill it in, or delete what is not a patient."
        )
    return labels
