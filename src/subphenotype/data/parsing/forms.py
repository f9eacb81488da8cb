"""REDCap exports the boxes of a form that nobody filled in as if each had been left unticked."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from subphenotype.core.arrays import BoolArray
from subphenotype.core.errors import quoted
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.source import PER_FORM, Raw, Source

_BOX = re.compile(r".+___\w+|.+\(choice=.*\)")
_STATES = {"0", "1", "2", "Incomplete", "Unverified", "Complete"}
# REDCap fills these in itself.
_AUTOMATIC = re.compile(
    r"redcap_.*|.*_timestamp|Event Name|Repeat Inst.*|Data Access Group|Survey (Id|Time).*"
)


def without_unfilled_forms(source: Source) -> Source:
    """With the boxes missing wherever their form is incomplete and has no entry at all."""
    blanked: dict[str, Raw] = {}
    states = []
    for state, fields in _forms(source):
        boxes = [name for name in fields if _BOX.fullmatch(name)]
        if not boxes:
            continue
        unfilled = _blank_or(Cells.read(source, state), "0", "Incomplete")
        if len(boxes) == len(fields) and unfilled.all() and len(source) > 1:
            continue  # no form is ever marked, so nothing tells "none of these" from no answer
        for name in fields:
            unticked = ("0", "Unchecked") if name in boxes else ()
            unfilled &= _blank_or(Cells.read(source, name), *unticked)
        if unfilled.any() and not Cells.read(source, boxes[0]).is_missing[unfilled].all():
            blanked |= {name: _blanked(source.columns[name], unfilled) for name in boxes}
            states.append(state)
    if not blanked:
        return source
    note = f"The checkboxes of forms that nobody filled in were read as missing ({quoted(states)})."
    return replace(source, columns={**source.columns, **blanked}, notes=(*source.notes, note))


def _forms(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Each form's closing column of states, and its fields. The first column is the record's id."""
    fields: list[str] = []
    for at, name in enumerate(source.columns):
        closing = name.lower().endswith("_complete") or name.startswith(PER_FORM[0])
        if closing and set(Cells.read(source, name).texts) <= _STATES:
            yield name, fields
            fields = []
        elif (at or _BOX.fullmatch(name)) and not _AUTOMATIC.fullmatch(name):
            fields.append(name)


def _blank_or(cells: Cells, *values: str) -> BoolArray:
    return cells.without(values).is_missing.copy()


def _blanked(raw: Raw, where: BoolArray) -> Raw:
    if isinstance(raw, np.ndarray):
        return np.where(where, np.nan, raw)
    if isinstance(raw, pd.Categorical):
        return pd.Categorical.from_codes(np.where(where, -1, raw.codes), dtype=raw.dtype)
    return pc.if_else(where, "", raw)
