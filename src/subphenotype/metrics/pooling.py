"""Distributions in a form that can be shared: every bin and band pools several patients."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, FloatArray, IntArray
from subphenotype.core.privacy import least_pooled

_BANDS = 25


def pooled_histogram(values: FloatArray, edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Edges and heights of bars that hold either enough patients or none.

    Sparse bins are joined. A few patients still left over are counted in a neighbouring bar, which
    is not widened for them: that would spread a peak over the valley beside it. A height is the
    mean count per original bin. With too few patients in all there are no bars.
    """
    kept, counts, waiting = [0], [], 0
    for at, count in enumerate(np.histogram(values, edges)[0]):
        if count >= least_pooled() and at > kept[-1]:
            kept.append(at)
            counts.append(0)
        waiting += count
        if waiting >= least_pooled():
            kept.append(at + 1)
            counts.append(waiting)
            waiting = 0
    if counts:
        counts[-1] += waiting
    return edges[kept], np.array(counts) / np.diff(kept)


def pooled_bands(values: FloatArray, labels: IntArray) -> pd.DataFrame:
    """Each cluster's values from high to low, in bands: a ``cluster``, ``n`` and ``mean`` each."""
    rows = []
    for cluster in np.unique(labels[labels > NOISE]):
        own = np.sort(values[(labels == cluster) & ~np.isnan(values)])[::-1]
        if bands := min(len(own) // least_pooled(), _BANDS):
            rows += [(cluster, len(band), band.mean()) for band in np.array_split(own, bands)]
    return pd.DataFrame(rows, columns=["cluster", "n", "mean"])
