"""A column's kind and levels, and its cells as numbers under that definition."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import InputError, Message, option, quoted, require
from subphenotype.core.privacy import RARE
from subphenotype.data.parsing.cells import Cells
from subphenotype.data.parsing.declaration import Declaration
from subphenotype.data.parsing.quantities import are_quantities
from subphenotype.data.parsing.screening import are_whole
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import (
    LARGEST,
    alphabetical,
    key,
    known_order,
    name_words,
    spell,
    to_number,
)
from subphenotype.data.schema import CATEGORICAL, MEASURED, Column, Kind

# Likert items, stages and grades have at most seven steps, on a grid with few holes.
MAX_STEPS = 7
_MAX_GRID_POINTS = 11
_LIKERT_TOP = 4  # of five answers coded from zero
# Counts of events start near zero and stay small; whole years or mmHg are measurements.
_COUNT_START = 2
_COUNT_MEDIAN = 10

# Numbers in such columns only stand for categories.
_UNORDERED = re.compile(
    r"(.* )?((sub)?type|race|ethnicity|site|cent(re|er)|region|country|arms?|marital( status)?"
    r"|occupation|religion|a?etiology|diagnosis|cause|ward)( code)?"
)
_DIGITS = re.compile(r"[-+]?\d(?:[\d.,' ]*\d)?")
_RESULT = re.compile(r"[<>≤≥=~$€£(* ]*[-+]?[.,]?\d")
_BEYOND_LIMIT = re.compile(
    r"[<>≤≥]\D+|(below|above) .*(limit|lo[dq])|b[dq]l|blq|[lu]?lo[dq]", re.IGNORECASE
)
_GENOTYPE = re.compile(r"([A-Z])(?!\1)(?i:\1)")

# pandas turns an incomplete Boolean column into 0 and 1, and REDCap exports a checkbox both ways.
BOOLEANS = ({"0", "false", "unchecked"}, {"1", "true", "checked"})


def holds_numbers(cells: Cells, declared: Declaration) -> bool:
    """Whether the column is meant to be numbers, so that a word in it is a slip."""
    if declared.kind in MEASURED or not cells.words:
        return True
    if declared.codes or declared.order:
        return False
    rest = cells.as_numbers()
    distinct, counts = rest.tally
    if not rest.words:
        return len(distinct) > 1
    if declared.kind in CATEGORICAL:
        return False
    if are_quantities(rest):
        return True
    if counts.sum() > rest.observed / 2 or len(distinct) > max(len(rest.words), 2):
        return True
    return _are_written_numbers(rest.words)


def _are_written_numbers(words: tuple[str, ...]) -> bool:
    """Whether the words are "1,5", or many like "12 mg", "<0.2" and "$30"."""
    forms = Counter(_DIGITS.sub("#", word, count=1) for word in words[:1000])
    form, count = forms.most_common(1)[0]
    if form == "#":
        return any(to_number(word, mark) is not None for word in words[:1000] for mark in ".,")
    quantity = re.fullmatch(r"[<>$€£(]? ?#(\D*|.*/.*)", form)
    return bool(quantity) and count > max(MAX_STEPS, forms.total() / 2)


def numeric_kind(name: str, distinct: FloatArray, counts: IntArray) -> Kind:
    """The kind of a column with these sorted numbers, each seen ``counts`` times."""
    n = counts.sum()
    few = len(distinct) <= min(MAX_STEPS, n / 2)
    if len(distinct) == 2 and (few or distinct.tolist() == [0, 1]):
        return Kind.BINARY
    counted = 0 <= distinct[0] <= _COUNT_START and are_whole(distinct)
    if few and len(distinct) > 2:
        grid = (distinct - distinct[0]) / max(np.diff(distinct).min(), 1 / LARGEST)
        even = np.allclose(grid, np.arange(len(grid)))
        holed = grid[-1] < _MAX_GRID_POINTS and are_whole(grid) and are_whole(2 * distinct)
        # From zero, an item may have an answer that nobody chose; a count thins out further.
        thins_out = counted and distinct[0] == 0 and grid[-1] > max(len(grid), _LIKERT_TOP)
        if even or (holed and not thins_out):
            return Kind.NOMINAL if _UNORDERED.fullmatch(name_words(name)) else Kind.ORDINAL
    if counted and counts[distinct <= _COUNT_MEDIAN].sum() >= n / 2:
        return Kind.COUNT
    return Kind.CONTINUOUS


def level_counts(cells: Cells, declared: Declaration) -> dict[str, int]:
    """Patients per level. A level goes by its label, or else by its commonest spelling."""
    counts = [*cells.tally[1].tolist(), *cells.word_counts.tolist()]
    spellings = sorted(zip(cells.texts, counts, strict=True), key=lambda x: (-x[1], x[0]))
    if any(map(_GENOTYPE.fullmatch, cells.words)) and all(len(w) == 2 for w in cells.words):
        return dict(spellings)  # AA, Aa and aa
    names = {key(level): level for level in declared.order}
    names |= {key(label): label for _, label in declared.codes} | dict(declared.codes)
    levels: Counter[str] = Counter()
    for text, count in spellings:
        levels[names.setdefault(key(text), text)] += count
    return dict(levels)


def arrange(levels: list[str], declared: Declaration, place: str) -> tuple[Kind, tuple[str, ...]]:
    """The kind of a categorical column, and its levels in order."""
    kind = declared.kind
    if declared.order:
        labels = dict(declared.codes)
        order = [labels.get(key(level), level) for level in declared.order]
        listed = set(map(key, order))
        unlisted = [level for level in alphabetical(levels) if key(level) not in listed]
        require(
            not unlisted,
            f"{place} holds {quoted(unlisted)}, which its order ({quoted(order)}) lacks.",
            f"Add them to the order, or to {option('missing_codes')}.",
        )
        seen = {key(level): level for level in levels}
        order = [level if level in levels else seen.get(key(level), level) for level in order]
        kind = kind or Kind.ORDINAL
    elif declared.codes:
        order = _coded_order(levels, declared.codes)
        if len(order) == 2:  # no before yes, whichever is coded first
            order = known_order(order) or order
    elif all(to_number(level) is not None for level in levels):
        order = sorted(levels, key=lambda level: to_number(level) or 0)
    else:
        order = _text_order(levels, kind, place)
    if kind == Kind.ORDINAL:
        return kind, tuple(dict.fromkeys(order))
    used = tuple(dict.fromkeys(level for level in order if level in levels))
    return Kind.BINARY if len(used) == 2 else Kind.NOMINAL, used


def _coded_order(levels: list[str], codes: tuple[tuple[str, str], ...]) -> list[str]:
    """As the codebook lists them; by number if it labels only some, such as a scale's ends."""
    labels = [label for _, label in codes]
    others = [(level, level) for level in alphabetical(levels) if level not in labels]
    pairs = [*codes, *others]
    if others and all(to_number(code) is not None for code, _ in pairs):
        pairs.sort(key=lambda pair: to_number(pair[0]) or 0)
    return [label for _, label in pairs]


