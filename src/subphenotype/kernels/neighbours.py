"""Nearest neighbours and the minimum spanning tree, by exhaustive vectorised search.

``columns`` is always the reference patients as (features, patients), and distances are squared.
"""

import numpy as np

from subphenotype.kernels.jit import kernel

_BLOCK = 256  # reference patients that stay in the cache while every query passes them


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
    work = np.empty(_BLOCK)
    for at in range(0, columns.shape[1], _BLOCK):
        squares = work[: min(_BLOCK, columns.shape[1] - at)]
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
    reach, point, work = np.full(n, np.inf), np.empty(p), np.empty(_BLOCK)
    joined = 0
    for left in range(n - 1, 0, -1):
        newest, floor = patient[joined], core[joined]
        for j in range(p):
            point[j], columns[j, joined] = columns[j, joined], columns[j, left]
        patient[joined], link[joined] = patient[left], link[left]
        reach[joined], core[joined] = reach[left], core[left]
        joined, least = 0, np.inf
        for at in range(0, left, _BLOCK):
            squares = work[: min(_BLOCK, left - at)]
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
