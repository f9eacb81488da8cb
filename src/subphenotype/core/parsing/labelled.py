"""Columns with value labels: which are categories, and how two files' codes line up."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from subphenotype.core.errors import quoted
from subphenotype.core.parsing.cells import Cells, is_gap
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.inference import numeric_kind
from subphenotype.core.parsing.ordering import known_order
from subphenotype.core.parsing.source import Source
from subphenotype.core.parsing.spelling import key, spell
from subphenotype.core.schema import ORDERED, Column, Kind

_SCALES = ORDERED - {Kind.BINARY}


def settled(source: Source, kinds: Mapping[str, Kind]) -> Source:
    """With the kind of each labelled column decided, unless ``kinds`` gives it.

    "Unknown" can be a category, but it is no step of a scale: there it becomes a missing code.
    """
    book, notes = dict(source.book), list(source.notes)
    for name, entry in source.book.items():
        if not entry.codes or name not in source.columns:
            continue
        gaps = (*entry.missing_codes, *(code for code, label in entry.codes if is_gap(label)))
        cells = Cells.read(source, name).as_codes(entry.codes).without(gaps)
        answers = cells.without(entry.non_answers)
        unused = set(map(key, gaps + entry.non_answers))
        labels = {code: label for code, label in entry.codes if code not in unused}
        kind = kinds.get(name) or entry.kind or _kind(name, answers, labels, entry.ranked)
        if kind in _SCALES and not entry.order:
            gaps += entry.non_answers
            if answers.observed < cells.observed:
                read = quoted(map(entry.level, entry.non_answers))
                notes.append(f'In "{name}", {read} was read as missing.')
        book[name] = replace(entry, kind=kind, missing_codes=tuple(dict.fromkeys(gaps)))
    return replace(source, book=book, notes=tuple(notes))


def _kind(name: str, cells: Cells, labels: dict[str, str], ranked: bool) -> Kind | None:
    """Labels on only a few of a column's numbers, such as a scale's ends, leave them numbers."""
    distinct, counts = cells.tally
    if len(distinct) > 1 and not cells.words:
        named = np.array([spell(number) in labels for number in distinct.tolist()])
        if named.sum() < (~named).sum() + 2 * (named[0] and named[-1] and not named.all()):
            kind = numeric_kind(name, distinct, counts)
            return kind if kind in _SCALES else None
    order = list(labels.values())
    on_scale = len(order) > 2 and (ranked or known_order(order) in (order, order[::-1]))
    return Kind.ORDINAL if on_scale else None


def as_coded(column: Column, own: Declaration) -> Column:
    """A model's ``column``, with the codes of a file that has its ``own`` labels.

    One file's 1 may be another's 2, so labels decide, unless the model knows only the codes.
    """
    if not own.codes:
        return column
    if not column.levels:
        missing = (*column.missing_codes, *own.non_answers)
        return replace(column, codes=column.codes + own.codes, missing_codes=missing)
    levels = {key(level): level for level in column.levels}
    by_label = sum(key(label) in levels for _, label in own.codes)
    if by_label < sum(code in levels for code, _ in own.codes):
        return column
    codes = {code: levels.get(key(label), levels.get(code, label)) for code, label in own.codes}
    return replace(column, codes=tuple((dict(column.codes) | codes).items()))
