"""Distances between rows."""

import numpy as np

from subphenotype.kernels.jit import kernel

_BLOCK = 512  # reference patients whose running sums stay in the first-level cache


@kernel
def gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """``out[:] = matrix[rows][:, columns]``, with no copy in between."""
    for i in range(len(rows)):
        source, target = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]  # unsigned: no test for a negative index


@kernel
def products_to_squares(
    out: np.ndarray, a: np.ndarray, b: np.ndarray, a_squares: np.ndarray, b_squares: np.ndarray
) -> None:
    """Turn the inner products of rows into squared distances; twins come out at exactly 0."""
    for i in range(len(a)):
        row = out[i]
        for j in range(len(b)):
            both = a_squares[i] + b_squares[j]
            square = both - 2 * row[j]
            if square < 1e-6 * both:  # too many digits have cancelled
                square = 0.0
                for c in range(a.shape[1]):
                    square += (a[i, c] - b[j, c]) ** 2
            row[j] = square


@kernel
def gower(
    new: np.ndarray, columns: np.ndarray, ranges: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """From each row of ``new`` to each patient of (features, patients) ``columns``.

    A feature of range 0 is matched instead of measured. Pairs that share no feature get 1.
    """
    totals, shared = np.empty(_BLOCK), np.empty(_BLOCK)
    for at in range(0, columns.shape[1], _BLOCK):
        size = min(_BLOCK, columns.shape[1] - at)
        for i in range(len(new)):
            for r in range(size):
                totals[r] = shared[r] = 0.0
            for j in range(len(ranges)):
                value, weight, others = new[i, j], weights[j], columns[j, at:]
                # An infinite slope, capped at the weight, charges any mismatch in full.
                slope, cap = weight / ranges[j], np.inf if ranges[j] > 0 else weight
                for r in range(size):
                    gap = abs(value - others[r])
                    term = gap * slope if gap * slope < cap else cap
                    totals[r] += term if gap > 0 else 0.0
                    shared[r] += weight if gap == gap else 0.0
            target = out[i, at:]
            for r in range(size):
                target[r] = totals[r] / shared[r] if shared[r] > 0 else 1.0
