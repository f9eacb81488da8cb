"""Many runs' labels, read as votes on which patients belong together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subphenotype.core.arrays import NOISE, FloatArray, IntArray
from subphenotype.core.pairwise import allocate, row_blocks
from subphenotype.kernels.coassignment import STEPS, consensus_rows, tally

AMBIGUOUS = (0.1, 0.9)  # Senbabaoglu, Michailidis and Li, 2014


@dataclass(frozen=True, eq=False)
class Tally:
    """The consensus of every pair, summed up for one partition (Monti and others, 2003).

    Pairs that no run sampled together are left out of every figure.

    Attributes
    ----------
    cdf : the share of pairs with a consensus of at most 0.01, 0.02, ..., 1.
    items : (patients, clusters) mean consensus with the cluster's other members.
    clusters : the mean consensus of the pairs within each cluster; NaN for a singleton.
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

    def tally(self, partition: IntArray) -> Tally:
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
            return Tally(histogram.cumsum() / histogram.sum(), means[np.argsort(order)], clusters)

    @cached_property
    def _bits(self) -> np.ndarray:
        labels = np.pad(self.labels, ((0, -len(self.labels) % 64), (0, 0)), constant_values=-1)
        digits = range(int(labels.max(initial=0)).bit_length())
        planes = [labels >= NOISE, labels > NOISE, *((labels >> d & 1) > 0 for d in digits)]
        words = [np.packbits(np.ascontiguousarray(p.T), axis=1).view(np.uint64).T for p in planes]
        return np.ascontiguousarray(np.stack(words, axis=1))