def _text_order(levels: list[str], kind: Kind | None, place: str) -> list[str]:
    order = known_order(levels)
    if order is None and kind == Kind.ORDINAL and len(levels) > 2:
        raise InputError(
            f"{place} is ordinal, but the order of {quoted(alphabetical(levels))} is not known.",
            f"Give it as {option('ordinal', 'COLUMN=lowest<next<highest')}, or in a codebook's "
            "Levels column.",
        )
    return order or alphabetical(levels)


def encode(cells: Cells, column: Column) -> FloatArray:
    """Measurements, or positions among the levels. Any other level is rare, or else NaN."""
    if not column.levels:
        return cells.numbers
    exact = {level: at for at, level in enumerate(column.levels)}
    alike = {key(level): at for level, at in exact.items()}
    for same in BOOLEANS:
        alike |= {
            other: alike[one] for one in sorted(same & alike.keys()) for other in same
        } | alike
    coded = {code: exact.get(level, np.nan) for code, level in column.codes}
    other = exact.get(RARE, np.nan)
    positions = [
        coded.get(folded := key(text), exact.get(text, alike.get(folded, other)))
        for text in cells.texts
    ]
    return np.array([*positions, np.nan])[cells.text_at]


def decode_freely(cells: Cells, codes: tuple[tuple[str, str], ...]) -> FloatArray | pd.Categorical:
    """A column that has no definition: its numbers, or its labels with spellings merged."""
    numeric = not cells.words or (len(cells.tally[0]) > 1 and not cells.as_numbers().words)
    if numeric and not codes:
        return cells.numbers
    levels = alphabetical(list(level_counts(cells, Declaration(codes=codes))))
    positions = encode(cells, Column("", levels=tuple(levels), codes=codes))
    return pd.Categorical.from_codes(np.nan_to_num(positions, nan=-1).astype(int), levels)


def unreadable(source: Source, name: str, cells: Cells) -> Message:
    """The message for a numeric column in which words remain."""
    where = cells.word_at >= 0
    count = int(where.sum())
    return Message(
        f"{source.place(name)}: {count:,} of {cells.observed:,} values "
        f"{'are not numbers' if count > 1 else 'is not a number'} "
        f"({quoted(cells.words, 3)} in {source.locate(where)}).",
        _remedy_for_words(cells.words),
        column=name,
    )


def _remedy_for_words(words: tuple[str, ...]) -> str:
    """A word that holds a result is never advised as a missing code, which would discard it."""
    if any(to_number(words[0], mark) is not None for mark in ".,"):
        return (
            "It is unclear whether the comma or the point marks decimals. "
            "Write every number with a decimal point and no thousands separator."
        )
    if any(map(_BEYOND_LIMIT.fullmatch, words)):
        return 'Write the limit as a number, as in "<0.01". Such values are read as censored.'
    if any(map(_RESULT.match, words)):
        return (
            "Keep only the number in each cell, all in one unit. A unit can go in the column's "
            "name, and a flag in a column of its own."
        )
    codes = option("missing_codes", words[0], quote=True)
    return f"Replace them, or pass {codes} to treat them as missing."


def suspected(source: Source, codes: dict[str, list[float]], why: str) -> Message:
    """The message for the undeclared missing ``codes`` of some columns."""
    every = sorted({code for found in codes.values() for code in found})
    places = "; ".join(
        f"{spell(code)} in {quoted([name for name in codes if code in codes[name]], 40)}"
        for code in every
    )
    return Message(
        f"{source.name}: some values {why} and look like codes for missing: {places}.",
        f"Pass {option('missing_codes', ','.join(map(spell, every)))} to treat them as missing "
        f"(COL=CODE for one column only), or add {option('missing_codes', 'none')} to keep them "
        "as measurements.",
        code="suspected_missing_code",
        column=next(iter(codes)) if len(codes) == 1 else None,
    )
