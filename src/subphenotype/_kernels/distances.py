"""Distances between rows, nearest neighbours, and the trees of HDBSCAN*.

``columns`` is always the reference patients as (features, patients), and distances are squared.
"""

import numpy as np

from subphenotype._kernels.jit import kernel

_GOWER_BLOCK = 512  # reference patients whose running sums stay in the first-level cache

_NEIGHBOUR_BLOCK = 256  # reference patients that stay in the cache while every query passes them


@kernel
def gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """``out[:] = matrix[rows][:, columns]``, with no copy in between."""
    for i in range(len(rows)):
        source, target = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]  # unsigned: no test for a negative index


@kernel
def products_to_squares(
    out: np.ndarray, a: np.ndarray, b: np.ndarray, a_squares: np.ndarray, b_squares: np.ndarray
) -> None:
    """Turn the inner products of rows into squared distances; twins come out at exactly 0."""
    for i in range(len(a)):
        row = out[i]
        for j in range(len(b)):
            both = a_squares[i] + b_squares[j]
            square = both - 2 * row[j]
            if square < 1e-6 * both:  # too many digits have cancelled
                square = 0.0
                for c in range(a.shape[1]):
                    square += (a[i, c] - b[j, c]) ** 2
            row[j] = square


@kernel
def gower(
    new: np.ndarray, columns: np.ndarray, ranges: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """From each row of ``new`` to each patient of (features, patients) ``columns``.

    A feature of range 0 is matched instead of measured. Pairs that share no feature get 1.
    """
    totals, shared = np.empty(_GOWER_BLOCK), np.empty(_GOWER_BLOCK)
    for at in range(0, columns.shape[1], _GOWER_BLOCK):
        size = min(_GOWER_BLOCK, columns.shape[1] - at)
        for i in range(len(new)):
            for r in range(size):
                totals[r] = shared[r] = 0.0
            for j in range(len(ranges)):
                value, weight, others = new[i, j], weights[j], columns[j, at:]
                # An infinite slope, capped at the weight, charges any mismatch in full.
                slope, cap = weight / ranges[j], np.inf if ranges[j] > 0 else weight
                for r in range(size):
                    apart = abs(value - others[r])
                    term = apart * slope if apart * slope < cap else cap
                    totals[r] += term if apart > 0 else 0.0
                    shared[r] += weight if apart == apart else 0.0
            target = out[i, at:]
            for r in range(size):
                target[r] = totals[r] / shared[r] if shared[r] > 0 else 1.0


def nearest(queries: np.ndarray, reference: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The (queries, k) Euclidean distances and rows of the nearest, infinite past the last."""
    squares = np.full((len(queries), k), np.inf)
    rows = np.zeros((len(queries), k), dtype=np.int64)
    _nearest(np.array(queries, order="C"), np.array(reference.T, order="C"), squares, rows)
    return np.sqrt(squares), rows


def spanning_tree(points: np.ndarray, core: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (n - 1, 2) edges and their lengths under mutual reachability."""
    edges, squares = np.empty((len(points) - 1, 2), dtype=np.int64), np.empty(len(points) - 1)
    _prim(np.array(points.T, order="C"), np.square(core), edges, squares)
    return edges, np.sqrt(squares)


@kernel
def _squares(columns: np.ndarray, point: np.ndarray, at: int, out: np.ndarray) -> None:
    """From ``point`` to as many patients as ``out`` holds, starting with patient ``at``."""
    odd = len(columns) % 2
    x0, c0 = columns[0, at:], point[0]
    for i in range(len(out)):
        out[i] = (x0[i] - c0) ** 2 if odd else 0.0
    for j in range(odd, len(columns), 2):
        x0, x1, c0, c1 = columns[j, at:], columns[j + 1, at:], point[j], point[j + 1]
        for i in range(len(out)):
            out[i] += (x0[i] - c0) ** 2 + (x1[i] - c1) ** 2


@kernel
def _any_below(values: np.ndarray, bound: float) -> bool:
    """Counting vectorises, where a search that stops early would not."""
    count = 0
    for i in range(len(values)):
        count += values[i] < bound
    return count > 0


@kernel
def _nearest(queries: np.ndarray, columns: np.ndarray, best: np.ndarray, rows: np.ndarray) -> None:
    last = best.shape[1] - 1
    work = np.empty(_NEIGHBOUR_BLOCK)
    for at in range(0, columns.shape[1], _NEIGHBOUR_BLOCK):
        squares = work[: min(_NEIGHBOUR_BLOCK, columns.shape[1] - at)]
        for q in range(len(queries)):
            _squares(columns, queries[q], at, squares)
            bound = best[q, last]
            if not _any_below(squares, bound):
                continue
            for i in range(len(squares)):
                if squares[i] < bound:
                    place = last
                    while place > 0 and best[q, place - 1] > squares[i]:
                        best[q, place], rows[q, place] = best[q, place - 1], rows[q, place - 1]
                        place -= 1
                    best[q, place], rows[q, place] = squares[i], at + i
                    bound = best[q, last]


@kernel
def _prim(columns: np.ndarray, core: np.ndarray, edges: np.ndarray, lengths: np.ndarray) -> None:
    """Prim's algorithm. It reorders its inputs, to keep those outside the tree at the front."""
    p, n = columns.shape
    patient, link = np.arange(n), np.zeros(n, dtype=np.int64)
    reach, point, work = np.full(n, np.inf), np.empty(p), np.empty(_NEIGHBOUR_BLOCK)
    joined = 0
    for left in range(n - 1, 0, -1):
        newest, floor = patient[joined], core[joined]
        for j in range(p):
            point[j], columns[j, joined] = columns[j, joined], columns[j, left]
        patient[joined], link[joined] = patient[left], link[left]
        reach[joined], core[joined] = reach[left], core[left]
        joined, least = 0, np.inf
        for at in range(0, left, _NEIGHBOUR_BLOCK):
            squares = work[: min(_NEIGHBOUR_BLOCK, left - at)]
            _squares(columns, point, at, squares)
            cores, reaches, links = core[at:], reach[at : at + len(squares)], link[at:]
            for i in range(len(squares)):
                length = squares[i] if squares[i] > floor else floor
                length = length if length > cores[i] else cores[i]
                if length < reaches[i]:
                    reaches[i], links[i] = length, newest
            if _any_below(reaches, least):
                for i in range(len(reaches)):
                    if reaches[i] < least:
                        joined, least = at + i, reaches[i]
        edges[left - 1, 0], edges[left - 1, 1] = link[joined], patient[joined]
        lengths[left - 1] = least


@kernel
def condense(
    edges: np.ndarray, lengths: np.ndarray, levels: np.ndarray, least: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each cluster's parent and birth, and each patient's last cluster and distance of leaving.

    Edges are sorted by length, and those from ``levels[i]`` to ``levels[i + 1]`` are tied.
    Components grow one level at a time. One that reaches ``least`` patients starts a cluster,
    and so does one that joins two or more clusters.
    """
    n = len(edges) + 1
    link, size = np.arange(n), np.full(n, 1)
    cluster, met = np.full(n, -1), np.full(n, 0)  # per root: its cluster; those joined this level
    ring, ends = np.arange(n), np.full(2 * n, 0)  # ring: a root's patients with no cluster yet
    parent, birth = np.full(2 * n, -1), np.full(2 * n, np.inf)
    home, leaves = np.full(n, -1), np.full(n, np.inf)
    before = np.full(n, -1)
    count = 0
    for level in range(len(levels) - 1):
        first, stop, length = levels[level], levels[level + 1], lengths[levels[level]]
        for at in range(2 * first, 2 * stop):
            root = ends[at] = _root(link, edges[at // 2, at % 2])
            before[root], met[root] = cluster[root], cluster[root] >= 0
        for edge in range(first, stop):
            a, b = _root(link, edges[edge, 0]), _root(link, edges[edge, 1])
            link[b] = a
            size[a] += size[b]
            met[a] += met[b]
            cluster[a] = max(cluster[a], cluster[b])
        for at in range(2 * first, 2 * stop):
            part, root = ends[at], _root(link, ends[at])
            if size[root] >= least and met[root] != 1:
                cluster[root], met[root] = count, 1
                count += 1
            if before[part] >= 0:
                if before[part] != cluster[root]:
                    parent[before[part]], birth[before[part]] = cluster[root], length
            elif cluster[root] >= 0:
                while home[part] < 0:
                    home[part], leaves[part] = cluster[root], length
                    part = ring[part]
        for edge in range(first, stop):  # swapping two links splices two rings into one
            a, b = edges[edge, 0], edges[edge, 1]
            ring[a], ring[b] = ring[b], ring[a]
    return parent[:count], birth[:count], home, leaves


@kernel
def _root(link: np.ndarray, patient: int) -> int:
    while link[patient] != patient:
        link[patient] = link[link[patient]]
        patient = link[patient]
    return patient
