"""Moving nodes between communities (Blondel and others, 2008).

``gains`` is a modularity matrix: a partition's modularity is the sum of its cells within
communities. A move must gain more than ``least``, so that ties and rounding cannot go on for ever.
"""

import numpy as np

from subphenotype._kernels.jit import kernel


@kernel
def sweep(gains: np.ndarray, labels: np.ndarray, order: np.ndarray, least: float) -> int:
    """Offer each node every community once, and return the number of moves."""
    n, moves = len(gains), 0
    pull = np.empty(n)
    for i in order:
        row, own = gains[i], labels[i]
        for c in range(n):
            pull[c] = 0.0
        for j in range(n):
            pull[np.uint64(labels[j])] += row[j]
        pull[own] -= row[i]
        best, most = own, pull[own] + least
        for c in range(n):
            if pull[c] > most:
                best, most = c, pull[c]
        labels[i] = best
        moves += best != own
    return moves


@kernel
def pool(gains: np.ndarray, labels: np.ndarray, pulls: np.ndarray) -> None:
    """Add each node's row to its community's row of ``pulls``."""
    for i in range(len(gains)):
        row, target = gains[i], pulls[labels[i]]
        for j in range(len(row)):
            target[j] += row[j]


@kernel
def settle(
    gains: np.ndarray, labels: np.ndarray, order: np.ndarray, least: float, pulls: np.ndarray
) -> int:
    """As :func:`sweep`, among few communities whose pooled rows are kept up to date."""
    moves = 0
    for i in order:
        row, own = gains[i], labels[i]
        best, most = own, pulls[own, i] - row[i] + least
        for c in range(len(pulls)):
            if c != own and pulls[c, i] > most:
                best, most = c, pulls[c, i]
        if best != own:
            source, target = pulls[own], pulls[best]
            for j in range(len(row)):
                source[j] -= row[j]
                target[j] += row[j]
            labels[i] = best
            moves += 1
    return moves


@kernel
def sweep_sparse(
    starts: np.ndarray, ends: np.ndarray, labels: np.ndarray, order: np.ndarray, gamma: float
) -> int:
    """As :func:`sweep`, in an unweighted graph: node ``i`` has ``ends[starts[i]:starts[i+1]]``."""
    n, moves = len(labels), 0
    degrees, links = np.zeros(n), np.zeros(n)
    for i in range(n):
        degrees[labels[i]] += starts[i + 1] - starts[i]
    for i in order:
        own, others = labels[i], ends[starts[i] : starts[i + 1]]
        degrees[own] -= len(others)
        chance = gamma * len(others) / len(ends)
        for j in others:
            links[labels[j]] += 1
        best, most = own, links[own] - chance * degrees[own] + 1e-9
        for j in others:
            gain = links[labels[j]] - chance * degrees[labels[j]]
            if gain > most:
                best, most = labels[j], gain
        for j in others:
            links[labels[j]] = 0
        labels[i] = best
        degrees[best] += len(others)
        moves += best != own
    return moves
