"""Counting ordered pairs with a binary indexed tree (Fenwick, 1994)."""

import numpy as np

from subphenotype.kernels.jit import kernel


@kernel
def count_lower(ranks: np.ndarray, lengths: np.ndarray, limits: np.ndarray) -> int:
    """The sum over j of how many of ``ranks[:lengths[j]]`` are below ``limits[j]``.

    ``lengths`` never fall, ranks are below ``len(ranks)``, and limits do not exceed it.
    """
    tree = np.zeros(len(ranks) + 1, np.int64)
    added = total = 0
    for j in range(len(lengths)):
        while added < lengths[j]:
            node = ranks[added] + 1
            while node < len(tree):
                tree[node] += 1
                node += node & -node
            added += 1
        node = limits[j]
        while node > 0:
            total += tree[node]
            node -= node & -node
    return total
