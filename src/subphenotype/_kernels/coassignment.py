"""How often pairs of patients share a cluster, from their labels packed into bits.

``bits`` is (words, planes, patients), with a run in each bit of a word. Plane 0 says whether the
run sampled the patient, plane 1 whether it put them in a cluster, and the rest spell its number.
"""

import numpy as np

from subphenotype._kernels.jit import kernel

STEPS = 100  # of the distribution function, as in ConsensusClusterPlus


@kernel
def _ones(word: np.uint64) -> np.uint64:
    """The compiler turns this into the processor's own count of bits."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def consensus_rows(bits: np.ndarray, first: int, undefined: float, out: np.ndarray) -> None:
    """Times together over times both sampled, for the patients from ``first`` on."""
    words, planes, n = bits.shape
    same = np.empty(n, dtype=np.uint64)
    together, both = np.empty(n, dtype=np.int32), np.empty(n, dtype=np.int32)
    for row in range(len(out)):
        i, target = first + row, out[row]
        for j in range(n):
            together[j] = both[j] = 0
        for w in range(words):
            sampled, clustered = bits[w, 0], bits[w, 1]
            own_sampled, own_clustered = sampled[i], clustered[i]
            for j in range(n):
                both[j] += np.int32(_ones(own_sampled & sampled[j]))
                same[j] = own_clustered & clustered[j]
            for plane in range(2, planes):
                digits, own = bits[w, plane], bits[w, plane, i]
                for j in range(n):
                    same[j] &= ~(own ^ digits[j])
            for j in range(n):
                together[j] += np.int32(_ones(same[j]))
        for j in range(n):
            target[j] = together[j] / both[j] if both[j] else undefined


@kernel
def tally(
    block: np.ndarray, first: int, ends: np.ndarray, means: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Sum up rows of consensus between patients sorted into groups that stop at ``ends``.

    Fills each row's ``means`` and ``counts`` over the other patients of each group, and returns
    how many of the pairs below the diagonal lie in each step of (0, 1], with 0 in the first.
    """
    histogram = np.zeros((4, STEPS), dtype=np.int64)  # in four parts, lest each wait on the last
    for r in range(len(block)):
        row = block[r]
        row[first + r] = np.nan
        for group in range(len(ends) - 1):
            part, total, count = row[ends[group] : ends[group + 1]], 0.0, 0
            for j in range(len(part)):
                total += part[j] if part[j] == part[j] else 0.0
                count += part[j] == part[j]
            means[r, group], counts[r, group] = total / count, count
        for j in range(first + r):
            if row[j] == row[j]:
                histogram[j & 3, int(row[j] * STEPS - 3e-5)] += 1  # less what rounding can add
    return histogram
