"""Fisher's exact test for tables of any size (Freeman and Halton, 1951)."""

import numpy as np
from scipy.special import gammaln, softmax

from subphenotype.core.arrays import FloatArray, IntArray

_TIE = 1e-7  # tables whose log probabilities are this close count as equally likely
_FEWEST_DRAWS, _MOST_DRAWS = 199, 19_999


def fisher_test(counts: IntArray, effort: int, seed: int) -> tuple[float, bool]:
    """The two-sided p-value of a table with no empty margin, and whether it is exact.

    It is exact if listing every table with these margins takes at most ``effort`` cells, and
    otherwise estimated from about as many cells of random tables.
    """
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    observed = _rarity(counts).sum() - _TIE
    rarities = _every_table(np.sort(rows), np.sort(columns), effort // counts.size)
    if rarities is not None:
        return min(float(softmax(-rarities)[rarities >= observed].sum()), 1.0), True
    from scipy.stats import random_table

    draws = int(np.clip(effort // counts.size, _FEWEST_DRAWS, _MOST_DRAWS))
    tables = random_table.rvs(rows, columns, size=draws, random_state=np.random.default_rng(seed))
    as_rare = np.count_nonzero(_rarity(tables).sum(axis=(1, 2)) >= observed)
    return float(as_rare + 1) / (draws + 1), False


def _rarity(cells: IntArray) -> FloatArray:
    """Given the margins, a table's log probability is a constant less the sum of these."""
    return gammaln(cells + 1)


def _every_table(rows: IntArray, columns: IntArray, most: int) -> FloatArray | None:
    """The rarity of each table with these margins, or ``None`` if there are over ``most``.

    All tables grow together, a cell at a time; the last column is whatever the rows have left.
    """
    left, rarity = rows[None], np.zeros(1)
    for total in columns[:-1]:
        to_place = np.full(len(left), total)
        for row in range(len(rows)):
            least = np.maximum(to_place - left[:, row + 1 :].sum(axis=1), 0)
            choices = np.minimum(to_place, left[:, row]) - least + 1
            ends = choices.cumsum()
            if ends[-1] > most:
                return None
            parent = np.arange(len(left)).repeat(choices)
            cell = np.arange(ends[-1]) + (least + choices - ends)[parent]
            left, to_place = left[parent], to_place[parent] - cell
            left[:, row] -= cell
            rarity = rarity[parent] + _rarity(cell)
    return rarity + _rarity(left).sum(axis=1)
