"""The inner loops of mixtures: conditional moments, small inverses and posteriors.

With precision ``P``, missing set ``m`` and deviations ``d`` that are zero on ``m``, the missing
cells have mean ``-inv(P[m, m]) @ (P @ d)[m]`` and covariance ``inv(P[m, m])``. Only a matrix as
small as ``m`` is inverted, once for all the patients who share it.
"""

from typing import NamedTuple

import numpy as np

from subphenotype._kernels.jit import kernel

_BLOCK = 128  # matrices at a time, so that they stay in the cache

# By the bytes in a number; keeps products of probabilities clear of slow subnormal numbers.
_MIN_EXPONENT: dict[int, np.number] = {8: np.float64(-100), 4: np.float32(-30)}


class MissingPatterns(NamedTuple):
    """The incomplete patients, grouped by which cells they lack.

    Pattern ``g`` has patients ``rows[row_starts[g]:row_starts[g + 1]]``, and likewise columns.
    """

    rows: np.ndarray
    row_starts: np.ndarray
    columns: np.ndarray
    column_starts: np.ndarray


def missing_patterns(missing: np.ndarray) -> MissingPatterns:
    """Group the rows of a (patients, features) mask."""
    rows = np.flatnonzero(missing.any(axis=1))
    padded = np.zeros((len(rows), missing.shape[1] // 64 * 64 + 64), dtype=bool)
    padded[:, : missing.shape[1]] = missing[rows]
    words = np.packbits(padded).view(np.uint64).reshape(len(rows), padded.shape[1] // 64)
    order = np.lexsort(words.T)
    firsts = np.flatnonzero(np.diff(words[order], axis=0, prepend=np.uint64(0)).any(axis=1))
    pattern, columns = np.divmod(np.flatnonzero(missing[rows[order[firsts]]]), missing.shape[1])
    column_starts = pattern.searchsorted(np.arange(len(firsts) + 1))
    return MissingPatterns(rows[order], np.append(firsts, len(rows)), columns, column_starts)


def condition(precision: np.ndarray, patterns: MissingPatterns) -> tuple[np.ndarray, np.ndarray]:
    """Every pattern's conditional covariance, flattened end to end, and its log determinant."""
    sizes = np.diff(patterns.column_starts)
    covariances, log_determinants = np.empty(sizes @ sizes), np.empty(len(sizes))
    _invert_by_pattern(np.array(precision), patterns, covariances, log_determinants)
    return covariances, log_determinants


@kernel
def _invert_by_pattern(
    precision: np.ndarray,
    patterns: MissingPatterns,
    covariances: np.ndarray,
    log_determinants: np.ndarray,
) -> None:
    """Invert each pattern's block by sweeping on every pivot (Goodnight, 1979)."""
    at = 0
    for g in range(len(log_determinants)):
        columns = patterns.columns[patterns.column_starts[g] : patterns.column_starts[g + 1]]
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
def fill_conditional_means(
    patterns: MissingPatterns, covariances: np.ndarray, pull: np.ndarray, deviations: np.ndarray
) -> None:
    """Put conditional means in the missing ``deviations``, given ``pull = deviations @ P``."""
    at = 0
    for g in range(len(patterns.row_starts) - 1):
        columns = patterns.columns[patterns.column_starts[g] : patterns.column_starts[g + 1]]
        m = len(columns)
        for row in patterns.rows[patterns.row_starts[g] : patterns.row_starts[g + 1]]:
            for a in range(m):
                mean = 0.0
                for b in range(m):
                    mean -= covariances[at + a * m + b] * pull[row, columns[b]]
                deviations[row, columns[a]] = mean
        at += m * m


@kernel
def add_conditional_covariances(
    patterns: MissingPatterns, covariances: np.ndarray, weights: np.ndarray, scatter: np.ndarray
) -> None:
    """Add each patient's conditional covariance, times their weight, to ``scatter``."""
    at = 0
    for g in range(len(patterns.row_starts) - 1):
        columns = patterns.columns[patterns.column_starts[g] : patterns.column_starts[g + 1]]
        weight = 0.0
        for row in patterns.rows[patterns.row_starts[g] : patterns.row_starts[g + 1]]:
            weight += weights[row]
        for a in columns:
            for b in columns:
                scatter[a, b] += weight * covariances[at]
                at += 1


def invert(matrices: np.ndarray) -> np.ndarray:
    """Invert contiguous (q, q, patients) ``matrices`` in place; return their log determinants."""
    pivots = np.empty(matrices.shape[1:])
    for at in range(0, matrices.shape[2], _BLOCK):
        _sweep(matrices, pivots, at, min(at + _BLOCK, matrices.shape[2]))
    return np.log(pivots).sum(axis=0)


def inverses(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses of (count, p, p) positive definite ``matrices``, and their pivots."""
    inverted, pivots = np.array(matrices, order="C"), np.empty(matrices.shape[:2])
    _sweep_each(inverted, pivots)
    if not (pivots > 0).all():
        raise np.linalg.LinAlgError("A covariance matrix is not positive definite.")
    return inverted, pivots


@kernel
def _sweep_each(matrices: np.ndarray, pivots: np.ndarray) -> None:
    """Gauss-Jordan elimination of a few larger matrices, where it is the rows that vectorise."""
    p = pivots.shape[1]
    row = np.empty(p)
    for c in range(len(matrices)):
        matrix = matrices[c]
        for j in range(p):
            pivots[c, j], matrix[j, j] = matrix[j, j], 1.0
            for b in range(p):
                row[b], matrix[j, b] = matrix[j, b] / pivots[c, j], 0.0
            matrix[j, j] = -1.0
            for a in range(p):
                factor, matrix[a, j] = matrix[a, j], 0.0
                for b in range(p):
                    matrix[a, b] -= factor * row[b]


@kernel
def _sweep(matrices: np.ndarray, pivots: np.ndarray, start: int, stop: int) -> None:
    """Gauss-Jordan elimination, with the patients innermost so that it vectorises."""
    q, n = len(matrices), stop - start
    factor = np.empty(n)
    for j in range(q):
        diagonal, pivot = matrices[j, j, start:stop], pivots[j, start:stop]
        for i in range(n):
            pivot[i], factor[i], diagonal[i] = diagonal[i], 1 / diagonal[i], 1.0
        for b in range(q):
            row = matrices[j, b, start:stop]
            for i in range(n):
                row[i] *= factor[i]
        for a in range(q):
            if a == j:
                continue
            column = matrices[a, j, start:stop]
            for i in range(n):
                factor[i], column[i] = column[i], 0.0
            for b in range(q):
                row, target = matrices[j, b, start:stop], matrices[a, b, start:stop]
                for i in range(n):
                    target[i] -= factor[i] * row[i]


def posterior(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The softmax over k of (starts, k, patients) log densities, and each patient's log total."""
    shares = np.empty_like(joint, order="C")
    peaks, totals = np.empty((2, len(joint), joint.shape[2]), joint.dtype)
    _subtract_peaks(np.ascontiguousarray(joint), shares, peaks, _MIN_EXPONENT[joint.itemsize])
    np.exp(shares, out=shares)  # NumPy's exponential is vectorised; Numba's is not
    _divide_by_totals(shares, totals)
    return shares, peaks + np.log(totals)


@kernel
def _subtract_peaks(
    joint: np.ndarray, out: np.ndarray, peaks: np.ndarray, least: np.number
) -> None:
    for s in range(len(joint)):
        peak = peaks[s]
        for i in range(len(peak)):
            peak[i] = -np.inf
        for row in joint[s]:
            for i in range(len(peak)):
                peak[i] = row[i] if row[i] > peak[i] else peak[i]
        for c in range(joint.shape[1]):
            row, target = joint[s, c], out[s, c]
            for i in range(len(peak)):
                below = row[i] - peak[i]
                target[i] = below if below > least else least


@kernel
def _divide_by_totals(shares: np.ndarray, totals: np.ndarray) -> None:
    inverse = np.empty(shares.shape[2], shares.dtype)
    for s in range(len(shares)):
        total = totals[s]
        for i in range(len(total)):
            total[i] = 0.0
        for c in range(shares.shape[1]):
            row = shares[s, c]
            for i in range(len(total)):
                total[i] += row[i]
        for i in range(len(total)):
            inverse[i] = np.float32(1) / total[i]
        for c in range(shares.shape[1]):
            row = shares[s, c]
            for i in range(len(total)):
                row[i] *= inverse[i]
