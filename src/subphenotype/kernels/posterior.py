"""Posterior probabilities from log densities, without overflow or underflow."""

import numpy as np

from subphenotype.kernels.jit import kernel

# By the bytes in a number; keeps products of probabilities clear of slow subnormal numbers.
_LEAST_EXPONENT: dict[int, np.number] = {8: np.float64(-100), 4: np.float32(-30)}


def posterior(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The softmax over k of (starts, k, patients) log densities, and each patient's log total."""
    shares = np.empty_like(joint, order="C")
    peaks, totals = np.empty((2, len(joint), joint.shape[2]), joint.dtype)
    _subtract_peaks(np.ascontiguousarray(joint), shares, peaks, _LEAST_EXPONENT[joint.itemsize])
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
