"""Lloyd's k-means, vectorised across patients.

``columns`` is always the data as float32 (features, patients), from :func:`by_column`.
"""

import numpy as np

from subphenotype.kernels.jit import kernel

_BLOCK = 512  # patients whose running distances stay in the first-level cache


def by_column(values: np.ndarray) -> np.ndarray:
    """Centre and transpose, padding with zero features to the four that a pass handles."""
    n, p = values.shape
    columns = np.zeros((-(-p // 4) * 4, n), dtype=np.float32)
    columns[:p] = (values - np.ones(n) @ values / n).T
    return columns


def kmeans(
    columns: np.ndarray, k: int, starts: int, rng: np.random.Generator, tolerance: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Each start's labels (from 0) and within-cluster sum of squares.

    A start ends when at most ``tolerance`` of the patients move. Its sum is infinite if there
    are fewer than ``k`` distinct patients.
    """
    trials = 2 + int(np.log(k))
    labels = np.empty((starts, columns.shape[1]), dtype=np.int32)
    wss = np.empty(starts)
    _all_starts(columns, rng.random((starts, k, trials)), tolerance, labels, wss)
    return labels, wss


@kernel
def _all_starts(
    columns: np.ndarray, draws: np.ndarray, tolerance: float, labels: np.ndarray, wss: np.ndarray
) -> None:
    centres = np.empty((draws.shape[1], columns.shape[0]), dtype=np.float32)
    for start in range(len(draws)):
        wss[start] = np.inf
        if _seed(columns, draws[start], centres):
            wss[start] = _lloyd(columns, centres, tolerance, labels[start])


@kernel
def _squared_distances(columns: np.ndarray, centre: np.ndarray, at: int, out: np.ndarray) -> None:
    """From ``centre`` to as many patients as ``out`` holds, starting with patient ``at``."""
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(0, len(columns), 4):
        x0, x1 = columns[j, at:], columns[j + 1, at:]
        x2, x3 = columns[j + 2, at:], columns[j + 3, at:]
        c0, c1, c2, c3 = centre[j], centre[j + 1], centre[j + 2], centre[j + 3]
        for i in range(len(out)):
            d0, d1, d2, d3 = x0[i] - c0, x1[i] - c1, x2[i] - c2, x3[i] - c3
            out[i] += d0 * d0 + d1 * d1 + d2 * d2 + d3 * d3


@kernel
def _copy_patient(columns: np.ndarray, patient: int, centre: np.ndarray) -> None:
    for j in range(len(columns)):
        centre[j] = columns[j, patient]


@kernel
def _draw_patient(weights: np.ndarray, target: float) -> int:
    """The patient at which the running sum of ``weights`` passes ``target``."""
    chosen, running = 0, 0.0
    for i in range(len(weights)):
        if weights[i] > 0:
            chosen = i
            running += weights[i]
            if running > target:
                break
    return chosen


@kernel
def _seed(columns: np.ndarray, draws: np.ndarray, centres: np.ndarray) -> bool:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007). False if the patients run out."""
    n = columns.shape[1]
    first = len(columns) * 0  # a literal 0 would compile the distances a second time
    nearest = np.empty(n, dtype=np.float32)
    trial = np.empty(n, dtype=np.float32)
    _copy_patient(columns, int(draws[0, 0] * n), centres[0])
    _squared_distances(columns, centres[0], first, nearest)
    for c in range(1, len(centres)):
        total = 0.0
        for i in range(n):
            total += nearest[i]
        if total == 0:
            return False
        best, best_cost = 0, np.inf
        for draw in draws[c]:
            patient = _draw_patient(nearest, draw * total)
            _copy_patient(columns, patient, centres[c])
            _squared_distances(columns, centres[c], first, trial)
            cost = 0.0
            for i in range(n):
                cost += trial[i] if trial[i] < nearest[i] else nearest[i]
            if cost < best_cost:
                best, best_cost = patient, cost
        _copy_patient(columns, best, centres[c])
        _squared_distances(columns, centres[c], first, trial)
        for i in range(n):
            nearest[i] = trial[i] if trial[i] < nearest[i] else nearest[i]
    return True


@kernel
def _assign(
    columns: np.ndarray, centres: np.ndarray, labels: np.ndarray, nearest: np.ndarray
) -> None:
    work = np.empty(_BLOCK, dtype=np.float32)
    for at in range(0, len(labels), _BLOCK):
        best, label = nearest[at : at + _BLOCK], labels[at : at + _BLOCK]
        distance = work[: len(best)]
        for i in range(len(best)):
            best[i] = np.inf
            label[i] = 0
        for c in range(len(centres)):
            _squared_distances(columns, centres[c], at, distance)
            for i in range(len(best)):
                closer = distance[i] < best[i]
                label[i] = np.int32(c) if closer else label[i]
                best[i] = distance[i] if closer else best[i]


@kernel
def _lloyd(columns: np.ndarray, centres: np.ndarray, tolerance: float, labels: np.ndarray) -> float:
    """Iterate from ``centres``; only the patients who move update the clusters' sums."""
    k, p = centres.shape
    n = len(labels)
    sums, sizes = np.zeros((k + 1, p)), np.zeros(k + 1)  # everyone starts in the spare cluster k
    nearest = np.empty(n, dtype=np.float32)
    proposed = np.empty(n, dtype=np.int32)
    for i in range(n):
        labels[i] = k
    for _ in range(300):
        _assign(columns, centres, proposed, nearest)
        moved = 0
        for i in range(n):
            old, new = labels[i], proposed[i]
            if old != new:
                moved += 1
                labels[i] = new
                sizes[old] -= 1
                sizes[new] += 1
                for j in range(p):
                    sums[old, j] -= columns[j, i]
                    sums[new, j] += columns[j, i]
        if not _update(columns, sums, sizes, nearest, centres) and moved <= tolerance * n:
            break
    wss = 0.0
    for i in range(n):
        wss += nearest[i]
    return wss


@kernel
def _update(
    columns: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    nearest: np.ndarray,
    centres: np.ndarray,
) -> bool:
    """Move centres to their means; an empty one goes to the worst-fitting patient (True)."""
    emptied = False
    for c in range(len(centres)):
        if sizes[c] > 0:
            for j in range(centres.shape[1]):
                centres[c, j] = sums[c, j] / sizes[c]
        else:
            emptied, worst = True, 0
            for i in range(len(nearest)):
                if nearest[i] > nearest[worst]:
                    worst = i
            nearest[worst] = 0
            _copy_patient(columns, worst, centres[c])
    return emptied
