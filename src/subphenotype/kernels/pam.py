"""The swap phase of partitioning around medoids.

If ``without[m]`` holds each patient's distance to the nearest medoid other than ``m``, then
putting a candidate in the place of ``m`` costs ``sum(min(without[m], candidate's distances))``.
That sum has no branch and no scattered write, so it vectorises.
"""

import numpy as np

from subphenotype.kernels.jit import kernel

# Single-precision sums screen the swaps; those within this factor are summed again exactly.
_SCREEN = 1 + 1e-5


@kernel
def swap_medoids(square: np.ndarray, medoids: np.ndarray, order: np.ndarray) -> float:
    """Improve ``medoids`` in place until no one swap helps, and return the total distance.

    ``square`` is float32. Candidates are tried in ``order``, and the best swap of each is made
    at once. Medoids that start apart stay apart, so that no cluster is empty.
    """
    n, k = len(square), len(medoids)
    without = np.empty((k, n), dtype=np.float32)
    _fill_without(square, medoids, without)
    cost = _exact_cost(square[medoids[0]], without[0])
    rough = np.empty(k, dtype=np.float32)
    tried = step = 0
    while tried < n:
        candidate = order[step % n]
        step += 1
        tried += 1
        row, replaced = square[candidate], -1
        for m in range(0, k, 2):  # two at a time, to load the candidate's row half as often
            other = min(m + 1, k - 1)
            first = second = np.float32(0)
            for i in range(n):
                first += row[i] if row[i] < without[m, i] else without[m, i]
                second += row[i] if row[i] < without[other, i] else without[other, i]
            rough[m], rough[other] = first, second
        for m in range(k):
            if rough[m] < cost * _SCREEN and without[m, candidate] > 0:
                exact = _exact_cost(row, without[m])
                if exact < cost * (1 - 1e-12):
                    cost, replaced = exact, m
        if replaced >= 0:
            medoids[replaced] = candidate
            _fill_without(square, medoids, without)
            tried = 0
    return cost


@kernel
def _exact_cost(row: np.ndarray, others: np.ndarray) -> float:
    cost = 0.0
    for i in range(len(row)):
        cost += row[i] if row[i] < others[i] else others[i]
    return cost


@kernel
def _fill_without(square: np.ndarray, medoids: np.ndarray, without: np.ndarray) -> None:
    n = len(square)
    nearest, second = np.empty(n, dtype=np.float32), np.empty(n, dtype=np.float32)
    for i in range(n):
        nearest[i] = second[i] = np.inf
    for medoid in medoids:
        row = square[medoid]
        for i in range(n):
            further = row[i] if row[i] > nearest[i] else nearest[i]
            second[i] = further if further < second[i] else second[i]
            nearest[i] = row[i] if row[i] < nearest[i] else nearest[i]
    for m in range(len(medoids)):
        row, target = square[medoids[m]], without[m]
        for i in range(n):
            own, other = nearest[i], second[i]
            target[i] = other if row[i] == own else own
