"""A column's kind and levels, from its cells and what was declared about it."""

import re
from collections import Counter

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import InputError, quoted, require
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.ordering import alphabetical, known_order
from subphenotype.core.parsing.quantities import are_quantities
from subphenotype.core.parsing.screening import are_whole
from subphenotype.core.parsing.spelling import LARGEST, key, name_words, to_number
from subphenotype.core.schema import CATEGORICAL, MEASURED, Kind

# Likert items, stages and grades have at most seven steps, on a grid with few holes.
MOST_STEPS = 7
_MOST_GRID_POINTS = 11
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
_GENOTYPE = re.compile(r"([A-Z])(?!\1)(?i:\1)")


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
    return bool(quantity) and count > max(MOST_STEPS, forms.total() / 2)


def numeric_kind(name: str, distinct: FloatArray, counts: IntArray) -> Kind:
    """The kind of a column with these sorted numbers, each seen ``counts`` times."""
    n = counts.sum()
    few = len(distinct) <= min(MOST_STEPS, n / 2)
    if len(distinct) == 2 and (few or distinct.tolist() == [0, 1]):
        return Kind.BINARY
    counted = 0 <= distinct[0] <= _COUNT_START and are_whole(distinct)
    if few and len(distinct) > 2:
        grid = (distinct - distinct[0]) / max(np.diff(distinct).min(), 1 / LARGEST)
        even = np.allclose(grid, np.arange(len(grid)))
        holed = grid[-1] < _MOST_GRID_POINTS and are_whole(grid) and are_whole(2 * distinct)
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
        stray = [level for level in alphabetical(levels) if key(level) not in listed]
        require(
            not stray,
            f"{place} holds {quoted(stray)}, which its order ({quoted(order)}) lacks. "
            "Add them to the order, or to --missing-codes.",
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
            f"{place} is ordinal, but the order of {quoted(alphabetical(levels))} is not known. "
            'Give it as --ordinal "COLUMN=lowest<next<highest", or in a codebook\'s Levels column.'
        )
    return order or alphabetical(levels)
