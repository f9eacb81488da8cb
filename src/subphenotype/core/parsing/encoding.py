"""Cells to numbers, by a column's definition. Training and new patients go through the same."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import Message, option, quoted
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.declaration import Declaration
from subphenotype.core.parsing.inference import level_counts
from subphenotype.core.parsing.ordering import alphabetical
from subphenotype.core.parsing.source import Source
from subphenotype.core.parsing.spelling import key, spell, to_number
from subphenotype.core.privacy import RARE
from subphenotype.core.schema import Column

# pandas turns a Boolean column with gaps into 0 and 1, and REDCap exports a checkbox both ways.
BOOLEANS = ({"0", "false", "unchecked"}, {"1", "true", "checked"})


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


def unreadable(source: Source, name: str, cells: Cells) -> str:
    """The message for a numeric column in which words remain."""
    where = cells.word_at >= 0
    count = int(where.sum())
    remedy = f'Replace them, or pass --missing-codes="{cells.words[0]}" to treat them as missing.'
    if any(to_number(cells.words[0], mark) is not None for mark in ".,"):
        remedy = (
            "It is unclear whether the comma or the point marks decimals. "
            "Write every number with a decimal point and no thousands separator."
        )
    return (
        f"{source.place(name)}: {count:,} of {cells.observed:,} values "
        f"{'are not numbers' if count > 1 else 'is not a number'} "
        f"({quoted(cells.words, 3)} in {source.locate(where)}). {remedy}"
    )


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
