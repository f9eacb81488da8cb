"""Principal components of a cloud of points, for steps that keep no model of them."""

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.transforms.axes import eigen


def spectrum(points: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Scores and variances of every component, largest first, from the smaller Gram matrix.

    Unlike ``principal_axes``, it keeps the components that have no variance.
    """
    n, p = points.shape
    centred = points - np.ones(n) @ points / n
    variances, axes = eigen((centred.T @ centred if p <= n else centred @ centred.T) / n)
    return centred @ axes if p <= n else axes * np.sqrt(n * variances), variances
