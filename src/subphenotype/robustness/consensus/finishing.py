"""From votes on pairs to one partition."""

from collections.abc import Callable

import numpy as np

from subphenotype.cluster.modularity import FullGraph
from subphenotype.cluster.tree import Agglomerative, Tree
from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray, sample_rows
from subphenotype.core.errors import FitError
from subphenotype.core.executor import spawn
from subphenotype.core.pairwise import row_blocks
from subphenotype.robustness.consensus.votes import Votes

CHANCE_QUANTILE = 0.95  # the largest of millions of permuted pairs would often be 1
_PERMUTED = 300  # patients
_RUNS_PER_ROUND = 10
_MOST_ROUNDS = 20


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
    for round_seed in spawn(seed, _MOST_ROUNDS):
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
