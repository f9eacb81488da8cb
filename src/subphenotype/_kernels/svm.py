"""Support-vector machines on a precomputed kernel, by dual coordinate descent (Hsieh et al., 2008).

A permutation test fits tens of thousands of small ones, where scikit-learn's overhead would
dominate. The bias is a constant in the kernel.
"""

import numpy as np

from subphenotype._kernels.jit import kernel

_TOLERANCE = 0.03  # on the projected gradient
_MAX_PASSES = 100


@kernel
def _machine(
    gram: np.ndarray, signs: np.ndarray, caps: np.ndarray, weights: np.ndarray, scores: np.ndarray
) -> None:
    """Fit signed dual ``weights`` to the rows whose sign is not 0, and score every row."""
    n = len(signs)
    weights[:] = 0
    scores[:] = 0
    order, count, state = np.empty(n, dtype=np.int64), 0, 1
    for i in range(n):
        order[count] = i
        count += signs[i] != 0
    for _ in range(_MAX_PASSES):
        worst = 0.0
        for at in range(count):
            # In a fixed order the descent crawls, so each pass shuffles (Park and Miller, 1988).
            state = state * 16807 % 2147483647
            other = at + state % (count - at)
            i = order[other]
            order[other], order[at] = order[at], i
            alpha, slack = weights[i] * signs[i], 1 - signs[i] * scores[i]
            moved = min(max(alpha + slack / gram[i, i], 0.0), caps[i])
            if abs(moved - alpha) > 1e-4:
                worst = max(worst, abs(slack))
                step = np.float32((moved - alpha) * signs[i])
                weights[i] += step
                row = gram[i]
                for j in range(n):
                    scores[j] += step * row[j]
        if worst < _TOLERANCE:
            break


@kernel
def vote(
    gram: np.ndarray, labelings: np.ndarray, held: np.ndarray, k: int, weights: np.ndarray
) -> np.ndarray:
    """For each labelling (0 to k - 1), the ``held`` rows' classes by one-against-one machines.

    The two classes of a machine weigh the same. ``weights`` receives the last labelling's, a row
    per pair of classes.
    """
    n = len(gram)
    predicted = np.zeros((len(labelings), len(held)), dtype=np.int64)
    signs, caps = np.zeros(n, dtype=np.float32), np.zeros(n, dtype=np.float32)
    scores, labels = np.zeros(n, dtype=np.float32), np.zeros(n, dtype=np.int64)
    for at in range(len(labelings)):
        sizes, votes = np.zeros(k + 1), np.zeros((len(held), k))
        for i in range(n):
            labels[i] = labelings[at, i]
        for i in held:
            labels[i] = k
        for i in range(n):
            sizes[labels[i]] += 1
        pair = 0
        for a in range(k):
            for b in range(a + 1, k):
                for i in range(n):
                    signs[i] = (labels[i] == a) - (labels[i] == b)
                    caps[i] = (sizes[a] + sizes[b]) / (2 * sizes[labels[i]])
                _machine(gram, signs, caps, weights[pair], scores)
                pair += 1
                for t in range(len(held)):
                    score = scores[held[t]]
                    votes[t, a if score > 0 else b] += 1 + 1e-4 * abs(score)  # margins break ties
        for t in range(len(held)):
            for c in range(k):
                if sizes[c] and (
                    votes[t, c] > votes[t, predicted[at, t]] or not sizes[predicted[at, t]]
                ):
                    predicted[at, t] = c
    return predicted
