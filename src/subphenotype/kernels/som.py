"""The data pass of a batch self-organising map."""

import numpy as np

from subphenotype.kernels.jit import kernel


@kernel
def add_to_best_nodes(
    values: np.ndarray,
    products: np.ndarray,
    halves: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add each patient to the sum and count of the nearest node.

    ``products`` are (patients, nodes) inner products; ``halves``, half the nodes' squared lengths.
    """
    for i in range(len(values)):
        best, least = 0, np.inf
        for node in range(len(counts)):
            score = halves[node] - products[i, node]
            best = node if score < least else best
            least = score if score < least else least
        counts[best] += 1
        for j in range(values.shape[1]):
            sums[best, j] += values[i, j]
