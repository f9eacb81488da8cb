"""Many runs' labels as votes on pairs of patients, and the partition that they give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subphenotype._kernels.coassignment import STEPS, consensus_rows, tally
from subphenotype.cluster.louvain import FullGraph
from subphenotype.cluster.tree import Agglomerative, Tree
from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray, sample_rows
from subphenotype.core.errors import FitError
from subphenotype.core.executor import spawn
from subphenotype.data.pairwise import allocate, row_blocks

AMBIGUOUS = (0.1, 0.9)  # Senbabaoglu, Michailidis and Li, 2014

CHANCE_QUANTILE = 0.95  # the largest of millions of permuted pairs would often be 1
_PERMUTED = 300  # patients
_RUNS_PER_ROUND = 10
_MAX_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class VoteCounts:
    """The consensus of every pair, summed up for one partition (Monti and others, 2003).

    Pairs that no run sampled together are left out of every figure.

    Attributes
    ----------
    cdf
        The share of pairs with a consensus of at most 0.01, 0.02, ..., 1.
    items
        (patients, clusters) mean consensus with the cluster's other members.
    clusters
        The mean consensus of the pairs within each cluster; NaN for a singleton.
    """

    cdf: FloatArray
    items: FloatArray
    clusters: FloatArray

    @property
    def area(self) -> float:
        return float(self.cdf.mean())

    @property
    def pac(self) -> float:
        """The proportion of ambiguous pairs."""
        low, high = (self.cdf[round(end * STEPS) - 1] for end in AMBIGUOUS)
        return float(high - low)


@dataclass(frozen=True, eq=False)
class Votes:
    """(runs, patients) ``labels``: negative where not sampled. Noise is together with nobody."""

    labels: IntArray

    def take(self, patients: IntArray) -> "Votes":
        return Votes(self.labels[:, patients])

    def matrix(self, undefined: float = np.nan) -> FloatArray:
        """Every pair's consensus, in float32: times together over times both sampled."""
        out = allocate((self.labels.shape[1],) * 2, np.float32, "The consensus matrix")
        consensus_rows(self._bits, 0, undefined, out)
        return out

    def collapsed(self) -> tuple["Votes", IntArray, IntArray]:
        """One patient for each history of labels, each patient's history, and their counts."""
        histories = np.ascontiguousarray(self.labels.T)
        keys = histories.view(f"V{histories.shape[1] * histories.itemsize}").ravel()
        _, first, history = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(first)  # input order, so that ties break as they would uncollapsed
        history = np.argsort(order)[history]
        return self.take(first[order]), history, np.bincount(history)

    def tally(self, partition: IntArray) -> VoteCounts:
        order, n = np.argsort(partition, kind="stable"), len(partition)
        ends = partition[order].searchsorted(np.arange(NOISE, partition.max() + 1), side="right")
        bits, histogram = self.take(order)._bits, np.zeros(STEPS)
        means, counts = np.empty((2, n, len(ends) - 1))
        for rows in row_blocks(n, n):
            block = np.empty((len(order[rows]), n), np.float32)
            consensus_rows(bits, rows.start, np.nan, block)
            histogram += tally(block, rows.start, ends, means[rows], counts[rows]).sum(axis=0)
        counts *= partition[order, None] == np.arange(1, len(ends))
        with np.errstate(invalid="ignore"):
            clusters = np.nansum(means * counts, axis=0) / counts.sum(axis=0)
            return VoteCounts(
                histogram.cumsum() / histogram.sum(), means[np.argsort(order)], clusters
            )

    @cached_property
    def _bits(self) -> np.ndarray:
        labels = np.pad(self.labels, ((0, -len(self.labels) % 64), (0, 0)), constant_values=-1)
        digits = range(int(labels.max(initial=0)).bit_length())
        planes = [labels >= NOISE, labels > NOISE, *((labels >> d & 1) > 0 for d in digits)]
        words = [np.packbits(np.ascontiguousarray(p.T), axis=1).view(np.uint64).T for p in planes]
        return np.ascontiguousarray(np.stack(words, axis=1))


def of_the_clustered(votes: Votes, finish: Callable[[Votes], IntArray]) -> IntArray:
    """Finish among the patients that most runs put in a cluster.

    Those that most runs call noise are noise, and those that no run sampled are -1.
    """
    sampled, clustered = (np.sum(votes.labels >= least, axis=0) for least in (NOISE, 1))
    labels = np.where(sampled > 0, NOISE, UNASSIGNED)
    members = np.flatnonzero(2 * clustered > sampled)
    if not len(members):
        raise FitError("Most runs call every patient noise, so there is no consensus to find.")
    labels[members] = finish(votes.take(members))
    return labels


def by_tree(votes: Votes, k: int, linkage: Agglomerative, seed: int) -> IntArray:
    """Cut a tree of 1 - consensus (Monti and others, 2003).

    A pair that was never sampled together gets the consensus expected by chance.
    """
    distinct, history, counts = votes.collapsed()
    square = distinct.matrix(undefined=float(_by_chance(votes, seed).mean()))
    tree = Tree.merged(np.subtract(1, square, out=square), linkage, counts)
    return tree.cut(k)[history]


def by_network(votes: Votes, seed: int) -> IntArray:
    """Cluster what exceeds chance with Louvain, until its runs agree (Bassett and others, 2013)."""
    for round_seed in spawn(seed, _MAX_ROUNDS):
        distinct, history, counts = votes.collapsed()
        # Pairs that are always together are kept, even where chance would do as much.
        chance = np.quantile(_by_chance(votes, round_seed), CHANCE_QUANTILE).clip(max=1 - 1e-6)
        weights, sizes = distinct.matrix(undefined=0.0), counts.astype(np.float32)
        for rows in row_blocks(*weights.shape):
            weights[rows] *= (weights[rows] > chance) * sizes * sizes[rows, None]
        np.fill_diagonal(weights, sizes * (sizes - 1))
        graph = FullGraph.of(weights, gamma=1.0)
        runs = [graph.communities(each) for each in spawn(round_seed, _RUNS_PER_ROUND)]
        votes = Votes(np.array(runs)[:, history])
        if len(votes.collapsed()[2]) == min(run.max() for run in runs):
            break
    return max(runs, key=graph.modularity)[history]


def _by_chance(votes: Votes, seed: int) -> FloatArray:
    """Some pairs' consensus once each run's labels are permuted."""
    rng = np.random.default_rng(seed)
    rows = sample_rows(votes.labels.shape[1], _PERMUTED, rng)
    pairs = Votes(rng.permuted(votes.labels[:, rows], axis=1)).matrix()
    defined = pairs[np.tri(len(rows), k=-1, dtype=bool) & ~np.isnan(pairs)]
    return defined if len(defined) else np.zeros(1)
