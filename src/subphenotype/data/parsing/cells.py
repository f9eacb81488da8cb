"""One column's cells, each read as a number, a word or a missing value."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.data.parsing.source import Raw, Source
from subphenotype.data.parsing.spelling import (
    LARGEST,
    DecimalMark,
    fold,
    key,
    spell,
    tidy,
    to_number,
)

# How spreadsheets, R, SAS, SPSS, Stata, SQL and pandas write a missing value.
_MISSING = frozenset(
    {"", ".", "?", "na", "n/a", "n.a", "<na>", "na_na", "nan", "null", "\\n", "missing"}
    | {"#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
    | {f".{letter}" for letter in ascii_lowercase + "_"}
)
# Among numbers these are missing too; among words they are answers.
_MISSING_AMONG_NUMBERS = frozenset({"none", "unknown", "-", "--", "\u2013", "\u2014"})
_USUAL_MISSING = pa.array(["", "NA", ".", "N/A", "NULL"])
_NO_TEXT = pa.scalar(None, pa.string())
_RANGE = re.compile(r"(\S+) thru (\S+)")  # as SPSS writes one; a colon would be taken for a time
_OPEN_ENDS = {"lo": -np.inf, "-inf": -np.inf, "hi": np.inf, "inf": np.inf}
_TRIAL_CELLS = 200
_SMALL_VALUES = 100


@dataclass(frozen=True, eq=False)
class Cells:
    """A column, parsed.

    Attributes
    ----------
    numbers : per row, the number, or NaN for a word or a missing value.
    words : the distinct texts that are not numbers.
    word_at : per row, a position in ``words``, or -1.
    """

    numbers: FloatArray
    words: tuple[str, ...]
    word_at: IntArray

    @classmethod
    def read(cls, source: Source, name: str) -> "Cells":
        """Parse a column of ``source``. Text is parsed once per distinct value."""
        raw = source.columns[name]
        numbers = raw if isinstance(raw, np.ndarray) else _plain_numbers(raw, source.decimal)
        if numbers is None or (np.abs(numbers) > LARGEST).any():
            return cls._from_texts(*distinct_texts(raw), source.decimal)
        return cls.of_numbers(numbers)

    @classmethod
    def of_numbers(cls, numbers: np.ndarray) -> "Cells":
        return cls(numbers.astype(float, copy=False), (), np.broadcast_to(-1, len(numbers)))

    @classmethod
    def _from_texts(cls, texts: list[str], at: IntArray, decimal: DecimalMark) -> "Cells":
        numbers = np.full(len(texts) + 1, np.nan)  # the last entry serves position -1
        word_at = np.full(len(texts) + 1, -1, np.int32)
        words: dict[str, int] = {}
        for j, text in enumerate(map(tidy, texts)):
            number = to_number(text, decimal)
            if number is not None:
                numbers[j] = number
            elif not is_missing(text):
                word_at[j] = words.setdefault(text, len(words))
        for j in _doubtful_thousands(texts, numbers[:-1], decimal):
            numbers[j], word_at[j] = np.nan, words.setdefault(tidy(texts[j]), len(words))
        return cls(numbers[at], tuple(words), word_at[at])

    def without(self, codes: Iterable[str]) -> "Cells":
        """With ``codes`` made missing. They are numbers, words or ranges ("97 thru 99")."""
        keys = set(map(key, codes))
        if not keys:
            return self
        coded = [number for number in map(to_number, keys) if number is not None]
        numbers = np.where(np.isin(self.numbers, coded), np.nan, self.numbers)
        for ends in filter(None, map(_RANGE.fullmatch, keys)):
            low, high = np.array([_OPEN_ENDS.get(e, to_number(e)) for e in ends.groups()], float)
            numbers[(low <= numbers) & (numbers <= high)] = np.nan
        return Cells(numbers, self.words, self.word_at)._without_words(keys)

    def as_codes(self, codes: Iterable[tuple[str, str]]) -> "Cells":
        """With each label of the (code, label) pairs turned back into its code, if a number."""
        numbered = {fold(label): n for code, label in codes if (n := to_number(code)) is not None}
        if not (numbered and self.words):
            return self
        found = np.array([*(numbered.get(fold(word), np.nan) for word in self.words), np.nan])
        numbers = np.where(self.word_at < 0, self.numbers, found[self.word_at])
        return Cells(numbers, self.words, self.word_at)._without_words(numbered)

    def as_numbers(self) -> "Cells":
        """The column read as numeric: any word that remains is unreadable."""
        return self._without_words(_MISSING_AMONG_NUMBERS)

    def _without_words(self, keys: Iterable[str]) -> "Cells":
        kept = np.array([fold(word) not in keys for word in self.words], bool)
        if kept.all():
            return self
        positions = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        words = tuple(word for word, keep in zip(self.words, kept, strict=True) if keep)
        return Cells(self.numbers, words, positions[self.word_at])

    @cached_property
    def tally(self) -> tuple[FloatArray, IntArray]:
        """The distinct numbers in order, and how often each occurs."""
        return np.unique(self.numbers[~np.isnan(self.numbers)], return_counts=True)

    @cached_property
    def word_counts(self) -> IntArray:
        return np.bincount(self.word_at + 1, minlength=len(self.words) + 1)[1:]

    @cached_property
    def is_missing(self) -> BoolArray:
        return np.isnan(self.numbers) & (self.word_at < 0)

    @cached_property
    def observed(self) -> int:
        return len(self.numbers) - int(np.count_nonzero(self.is_missing))

    @property
    def n_distinct(self) -> int:
        return len(self.tally[0]) + len(self.words)

    @property
    def texts(self) -> list[str]:
        """Every distinct value, spelled: the numbers in order, then the words."""
        return [*map(spell, self.tally[0].tolist()), *self.words]

    @property
    def text_at(self) -> IntArray:
        """Per row, a position in ``texts``, or -1 if it is missing."""
        distinct = self.tally[0]
        at = np.searchsorted(distinct, self.numbers) + np.maximum(self.word_at, 0)  # NaN sorts last
        return np.where(self.is_missing, -1, at)


def is_missing(text: str) -> bool:
    """Whether ``text`` is one of the usual ways to write that a value is missing."""
    return fold(text) in _MISSING


def labelled_texts(source: Source, name: str) -> tuple[list[str], IntArray]:
    """As :func:`distinct_texts`, with a code's label in its place."""
    texts, at = distinct_texts(source.columns[name])
    labels = dict(source.declared(name).codes)
    return [labels.get(key(text), text) for text in texts] if labels else texts, at


