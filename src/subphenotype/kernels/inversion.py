"""Many small positive definite matrices, inverted side by side."""

import numpy as np

from subphenotype.kernels.jit import kernel

_BLOCK = 128  # matrices at a time, so that they stay in the cache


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
