"""Giving simulated columns the margins of real ones."""

import numpy as np

from subphenotype.kernels.jit import kernel


@kernel
def map_by_rank(
    order: np.ndarray,
    missing: np.ndarray,
    spacings: np.ndarray,
    margins: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Lay each column's sorted margin over its observed cells, in the given order.

    Every array has one row per column. The cells' quantiles are the running sums of ``spacings``
    as shares of their total: equal spacings reproduce the margin, and exponential ones sample it.
    """
    for j in range(len(order)):
        total, rank = 0.0, 0
        for absent in missing[j]:
            if not absent:
                total += spacings[j, rank]
                rank += 1
        running, rank = 0.0, 0
        for i in order[j]:
            if missing[j, i]:
                out[j, i] = np.nan
            else:
                share = (running + 0.5 * spacings[j, rank]) / total
                out[j, i] = margins[j, min(int(share * sizes[j]), margins.shape[1] - 1)]
                running += spacings[j, rank]
                rank += 1


@kernel
def falling_fit(values: np.ndarray, fit: np.ndarray, errors: np.ndarray) -> None:
    """The least-squares non-increasing ``fit``, and that of every prefix's squared ``errors``.

    Pooling adjacent violators gives each prefix's error on the way (Stout, 2008).
    """
    means, weights = np.empty(len(values)), np.empty(len(values))
    top, error = 0, 0.0
    for i in range(len(values)):
        mean, weight = values[i], 1.0
        while top and means[top - 1] < mean:
            top -= 1
            pooled = weight + weights[top]
            error += weight * weights[top] / pooled * (mean - means[top]) ** 2
            mean, weight = (weight * mean + weights[top] * means[top]) / pooled, pooled
        means[top], weights[top], errors[i] = mean, weight, error
        top += 1
    at = 0
    for block in range(top):
        for _ in range(int(weights[block])):
            fit[at] = means[block]
            at += 1