def distinct_texts(raw: Raw) -> tuple[list[str], IntArray]:
    """A column's distinct cells as typed, and each row's position among them (-1 if empty)."""
    if isinstance(raw, np.ndarray | pd.Categorical):
        at, distinct = pd.factorize(raw)
        return list(map(spell, distinct.tolist())), at
    whole = raw.combine_chunks() if isinstance(raw, pa.ChunkedArray) else raw
    encoded = whole.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()


def _doubtful_thousands(texts: list[str], numbers: FloatArray, decimal: DecimalMark) -> list[int]:
    """Where "1,500" among values near 1 is likelier a slip of the decimal mark than 1500."""
    small = numbers[np.abs(numbers) < 1000]
    if not small.size or np.abs(small).max() > _SMALL_VALUES:
        return []
    grouping = "." if decimal == "," else ","
    large = np.flatnonzero(np.abs(numbers) >= 1000).tolist()
    grouped = [j for j in large if grouping in texts[j] and (decimal or ".") not in texts[j]]
    return grouped if len(grouped) < len(small) else []


def _plain_numbers(raw: Raw, decimal: DecimalMark) -> FloatArray | None:
    """The quick way, for text that holds nothing but numbers and the usual missing values."""
    if isinstance(raw, pd.Categorical):
        return None
    # Arrow is slow to fail on a long column of words.
    if len(raw) > 10 * _TRIAL_CELLS and _plain_numbers(raw[:_TRIAL_CELLS], decimal) is None:
        return None
    text = pc.ascii_trim_whitespace(raw)
    missing = pc.is_in(text, _USUAL_MISSING)
    if pc.any(missing).as_py():
        text = pc.if_else(missing, _NO_TEXT, text)
    if decimal == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
