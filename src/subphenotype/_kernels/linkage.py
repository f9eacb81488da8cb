"""Building trees from a float32 matrix of distances."""

import numpy as np

from subphenotype._kernels.jit import kernel

SINGLE, COMPLETE, AVERAGE, WARD = range(4)
_MAGNITUDE = 0x7FFFFFFF  # the bits of a float32 but its sign, and more than any finite one's


@kernel
def agglomerate(
    square: np.ndarray, sizes: np.ndarray, linkage: int, merges: np.ndarray, heights: np.ndarray
) -> None:
    """The nearest-neighbour chain (Murtagh, 1983). It overwrites ``square`` and ``sizes``.

    Merge ``t`` joins cluster ``merges[t, 1]`` to ``merges[t, 0]``, whose row then stands for both.
    Writing a column would miss the cache at every cell, so a merge writes its row alone, and
    other rows catch up when they are next read.
    """
    n = len(square)
    bits = square.view(np.int32)
    hidden = np.zeros(n, dtype=np.int32)
    merged_at, current_to = np.full(n, -1), np.zeros(n, dtype=np.int64)
    chain, on_chain = np.empty(n, dtype=np.int64), np.zeros(n, dtype=np.bool_)
    length = done = 0
    while done < n - 1:
        if length == 0:
            chain[0], on_chain[0], length = 0, True, 1  # row 0 outlives every merge
        top, below = chain[length - 1], chain[max(length - 2, 0)]
        for row in (top, below):
            for t in range(current_to[row], done):
                if merged_at[merges[t, 0]] == t:
                    square[row, merges[t, 0]] = square[merges[t, 0], row]
            current_to[row] = done
        hidden[top] = _MAGNITUDE
        nearest = _least(bits[top], hidden)
        hidden[top] = 0
        if length == 1 or (square[top, nearest] < square[top, below] and not on_chain[nearest]):
            chain[length], on_chain[nearest] = nearest, True
            length += 1
            continue
        kept, gone, gap = min(top, below), max(top, below), square[top, below]
        for part in (kept, gone):  # rounding must not put a merge below its parts
            gap = max(gap, heights[merged_at[part]]) if merged_at[part] >= 0 else gap
        _combine(square[kept], square[gone], sizes, kept, gone, gap, linkage)
        merges[done, 0], merges[done, 1], heights[done] = kept, gone, gap
        merged_at[kept], merged_at[gone], hidden[gone] = done, -1, _MAGNITUDE
        on_chain[top] = on_chain[below] = False
        length, done = length - 2, done + 1
        current_to[kept] = done


@kernel
def _least(bits: np.ndarray, hidden: np.ndarray) -> int:
    """Non-negative floats order as their bits do, and a minimum of integers vectorises."""
    least = np.int64(2**63 - 1)
    for j in range(len(bits)):
        least = min(least, np.int64((bits[j] & _MAGNITUDE) | hidden[j]) << 32 | j)
    return int(least & _MAGNITUDE)


@kernel
def _combine(
    a: np.ndarray, b: np.ndarray, sizes: np.ndarray, kept: int, gone: int, gap: float, linkage: int
) -> None:
    """Lance and Williams's update of row ``a``. Ward's works on squared distances."""
    size_a, size_b = sizes[kept], sizes[gone]
    for j in range(len(a)):
        x, y = a[j], b[j]
        low = x if x < y else y
        if linkage == SINGLE:
            value = low
        elif linkage == COMPLETE:
            value = y if x < y else x
        elif linkage == AVERAGE:
            value = x + (y - x) * size_b / (size_a + size_b)
        else:
            total = size_a + size_b + sizes[j]
            value = ((size_a + sizes[j]) * x + (size_b + sizes[j]) * y - sizes[j] * gap) / total
        a[j] = value if value > low else low
    sizes[kept] += size_b


@kernel
def splinter(square: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, float]:
    """Who leaves a cluster when it divides (Kaufman and Rousseeuw, 1990), and its diameter."""
    m = len(members)
    to_rest, to_leavers, leaves = np.zeros(m), np.zeros(m), np.zeros(m, dtype=np.bool_)
    diameter = 0.0
    for i in range(m):
        row, total = square[members[i]], 0.0
        for j in range(m):
            total += row[members[j]]
            diameter = max(diameter, row[members[j]])
        to_rest[i] = total
    for left in range(m - 1):
        mover, most = -1, 0.0
        for i in range(m):
            pull = to_rest[i] / (m - left - 1) - to_leavers[i] / max(left, 1)
            if pull > most and not leaves[i]:
                mover, most = i, pull
        if mover < 0:
            break
        leaves[mover], row = True, square[members[mover]]
        for i in range(m):
            to_rest[i] -= row[members[i]]
            to_leavers[i] += row[members[i]]
    return leaves, diameter
