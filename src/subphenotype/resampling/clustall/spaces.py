"""An embedding's patients under each distance, and the algorithms to divide them.

These work on bare arrays, as the paper's protocol makes millions of fits.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from subphenotype._kernels.distances import gather
from subphenotype._kernels.kmeans import by_column, kmeans
from subphenotype._kernels.pam import add_differences, judge, one_minus, to_clusters
from subphenotype.cluster.pam import best_medoids
from subphenotype.cluster.tree import Agglomerative, Tree
from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.preprocessing.axes import spectrum
from subphenotype.resampling.clustall.embedding import VariableBlock

STARTS = 10  # of k-means for one stratification, shared among its imputations
# A finer k-means partition must cut the sum of squares this many times more than further ones do,
_ELBOW = 2.0
# and part its clusters by this many SDs. The halves of a normal cloud are 2.7 apart, of a flat 3.5.
_APART = 4.0


class Algorithm(NamedTuple):
    """A distance and a clusterer."""

    distance: str
    clusterer: str


ALGORITHMS = (
    Algorithm("correlation", "kmeans"),
    Algorithm("correlation", "hierarchical"),
    Algorithm("gower", "pam"),
    Algorithm("gower", "hierarchical"),
)
_FINER = ALGORITHMS[0]  # the one algorithm that may overrule the vote
PLAIN_ALGORITHMS = (Algorithm("euclidean", "kmeans"), Algorithm("euclidean", "hierarchical"))


@dataclass(frozen=True, eq=False)
class Space:
    """Patients' float32 distances, and for k-means their coordinates as ``by_column`` has them."""

    square: FloatArray
    columns: FloatArray

    def take(self, rows: IntArray) -> "Space":
        square = np.empty((len(rows), len(rows)), np.float32)
        gather(self.square, rows, rows, square)
        return Space(square, self.columns.take(rows, axis=1))


@dataclass(frozen=True)
class Divider:
    """Gives labels from 1 at each k. Where too few patients differ, it gives fewer clusters."""

    linkage: Agglomerative
    starts: int
    rng: np.random.Generator

    def __call__(self, algorithm: Algorithm, space: Space, ks: Sequence[int]) -> list[IntArray]:
        by_name = {"kmeans": self.kmeans, "pam": self.pam, "hierarchical": self.hierarchical}
        return by_name[algorithm.clusterer](space, ks)

    def choose(
        self, algorithms: Sequence[Algorithm], space: Space, ks: Sequence[int]
    ) -> list[IntArray]:
        """For each algorithm, the partition whose k wins the vote."""
        one_more = [*ks, ks[-1] + 1]
        tried = [self(each, space, one_more if each == _FINER else ks) for each in algorithms]
        judged = indices(space.square, [labels for each in tried for labels in each])
        chosen, by_algorithm = [], np.split(judged, [len(tried[0])])
        for algorithm, each, found in zip(algorithms, tried, by_algorithm, strict=True):
            at = vote(found[: len(ks)])
            chosen.append(each[finest(space, each, found, at) if algorithm == _FINER else at])
        return chosen

    def kmeans(self, space: Space, ks: Sequence[int]) -> list[IntArray]:
        def fit(k: int) -> IntArray:
            labels, wss = kmeans(space.columns, k, self.starts, self.rng)
            return labels[wss.argmin()] + 1 if np.isfinite(wss.min()) else fit(k - 1)

        return [fit(k) for k in ks]

    def pam(self, space: Space, ks: Sequence[int]) -> list[IntArray]:
        starts = (self.starts + 1) // 2  # swaps escape most of the traps that hold k-means
        found = (best_medoids(space.square, k, starts, self.rng) for k in ks)
        return [space.square[medoids].argmin(axis=0) + 1 for medoids in found]

    def hierarchical(self, space: Space, ks: Sequence[int]) -> list[IntArray]:
        tree = Tree.merged(space.square.copy(), self.linkage)
        return [tree.cut(min(k, tree.distinct)) for k in ks]


def spaces(embeddings: Iterable[list[VariableBlock]]) -> Iterator[dict[str, Space]]:
    """Each embedding by distance. They share memory, so each lasts until the next is made.

    Gower's distance is left as a sum, not a mean, which changes no partition. Neighbouring depths
    differ in a few blocks, so the sum is corrected rather than made anew.
    """
    before: list[VariableBlock] = []
    for blocks in embeddings:
        scores = np.vstack([block.scores for block in blocks])
        if not before:
            gower, correlation = np.empty((2, *scores.shape[1:] * 2), np.float32)
        kept = set(before) & set(blocks)
        changes = [(b, -1) for b in before if b not in kept] + [
            (b, 1) for b in blocks if b not in kept
        ]
        if len(changes) >= len(blocks):
            gower[:], changes = 0, [(b, 1) for b in blocks]
        _add_to_gower(gower, changes)
        before = blocks
        columns = _correlate(scores, correlation)
        yield {"correlation": Space(correlation, columns), "gower": Space(gower, columns[:0])}


