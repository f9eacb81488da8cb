"""Passes over a matrix of distances: the swaps of PAM, and ClustALL's stratifications.

If ``without[m]`` holds each patient's distance to the nearest medoid other than ``m``, then
putting a candidate in the place of ``m`` costs ``sum(min(without[m], candidate's distances))``.
That sum has no branch and no scattered write, so it vectorises.
"""

import numpy as np

from subphenotype._kernels.jit import kernel

# Single-precision sums screen the swaps; those within this factor are summed again exactly.
_SCREEN = 1 + 1e-5

_SAME = np.float32(1e-6)  # single precision cannot tell a correlation that is nearer to 1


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


@kernel
def one_minus(square: np.ndarray) -> None:
    """Turn correlations into distances; a patient and their twins come out at exactly 0."""
    for i in range(len(square)):
        row = square[i]
        for j in range(len(row)):
            distance = np.float32(1) - row[j]
            row[j] = distance if distance > _SAME else np.float32(0)
        row[i] = 0


@kernel
def add_differences(columns: np.ndarray, weights: np.ndarray, square: np.ndarray) -> None:
    """Add each pair's weighted absolute differences in (features, patients) ``columns``.

    The features come in fours. A negative weight takes back one that was added before.
    """
    for i in range(len(square)):
        row = square[i]
        for j in range(0, len(columns), 4):
            x0, x1, x2, x3 = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            w0, w1, w2, w3 = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
            c0, c1, c2, c3 = x0[i], x1[i], x2[i], x3[i]
            for r in range(len(row)):
                first = w0 * abs(x0[r] - c0) + w1 * abs(x1[r] - c1)
                second = w2 * abs(x2[r] - c2) + w3 * abs(x3[r] - c3)
                row[r] = abs(row[r] + first + second)  # rounding can leave a 0 just below


@kernel
def to_clusters(
    square: np.ndarray,
    clusters: np.ndarray,
    order: np.ndarray,
    sums: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> None:
    """Fold each patient's distances to each cluster into (clusters, patients) arrays.

    ``clusters`` is (partitions, patients), numbered on from one partition to the next. Patients
    who agree in every partition are adjacent in ``order`` and are pooled first, so that the matrix
    is read once however many partitions there are.
    """
    n = len(square)
    total, low, high = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    fresh = True
    for at in range(n):
        patient, row = order[at], square[order[at]]
        if fresh:
            for i in range(n):
                total[i] = low[i] = high[i] = row[i]
        else:
            _fold(row, row, row, total, low, high)
        fresh = at == n - 1
        for own in clusters:
            fresh |= own[patient] != own[order[min(at + 1, n - 1)]]
        if fresh:
            for own in clusters:
                _fold(total, low, high, sums[own[patient]], least[own[patient]], most[own[patient]])


@kernel
def _fold(
    total: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    sums: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
) -> None:
    for i in range(len(sums)):
        sums[i] += total[i]
    for i in range(len(sums)):
        least[i] = low[i] if low[i] < least[i] else least[i]
    for i in range(len(sums)):
        most[i] = high[i] if high[i] > most[i] else most[i]


@kernel
def judge(
    clusters: np.ndarray, ends: np.ndarray, sums: np.ndarray, least: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """Per partition: the within-cluster sum of squares, Dunn's index and the mean silhouette.

    The distances count as squared ones in the sum. Partition ``t`` has clusters ``ends[t]`` to
    ``ends[t + 1]``, none empty.
    """
    count, n = clusters.shape
    indices, sizes = np.zeros((count, 3)), np.zeros(len(sums))
    for t in range(count):
        for i in range(n):
            sizes[clusters[t, i]] += 1
        squares = diameter = widths = 0.0
        separation = np.inf
        for i in range(n):
            own, other = clusters[t, i], np.inf
            for c in range(ends[t], ends[t + 1]):
                if c != own:
                    other = min(other, sums[c, i] / sizes[c])
                    separation = min(separation, least[c, i])
            squares += sums[own, i] / (2 * sizes[own])
            diameter = max(diameter, most[own, i])
            if sizes[own] > 1:
                within = sums[own, i] / (sizes[own] - 1)
                widths += (other - within) / max(other, within, 1e-30)
        indices[t, 0], indices[t, 2] = squares, widths / n
        indices[t, 1] = separation / max(diameter, 1e-30)
    return indices
