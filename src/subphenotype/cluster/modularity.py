"""Graphs, their modularity, and Louvain's search for its maximum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.memory import require_memory
from subphenotype.kernels.louvain import pool, settle, sweep, sweep_sparse

_MOST_SWEEPS = 200
_FEW = 256  # communities, whose pooled rows are worth keeping
_ROUNDING = 1e-6  # of the mean weight of an edge
_ROWS = 32  # at a time, to stay in the cache


@dataclass(frozen=True, eq=False)
class FullGraph:
    """A modularity matrix, in units such that the graph's edges weigh ``total`` in all."""

    gains: FloatArray
    total: float

    @classmethod
    def of(cls, weights: FloatArray, gamma: float) -> Self:
        """From signed float32 ``weights``, which are overwritten.

        Negative weights count as positive ones do, each sign against its own null model (Gomez,
        Jensen and Arenas, 2009): ``negative_sym`` in the Brain Connectivity Toolbox.
        """
        blocks = [slice(first, first + _ROWS) for first in range(0, len(weights), _ROWS)]
        net = weights.sum(axis=1).astype(float)
        gross = np.concatenate([np.abs(weights[rows]).sum(axis=1) for rows in blocks])
        strengths = np.array([gross + net, gross - net]) / 2
        shares = strengths / np.maximum(strengths.sum(axis=1, keepdims=True), 1e-300)
        left, right = (gamma * shares.T * [1, -1]).astype(np.float32), strengths.astype(np.float32)
        for rows in blocks:
            weights[rows] -= left[rows] @ right
        return cls(weights, float(strengths.sum()))

    def modularity(self, labels: IntArray) -> float:
        """Q of communities numbered from 1; 0 in a graph with no edge."""
        return float(np.trace(_between(self.gains, labels - 1)) / (self.total or 1))

    def communities(self, seed: int) -> IntArray:
        """Move nodes, merge communities, and repeat until neither helps."""
        rng, n = np.random.default_rng(seed), len(self.gains)
        least = _ROUNDING * self.total / n**2
        labels = _moved(self.gains, np.arange(n), rng, least)
        for _ in range(_MOST_SWEEPS):
            count = labels.max() + 1
            if count == n:
                break
            merged = FullGraph(_between(self.gains, labels), self.total).communities(seed + 1) - 1
            if merged.max() + 1 == count:
                break
            labels = _moved(self.gains, merged[labels], rng, least)
        return labels + 1


@dataclass(frozen=True, eq=False)
class NeighbourGraph:
    """Unweighted ``edges``, as a symmetric sparse matrix."""

    edges: Any
    gamma: float

    def modularity(self, labels: IntArray) -> float:
        return self._pooled(labels - 1).modularity(np.arange(labels.max()) + 1)

    def communities(self, seed: int) -> IntArray:
        rng, labels = np.random.default_rng(seed), np.arange(self.edges.shape[0])
        starts, ends = self.edges.indptr.astype(np.int64), self.edges.indices.astype(np.int64)
        _until_still(
            lambda: sweep_sparse(starts, ends, labels, rng.permutation(len(labels)), self.gamma)
        )
        labels = _renumbered(labels)
        return self._pooled(labels).communities(seed)[labels]

    def _pooled(self, labels: IntArray) -> FullGraph:
        count = int(labels.max()) + 1
        require_memory(4 * count**2, f"Merging {count:,} communities", "Use more neighbours.")
        weights = np.zeros((count, count), np.float32)
        np.add.at(weights, tuple(labels[side] for side in self.edges.nonzero()), 1)
        return FullGraph.of(weights, self.gamma)


def _moved(gains: FloatArray, labels: IntArray, rng: np.random.Generator, least: float) -> IntArray:
    """``labels``, from 0, once no node gains by moving."""
    n = len(gains)
    for _ in range(_MOST_SWEEPS):
        if labels.max() < _FEW:
            pulls = np.zeros((labels.max() + 2, n))  # the last is empty, for a node to leave to
            pool(gains, labels, pulls)
            _until_still(lambda: settle(gains, labels, rng.permutation(n), least, pulls))  # noqa: B023
            break
        if not sweep(gains, labels, rng.permutation(n), least):
            break
        labels = _renumbered(labels)
    return _renumbered(labels)


def _between(gains: FloatArray, labels: IntArray) -> FloatArray:
    """The gains summed over each pair of communities."""
    count = int(labels.max()) + 1
    require_memory(16 * count * len(gains), f"Merging {count:,} communities", "Lower gamma.")
    rows, cells = np.zeros((count, len(gains))), np.zeros((count, count))
    pool(gains, labels, rows)
    pool(np.ascontiguousarray(rows.T, dtype=np.float32), labels, cells)
    return cells.astype(np.float32)


def _until_still(move: Callable[[], int]) -> None:
    for _ in range(_MOST_SWEEPS):
        if not move():
            return


def _renumbered(labels: IntArray) -> IntArray:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
