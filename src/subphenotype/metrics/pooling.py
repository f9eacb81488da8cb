"""Distributions in a form that can be shared: every bin and band pools several patients."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, FloatArray, IntArray
from subphenotype.core.privacy import LEAST_POOLED

_BANDS = 25


def pooled_histogram(values: FloatArray, edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Edges and heights, after joining neighbours until each bin holds enough patients.

    A height is the mean count per original bin. With too few patients there are no bins.
    """
    totals = np.r_[0, np.histogram(values, edges)[0].cumsum()]
    kept = [0]
    for at in range(1, len(edges) - 1):
        if min(totals[at] - totals[kept[-1]], totals[-1] - totals[at]) >= LEAST_POOLED:
            kept.append(at)
    if totals[-1] >= LEAST_POOLED:
        kept.append(len(edges) - 1)
    return edges[kept], np.diff(totals[kept]) / np.diff(kept)


def pooled_bands(values: FloatArray, labels: IntArray) -> pd.DataFrame:
    """Each cluster's values from high to low, in bands: a ``cluster``, ``n`` and ``mean`` each."""
    rows = []
    for cluster in np.unique(labels[labels > NOISE]):
        own = np.sort(values[(labels == cluster) & ~np.isnan(values)])[::-1]
        if bands := min(len(own) // LEAST_POOLED, _BANDS):
            rows += [(cluster, len(band), band.mean()) for band in np.array_split(own, bands)]
    return pd.DataFrame(rows, columns=["cluster", "n", "mean"])
