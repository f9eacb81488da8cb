"""Which counts to withhold, so that no small one can be read or worked out by subtraction.

References
----------
Cox (1980). Suppression methodology and statistical disclosure control. JASA 75, 377-385.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.privacy import is_small, least_pooled, min_cell

# A value is extreme if it lies this many times the other patients' range beyond that range.
EXTREME = 2.0
_STEPS = np.array([0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1.0])


def suppressed(
    counts: ArrayLike, sums: Iterable[IntArray] = (), also: BoolArray | None = None
) -> BoolArray:
    """The small counts, and the complementary ones that keep them from being worked out.

    Parameters
    ----------
    counts : (cells,) numbers of patients; NaN where there is none to show.
    sums : for each total that a reader can know, the positions of its cells.
    also : cells that are withheld for another reason.

    Examples
    --------
    >>> suppressed([35, 24, 1], [np.arange(3)]).tolist()
    [False, True, True]
    """
    counts = np.nan_to_num(np.asarray(counts, dtype=float))
    hidden = is_small(counts) if also is None else is_small(counts) | also
    if not hidden.any():
        return hidden
    sums, before = list(sums), -1
    while hidden.sum() > before:
        before = hidden.sum()
        for cells in sums:
            shown = cells[~hidden[cells] & (counts[cells] > 0)]
            if len(shown) and _follow_from_their_sum(counts[cells[hidden[cells]]]):
                hidden[shown[counts[shown].argmin()]] = True
    return hidden


def suppressed_among(
    counts: FloatArray, among: FloatArray, sums: Iterable[IntArray] = ()
) -> BoolArray:
    """:func:`suppressed` for counts ``among`` some patients, of whom the rest may be few."""
    return suppressed(counts, sums, is_small(among - counts))


def suppressed_in_table(counts: np.ndarray, also: BoolArray | None = None) -> BoolArray:
    """:func:`suppressed` for a two-way table whose row and column totals are known."""
    cells = np.arange(counts.size).reshape(counts.shape)
    further = None if also is None else np.broadcast_to(also, counts.shape).ravel()
    return suppressed(counts.ravel(), [*cells, *cells.T], further).reshape(counts.shape)


def coarsened(shares: ArrayLike, patients: ArrayLike) -> FloatArray:
    """Shares rounded until they fit any number of ``patients`` near the true one."""
    finest = 1 / np.maximum(np.asarray(patients, dtype=float) - min_cell(), 1)
    step = _STEPS[np.searchsorted(_STEPS, np.nan_to_num(finest, nan=1))]
    return np.round(np.round(np.asarray(shares, dtype=float) / step) * step, 3)


def rounded(counts: ArrayLike) -> FloatArray:
    """To the nearest multiple of the smallest cell, where a count cannot be left blank."""
    return np.round(np.asarray(counts, dtype=float) / min_cell()) * min_cell()


def suppressed_sizes(sizes: Sequence[int] | IntArray, patients: int) -> BoolArray:
    """:func:`suppressed` for the groups of a cohort of ``patients``, some of whom may have none."""
    counts = np.r_[sizes, known_total(sizes, patients) - np.sum(sizes)]
    return suppressed(counts, [np.arange(len(counts))])[:-1]


def known_total(sizes: Sequence[int] | IntArray, patients: int) -> int:
    """What a reader knows the groups to add up to. Those in none are told, unless they are few."""
    grouped = int(np.sum(sizes))
    return patients if is_small(patients - grouped) else grouped


def limits_of_extremes(lows: FloatArray, highs: FloatArray) -> tuple[float, float]:
    """Beyond these, a value is so far from all but a few patients' that it singles one out.

    ``lows`` and ``highs`` are each patient's lowest and highest value.
    """
    lows, highs, few = lows[~np.isnan(lows)], highs[~np.isnan(highs)], least_pooled() - 1
    if len(lows) <= 2 * few + 1:
        return -np.inf, np.inf
    low, high = np.partition(lows, few)[few], -np.partition(-highs, few)[few]
    reach = EXTREME * (high - low) or np.inf
    return low - reach, high + reach


def _follow_from_their_sum(hidden: FloatArray) -> bool:
    """A page tells ``<5`` from ``withheld``, so a reader knows each count's bounds."""
    hidden = hidden[hidden > 0]
    if len(hidden) < 2:
        return len(hidden) == 1
    small, total = is_small(hidden), hidden.sum()
    at_lowest = total == np.where(small, 1, min_cell()).sum()
    at_highest = small.all() and total == len(hidden) * (min_cell() - 1)
    return bool(total < min_cell() or (small.any() and at_lowest) or at_highest)
