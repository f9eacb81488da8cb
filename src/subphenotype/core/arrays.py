"""Array types, and what the numbers in a label array mean."""

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]

# Clusters are numbered from 1 everywhere.
NOISE = 0
UNASSIGNED = -1


def cluster_sizes(labels: IntArray, k: int = 0) -> IntArray:
    """Patients in each of clusters 1 to ``k`` (or to the largest label)."""
    return np.bincount(labels[labels > NOISE], minlength=k + 1)[1:]


def sample_rows(n: int, most: int, rng: np.random.Generator) -> IntArray:
    """Every row if there are at most ``most``, else a sample of that many, in order."""
    return np.arange(n) if n <= most else np.sort(rng.choice(n, most, replace=False))
