"""Filling gaps by regression on the observed cells, under one Gaussian."""

from itertools import pairwise

import numpy as np

from subphenotype.core.arrays import FloatArray, zero_filled
from subphenotype.kernels.conditional import add_covariances, condition, fill_means, find_gaps

# Columns are regressed on their neighbours in blocks, so that wide tables need no p x p matrix.
BLOCK = 128
_LEAST_RIDGE = 0.01
_ROWS_AT_ONCE = 5000


def blocks(width: int) -> list[slice]:
    """Nearly equal runs of at most ``BLOCK`` columns."""
    edges = np.linspace(0, width, -(-width // BLOCK) + 1).astype(int)
    return [slice(*pair) for pair in pairwise(edges)]


def fit_precision(scores: FloatArray, rounds: int = 8) -> FloatArray:
    """The precision matrix of standardised columns with gaps, by ``rounds`` of EM.

    The ridge grows with columns per patient, so a small cohort's regressions do not fit noise.
    """
    n, p = scores.shape
    missing = np.isnan(scores)
    observed = zero_filled(scores)
    ridge = (_LEAST_RIDGE + p / n) * np.eye(p)
    if not missing.any():
        return np.linalg.inv(observed.T @ observed / n + ridge)
    # Dividing by each column's own count keeps the starting matrix positive definite.
    spread = observed / np.sqrt(np.maximum(n - missing.sum(axis=0), 1))
    precision = np.linalg.inv(spread.T @ spread + ridge)
    gaps = find_gaps(missing) if rounds else None
    for _ in range(rounds):
        assert gaps is not None
        covariances, _ = condition(precision, gaps)
        filled = observed.copy()
        fill_means(gaps, covariances, observed @ precision, filled)
        scatter = filled.T @ filled
        add_covariances(gaps, covariances, np.ones(n), scatter)
        precision = np.linalg.inv(scatter / n + ridge * (1 - missing.mean(axis=0)))
    return precision


def conditional_means(scores: FloatArray, precision: FloatArray) -> FloatArray:
    """``scores`` with each gap replaced by its mean given the patient's other cells."""
    missing = np.isnan(scores)
    filled = np.ascontiguousarray(zero_filled(scores))
    for at in range(0, len(scores), _ROWS_AT_ONCE):
        part, gaps = filled[at : at + _ROWS_AT_ONCE], find_gaps(missing[at : at + _ROWS_AT_ONCE])
        fill_means(gaps, condition(precision, gaps)[0], part @ precision, part)
    return filled


def filled_by_regression(scores: FloatArray) -> FloatArray:
    """Fill standardised columns quickly, from the same patients and without iterating."""
    if not np.isnan(scores).any():
        return scores
    parts = (scores[:, block] for block in blocks(scores.shape[1]))
    return np.hstack([conditional_means(part, fit_precision(part, rounds=0)) for part in parts])
