"""Figures to print for withheld counts, which say no more than the totals already do.

A rounded count can give a small one away: of two that add up to 24, "about 25" can only be 23. So
each small count is first put in the middle of its range, and the other withheld counts are moved
until the totals hold again. They then depend on the totals, and not on the small counts.

References
----------
Cox, Kelly and Patil (2004). Balancing quality and confidentiality for multivariate tabular data.
Privacy in Statistical Databases, 87-98.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array
from scipy.sparse.linalg import lsqr

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.privacy import is_small, min_cell


def approximated(
    counts: ArrayLike,
    sums: Sequence[IntArray],
    hidden: BoolArray,
    among: FloatArray | float = np.nan,
    is_total: BoolArray | bool = False,
) -> FloatArray:
    """The counts, with a substitute for each that is ``hidden``.

    Parameters
    ----------
    counts : array of shape (cells,)
        Numbers of patients.
    sums : sequence of arrays
        For each total that a reader can know, the positions of its cells.
    hidden : array of bool
        The cells that are withheld.
    among : array, optional
        The patients among whom each cell counts.
    is_total : array of bool, optional
        The cells that are the sum of the others in any of ``sums`` that holds both kinds.

    Examples
    --------
    >>> hidden = np.array([False, True, True])
    >>> [approximated([35, 25 - few, few], [np.arange(3)], hidden)[1].item() for few in (1, 4)]
    [22.5, 22.5]
    """
    exact, middle = np.nan_to_num(np.asarray(counts, dtype=float)), min_cell() / 2
    few = hidden & (is_small(exact) | is_small(among))
    nearly_all = hidden & is_small(among - exact)
    moved = np.select([few, nearly_all], [middle, among - middle], exact)
    free = np.flatnonzero(hidden & ~few & ~nearly_all & (exact > 0))
    if len(free) and len(sums):
        cells = np.concatenate(sums)
        totals = np.arange(len(sums)).repeat([len(each) for each in sums])
        signs = np.where(is_total, -1.0, np.ones(len(exact)))[cells]
        adding = csc_array((signs, (totals, cells)), shape=(len(sums), len(exact)))
        moved[free] += lsqr(adding[:, free], adding @ (exact - moved))[0]
        moved[free] = np.maximum(moved[free].round(3), min_cell())
    return moved
