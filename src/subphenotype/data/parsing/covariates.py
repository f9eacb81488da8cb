"""Columns that are read beside the features: sites, confounders and other covariates.

Unlike features they are never left out, and may have any number of levels.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from subphenotype.core.errors import Message, option
from subphenotype.data.parsing import screening, sentinels
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.column_roles import ColumnRoles
from subphenotype.data.parsing.declaration import Declaration
from subphenotype.data.parsing.inference import encode, holds_numbers, level_counts, numeric_kind
from subphenotype.data.parsing.reading import MissingCodes, Reading
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import alphabetical, known_order, name_words
from subphenotype.data.schema import MEASURED, Column, Kind, Schema

# However many numbers such a column holds, they only name things.
_NAMING = re.compile(
    r"(.* )?(site|cent(re|er)|hospital|clinic|scanner|batch|plate|condition|cohort)"
    r"( (id|code|no|nr|num|number))?"
)


def declarations(source: Source, roles: ColumnRoles) -> dict[str, Declaration]:
    """What is known of each column. A site or a subject is a category, however it is written."""
    kinds = roles.kinds | dict.fromkeys(filter(None, (roles.site, roles.group)), Kind.NOMINAL)
    entries = {name: source.declared(name) for name in source.columns}
    for name, raw in source.columns.items():
        stored = Kind.NOMINAL if isinstance(raw, pd.Categorical) else None
        entries[name] = replace(entries[name], kind=kinds.get(name) or entries[name].kind or stored)
    return entries


def read_covariates(
    source: Source, codes: MissingCodes, declared: Mapping[str, Declaration], slopes: bool = False
) -> Reading:
    """Every column of ``source``, as a measurement or as unordered levels.

    With ``slopes``, numbers are levels only if they are declared so or are just two, as in R.
    """
    reading, columns, suspects = Reading(source, codes), [], {}
    reading.identify(None, None)
    for name in source.columns:
        entry, cells = declared[name], codes.apply(Cells.read(source, name), name)
        column = Column(name, label=entry.label, missing_codes=codes.own.get(name, ()))
        if numeric := holds_numbers(cells, entry):
            cells = reading.numbers(
                name, cells, f" If it is no measurement, use {option('categorical')}."
            )
        sloped = slopes and numeric and cells.n_distinct > 2 and not (entry.kind or entry.codes)
        if sloped and _only_names(name, cells):
            reading.warnings.append(
                Message(
                    f'"{name}" is adjusted for as a number, with one slope.',
                    "If its numbers only name things, pass "
                    f"{option('categorical', name, quote=True)}.",
                )
            )
        if sloped or name in reading.limits or (numeric and _is_measured(name, cells, entry)):
            column = replace(column, span=sentinels.rounded_span(cells.tally[0]), codes=entry.codes)
            column = replace(column, censoring=reading.censoring(name))
        elif levels := list(level_counts(cells, entry)):
            ordered = tuple(known_order(levels) or alphabetical(levels))
            column = replace(column, kind=Kind.NOMINAL, levels=ordered, codes=entry.codes)
        named = entry.kind not in (None, *MEASURED) or codes.keeps_sentinels(name)
        if numeric and not named and (found := sentinels.standing_apart(*cells.tally)):
            suspects[name] = found
        columns.append(column)
        reading.values.append(encode(cells, column))
    reading.suspect(suspects, "stand apart from the rest of their column")
    reading.schema = Schema(tuple(columns))
    return reading


def _is_measured(name: str, cells: Cells, entry: Declaration) -> bool:
    if cells.n_distinct < 2 or entry.kind or entry.codes:
        return cells.n_distinct > 1 and entry.kind in MEASURED
    return not _only_names(name, cells) and numeric_kind(name, *cells.tally) in MEASURED


def _only_names(name: str, cells: Cells) -> bool:
    naming = _NAMING.fullmatch(name_words(name)) and screening.are_whole(cells.tally[0])
    return bool(naming) or numeric_kind(name, *cells.tally) == Kind.NOMINAL
