"""Tests of a confounder against the clusters where rows are nested in subjects.

The statistic is n times the sum of squared canonical correlations between the clusters and the
confounder. With a row per subject, that is the chi-square or Kruskal-Wallis statistic.
"""

import numpy as np
from scipy import sparse

from subphenotype.core.arrays import FloatArray, IntArray, sample_rows
from subphenotype.core.nesting import is_constant_within, renumbered

_DRAWS = 999
_MOST_SUBJECTS = 3000


def nested_test(terms: FloatArray, labels: IntArray, units: IntArray, seed: int) -> dict:
    """The fields of a test that change once subjects, not rows, are what is independent.

    A confounder of whole subjects is tested against their cluster shares, by permuting subjects.
    One that varies within them is tested by flipping the sign of each subject's covariance.
    """
    rng = np.random.default_rng(seed)
    rows = np.isin(units, sample_rows(units.max() + 1, _MOST_SUBJECTS, rng))
    terms, units = terms[rows], renumbered(units[rows])
    clusters, sizes = np.eye(labels.max() + 1)[labels[rows]], np.bincount(units)
    sums = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
    row: dict = {"n": len(sizes)}
    if is_constant_within(terms @ np.arange(1, terms.shape[1] + 1), units):
        means = sums @ terms / sizes[:, None]
        x, y = _whitened(means), _whitened(sums @ clusters / sizes[:, None])
        observed = ((x.T @ y) ** 2).sum()
        null = [((x.T @ rng.permutation(y)) ** 2).sum() for _ in range(_DRAWS)]
        effect = np.sqrt(observed / max(min(x.shape[1], y.shape[1]), 1))
        row |= {
            "test": "subject_permutation",
            "measure": "share_correlation",
            "effect_size": effect,
        }
    else:
        x, y = _whitened(terms), _whitened(clusters)
        scores = np.hstack([sums @ (x * column[:, None]) for column in y.T] or [sums @ y])
        observed = (scores.sum(axis=0) ** 2).sum()
        null = ((rng.choice([-1.0, 1.0], (_DRAWS, len(sizes))) @ scores) ** 2).sum(axis=1)
        row |= {"test": "subject_sign_flip"}
    p_value = (1 + np.sum(np.array(null) >= observed - 1e-12)) / (1 + _DRAWS)
    return row | {"statistic": len(x) * observed, "p_value": float(p_value)}


def _whitened(columns: FloatArray) -> FloatArray:
    """An orthonormal basis of the centred columns."""
    centred = columns - columns.mean(axis=0, dtype=float)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    kept = variances > 1e-9 * max(variances.max(), 1)
    return centred @ (axes[:, kept] / np.sqrt(variances[kept]))
