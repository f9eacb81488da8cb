"""Posterior probabilities from log densities, without overflow or underflow."""

import numpy as np

from subphenotype.kernels.jit import kernel

_LEAST_EXPONENT = -100.0  # keeps products of probabilities clear of slow subnormal numbers


def posterior(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The softmax over k of (starts, k, patients) log densities, and each patient's log total."""
    shares = np.empty_like(joint, order="C")
    peaks, totals = np.empty((2, len(joint), joint.shape[2]))
    _subtract_peaks(np.ascontiguousarray(joint), shares, peaks)
    np.exp(shares, out=shares)  # NumPy's exponential is vectorised; Numba's is not
    _divide_by_totals(shares, totals)
    return shares, peaks + np.log(totals)


@kernel
def _subtract_peaks(joint: np.ndarray, out: np.ndarray, peaks: np.ndarray) -> None:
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
                target[i] = below if below > _LEAST_EXPONENT else _LEAST_EXPONENT


@kernel
def _divide_by_totals(shares: np.ndarray, totals: np.ndarray) -> None:
    inverse = np.empty(shares.shape[2])
    for s in range(len(shares)):
        total = totals[s]
        for i in range(len(total)):
            total[i] = 0.0
        for c in range(shares.shape[1]):
            row = shares[s, c]
            for i in range(len(total)):
                total[i] += row[i]
        for i in range(len(total)):
            inverse[i] = 1.0 / total[i]
        for c in range(shares.shape[1]):
            row = shares[s, c]
            for i in range(len(total)):
                row[i] *= inverse[i]
