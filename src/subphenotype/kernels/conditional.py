"""A Gaussian's missing cells given its observed ones, from the precision matrix.

With precision ``P``, missing set ``m`` and deviations ``d`` that are zero on ``m``, the missing
cells have mean ``-inv(P[m, m]) @ (P @ d)[m]`` and covariance ``inv(P[m, m])``. Only a matrix as
small as the gap is inverted, once for all the patients who share it.
"""

from typing import NamedTuple

import numpy as np

from subphenotype.kernels.jit import kernel


class Gaps(NamedTuple):
    """The incomplete patients, grouped by which cells they lack.

    Pattern ``g`` has patients ``rows[row_starts[g]:row_starts[g + 1]]``, and likewise columns.
    """

    rows: np.ndarray
    row_starts: np.ndarray
    columns: np.ndarray
    column_starts: np.ndarray


def find_gaps(missing: np.ndarray) -> Gaps:
    """Group the rows of a (patients, features) mask."""
    rows = np.flatnonzero(missing.any(axis=1))
    padded = np.zeros((len(rows), missing.shape[1] // 64 * 64 + 64), dtype=bool)
    padded[:, : missing.shape[1]] = missing[rows]
    words = np.packbits(padded).view(np.uint64).reshape(len(rows), padded.shape[1] // 64)
    order = np.lexsort(words.T)
    firsts = np.flatnonzero(np.diff(words[order], axis=0, prepend=np.uint64(0)).any(axis=1))
    pattern, columns = np.divmod(np.flatnonzero(missing[rows[order[firsts]]]), missing.shape[1])
    column_starts = pattern.searchsorted(np.arange(len(firsts) + 1))
    return Gaps(rows[order], np.append(firsts, len(rows)), columns, column_starts)


def condition(precision: np.ndarray, gaps: Gaps) -> tuple[np.ndarray, np.ndarray]:
    """Every pattern's conditional covariance, flattened end to end, and its log determinant."""
    sizes = np.diff(gaps.column_starts)
    covariances, log_determinants = np.empty(sizes @ sizes), np.empty(len(sizes))
    _invert_blocks(np.array(precision), gaps, covariances, log_determinants)
    return covariances, log_determinants


@kernel
def _invert_blocks(
    precision: np.ndarray, gaps: Gaps, covariances: np.ndarray, log_determinants: np.ndarray
) -> None:
    """Invert each pattern's block by sweeping on every pivot (Goodnight, 1979)."""
    at = 0
    for g in range(len(log_determinants)):
        columns = gaps.columns[gaps.column_starts[g] : gaps.column_starts[g + 1]]
        m = np.uint64(len(columns))  # unsigned indices spare the test for wrap-around
        block = covariances[at : at + len(columns) ** 2]
        at += len(block)
        for a in range(m):
            for b in range(m):
                block[a * m + b] = precision[columns[a], columns[b]]
        product, total = 1.0, 0.0
        for c in range(m):
            pivot = block[c * m + c]
            product *= pivot
            if not 1e-100 < product < 1e100:
                product, total = 1.0, total + np.log(product)
            block[c * m + c] = 1.0
            for b in range(m):
                block[c * m + b] /= pivot
            for a in range(m):
                if a != c:
                    factor = block[a * m + c]
                    block[a * m + c] = 0.0
                    for b in range(m):
                        block[a * m + b] -= factor * block[c * m + b]
        log_determinants[g] = -(total + np.log(product))


@kernel
def fill_means(
    gaps: Gaps, covariances: np.ndarray, pull: np.ndarray, deviations: np.ndarray
) -> None:
    """Put conditional means in the gaps of ``deviations``, given ``pull = deviations @ P``."""
    at = 0
    for g in range(len(gaps.row_starts) - 1):
        columns = gaps.columns[gaps.column_starts[g] : gaps.column_starts[g + 1]]
        m = len(columns)
        for row in gaps.rows[gaps.row_starts[g] : gaps.row_starts[g + 1]]:
            for a in range(m):
                mean = 0.0
                for b in range(m):
                    mean -= covariances[at + a * m + b] * pull[row, columns[b]]
                deviations[row, columns[a]] = mean
        at += m * m


@kernel
def add_covariances(
    gaps: Gaps, covariances: np.ndarray, weights: np.ndarray, scatter: np.ndarray
) -> None:
    """Add each patient's conditional covariance, times their weight, to ``scatter``."""
    at = 0
    for g in range(len(gaps.row_starts) - 1):
        columns = gaps.columns[gaps.column_starts[g] : gaps.column_starts[g + 1]]
        weight = 0.0
        for row in gaps.rows[gaps.row_starts[g] : gaps.row_starts[g + 1]]:
            weight += weights[row]
        for a in columns:
            for b in columns:
                scatter[a, b] += weight * covariances[at]
                at += 1
