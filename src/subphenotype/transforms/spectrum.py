"""Principal components of a cloud of points, for steps that keep no model of them."""

import numpy as np

from subphenotype.core.arrays import FloatArray


def spectrum(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Scores and variances of every component, largest first, from the smaller Gram matrix."""
    n, p = points.shape
    centred = points - np.ones(n) @ points / n
    variances, axes = np.linalg.eigh((centred.T @ centred if p <= n else centred @ centred.T) / n)
    variances, axes = np.maximum(variances[::-1], 0), np.ascontiguousarray(axes[:, ::-1])
    return centred @ axes if p <= n else axes * np.sqrt(n * variances), variances
