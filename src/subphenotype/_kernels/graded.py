"""The graded response model at the nodes of a quadrature rule.

An answer's probability is the difference of two logistic curves, ``A - B``, which is also
``A (1 - B)`` times a constant. With ``odds = exp(slopes @ basis)``, ``A = odds / (odds + below)``
and ``1 - B = 1 / (1 + odds * above)``. Both ``below`` and ``above`` are 0 for a missing answer.
An array whose first axis has length 1 is shared by all patients.
"""

import numpy as np

from subphenotype._kernels.jit import kernel

_ITEMS_PER_LOG = 4  # no product of this many factors overflows


@kernel
def log_probability(odds: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """(patients, nodes) sums over the items of ``log(A (1 - B))``."""
    (n, items), nodes = below.shape, odds.shape[2]
    total, product = np.zeros((n, nodes)), np.ones(nodes)
    for i in range(n):
        own = odds[min(i, len(odds) - 1)]
        for j in range(items):
            u, v = below[i, j], above[i, j]
            for q in range(nodes):
                product[q] *= (1 + u / own[j, q]) * (1 + v * own[j, q])
            last = j == items - 1
            if last or (j % _ITEMS_PER_LOG == _ITEMS_PER_LOG - 1 and product.max() > 1e100):
                for q in range(nodes):
                    total[i, q] -= np.log(product[q])
                    product[q] = 1
    return total


@kernel
def expectations(
    odds: np.ndarray, below: np.ndarray, above: np.ndarray, basis: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Posterior means of the derivatives of the log-likelihood.

    Returns (4, patients, items) means of ``1 - A``, ``B``, ``A (1 - A)`` and ``B (1 - B)``, and
    the (items, terms) gradient in the slopes.
    """
    (n, items), (terms, nodes) = below.shape, basis.shape[1:]
    means, gradient = np.empty((4, n, items)), np.zeros((items, terms))
    residual = np.empty(nodes)
    for i in range(n):
        own, at = odds[min(i, len(odds) - 1)], basis[min(i, len(basis) - 1)]
        for j in range(items):
            u, v = below[i, j], above[i, j]
            rise = fall = rise_variance = fall_variance = 0.0
            for q in range(nodes):
                t, w = own[j, q], weights[i, q]
                a, b = u / (t + u), t * v / (1 + t * v)
                rise += w * a
                fall += w * b
                rise_variance += w * a * (1 - a)
                fall_variance += w * b * (1 - b)
                residual[q] = w * (a - b)
            means[0, i, j], means[1, i, j] = rise, fall
            means[2, i, j], means[3, i, j] = rise_variance, fall_variance
            for term in range(terms):
                total = 0.0
                for q in range(nodes):
                    total += residual[q] * at[term, q]
                gradient[j, term] += total
    return means, gradient