def plain_space(variables: VariableBlock) -> dict[str, Space]:
    """The standardised variables under Euclidean distance, with no embedding."""
    points = variables.scores.T
    points = spectrum(points)[0] if points.shape[1] > len(points) else points
    products = points @ points.T
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return {"euclidean": Space(np.sqrt(squares.clip(0), dtype=np.float32), by_column(points))}


def indices(square: FloatArray, partitions: Sequence[IntArray]) -> FloatArray:
    """Per partition: the within/between index (low is good), Dunn's, and the mean silhouette.

    The first is Zhao and Franti's (2014) k * SSW / SSB. Correlation distance and Gower's are both
    squared Euclidean distances, so their sums are sums of squares.
    """
    labels = np.array(partitions, dtype=np.int64)
    ks = labels.max(axis=1)
    ends = np.concatenate([[0], ks.cumsum()])
    clusters = labels + ends[:-1, None] - 1
    sums, least, most = np.zeros((3, ends[-1], len(square)), np.float32)
    least[:] = np.inf
    to_clusters(square, clusters, np.lexsort(labels.astype(np.int8)), sums, least, most)
    found = judge(clusters, ends, sums, least, most)
    between = sums[: ends[1]].sum(dtype=float) / (2 * len(square)) - found[:, 0]
    found[:, 0] *= ks / np.maximum(between, 1e-30)
    return found


def vote(found: FloatArray) -> int:
    """The row that two of the :func:`indices` prefer, or else the middle one of their three."""
    return int(sorted([found[:, 0].argmin(), found[:, 1].argmax(), found[:, 2].argmax()])[1])


def finest(space: Space, partitions: Sequence[IntArray], found: FloatArray, voted: int) -> int:
    """The finest k-means partition that still parts real groups, or else the ``voted`` one.

    Where two unrelated groupings cross, the indices vote for the stronger alone, at every depth.
    The last partition only shows what one more cluster would gain, and is never chosen.
    """
    ks = np.array([labels.max() for labels in partitions])
    within = found[:, 0] / (found[:, 0] + ks)  # as a share of the total
    gains = -np.diff(within) / np.diff(ks).clip(1)
    for at in range(len(gains) - 1, voted, -1):
        at_elbow = gains[voted:at].min() > _ELBOW * np.abs(gains[at:]).max()
        if at_elbow and _are_apart(space.columns, partitions[at]):
            return at
    return voted


def holds_groups(variables: VariableBlock, ks: Sequence[int], seed: int) -> bool:
    """Whether k-means, at some k, divides the patients into clusters that all lie apart."""
    (space,) = plain_space(variables).values()
    partitions = Divider("average", STARTS, np.random.default_rng(seed)).kmeans(space, ks)
    return any(_are_apart(space.columns, labels) for labels in partitions)


def _are_apart(columns: FloatArray, labels: IntArray) -> bool:
    """Whether every two clusters are, along the line through their centres."""
    clusters = [columns[:, labels == c] for c in range(1, labels.max() + 1)]
    for a, b in combinations(clusters, 2):
        line = a.mean(axis=1) - b.mean(axis=1)
        if line @ line < _APART * np.sqrt(((line @ a).var() + (line @ b).var()) / 2):
            return False
    return True


def _add_to_gower(square: FloatArray, changes: list[tuple[VariableBlock, int]]) -> None:
    scores = np.vstack([block.scores for block, _ in changes])
    ranges = np.ptp(scores, axis=1)
    columns = by_column(scores.T)
    weights = np.zeros(len(columns), np.float32)
    weights[: len(ranges)] = np.concatenate([b.weights * sign for b, sign in changes]) / ranges
    add_differences(columns, weights, square)


def _correlate(scores: FloatArray, square: FloatArray) -> FloatArray:
    """Fill in 1 - the correlation of each pair of patients; give their row-standardised values."""
    centred = scores - scores.mean(axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    unit = (centred / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    np.matmul(unit.T, unit.copy(), out=square)  # a copy, as NumPy mirrors a symmetric one slowly
    one_minus(square)
    return by_column(unit.T)
