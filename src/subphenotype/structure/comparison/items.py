"""Any table as categories: items as they are, and measurements in bands."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray, zero_filled
from subphenotype.data.schema import Column, Kind, Schema
from subphenotype.data.table import Table
from subphenotype.preprocessing.axes import spectrum
from subphenotype.preprocessing.scaling import mean_and_sd
from subphenotype.structure.comparison.entry import EntryRule, find_entry_rule
from subphenotype.structure.comparison.sample import is_pile

MAX_ITEMS = 40  # of more, those most related to the others are kept
MAX_LEVELS = 7  # an ordered column with more is banded
MAX_NOMINAL_LEVELS = 10  # the rarest of more are pooled

_BANDS = 6


@dataclass(frozen=True, eq=False)
class Items:
    """Patients as patterns of answers. Every level of every column is a cell.

    Attributes
    ----------
    answers : ndarray of shape (patterns, cells)
        1 in the cells of each distinct pattern; a missing value has none.
    counts : ndarray of shape (patterns,)
        The patients with each pattern.
    pattern : ndarray of shape (patients,)
        Each patient's pattern.
    starts : ndarray of shape (columns + 1,)
        Each column's first cell.
    points : ndarray of shape (patients, predictors)
        Standardised codes, for starting values: one per ordered column or nominal level.
    """

    schema: Schema
    answers: FloatArray
    counts: FloatArray
    pattern: IntArray
    starts: IntArray
    nominal: BoolArray
    points: FloatArray
    entry: EntryRule | None

    def __len__(self) -> int:
        return len(self.pattern)

    @classmethod
    def of(cls, table: Table) -> Self:
        coded = [_coded(*pair) for pair in zip(table.schema, table.values.T, strict=True)]
        if len(coded) > MAX_ITEMS:
            coded = [coded[j] for j in _most_related([_points(*pair) for pair in coded])]
        schema = Schema(tuple(column for column, _ in coded))
        codes = np.column_stack([values for _, values in coded])
        distinct, pattern, counts = np.unique(
            np.nan_to_num(codes, nan=-1), axis=0, return_inverse=True, return_counts=True
        )
        levels = [len(column.levels) for column in schema]
        cells = [distinct[:, [j]] == np.arange(count) for j, count in enumerate(levels)]
        return cls(
            schema,
            answers=np.hstack(cells).astype(np.float32),
            counts=counts.astype(float),
            pattern=pattern.ravel(),
            starts=np.cumsum([0, *levels]),
            nominal=schema.of_kind([Kind.NOMINAL]),
            points=np.hstack([_points(*pair) for pair in coded]),
            entry=find_entry_rule(codes, np.flatnonzero(schema.of_kind([Kind.BINARY]))),
        )


def _coded(column: Column, values: FloatArray) -> tuple[Column, FloatArray]:
    """The column with only levels that occur, and its values as their positions."""
    seen = ~np.isnan(values)
    distinct, level, counts = np.unique(values[seen], return_inverse=True, return_counts=True)
    names = [column.levels[int(v)] if column.levels else f"{v:.10g}" for v in distinct]
    if column.kind is Kind.NOMINAL:
        band = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MAX_NOMINAL_LEVELS - 1)
    else:
        band = _bands(counts) if len(distinct) > MAX_LEVELS else np.arange(len(distinct))
    ends = (np.flatnonzero(band == b)[[0, -1]] for b in range(band.max() + 1))
    levels = tuple(names[a] if a == b else f"{names[a]} to {names[b]}" for a, b in ends)
    kind = Kind.NOMINAL if column.kind is Kind.NOMINAL else Kind.ORDINAL
    codes = values.copy()
    codes[seen] = band[level]
    return Column(column.name, Kind.BINARY if len(levels) == 2 else kind, levels), codes


def _bands(counts: IntArray) -> IntArray:
    """The band of each distinct value: a floor and a ceiling alone, the rest in equal shares."""
    floor, ceiling = is_pile(counts[0], counts.sum()), is_pile(counts[-1], counts.sum())
    inner = slice(int(floor), len(counts) - int(ceiling))
    middles = (np.cumsum(counts[inner]) - counts[inner] / 2) / counts[inner].sum()
    bands = np.full(len(counts), _BANDS)
    bands[0] = -1
    bands[inner] = middles * (_BANDS - int(floor) - int(ceiling))
    return np.unique(bands, return_inverse=True)[1]


def _points(column: Column, codes: FloatArray) -> FloatArray:
    values = codes[:, None]
    if column.kind is Kind.NOMINAL:
        values = np.where(np.isnan(values), np.nan, values == np.arange(len(column.levels)))
    centre, scale = mean_and_sd(values)
    return zero_filled((values - centre) / scale)


def _most_related(columns: list[FloatArray]) -> IntArray:
    """The ``MAX_ITEMS`` columns with the largest squared correlations with the others."""
    points = np.hstack(columns)
    owner = np.repeat(np.arange(len(columns)), [column.shape[1] for column in columns])
    squares = np.square(spectrum(points)[0].T @ points).sum(axis=0)  # no columns x columns matrix
    own = np.array([np.square(column.T @ column).sum() for column in columns])
    related = (np.bincount(owner, squares) - own) / np.bincount(owner)
    return np.sort(np.argsort(-related, kind="stable")[:MAX_ITEMS])
