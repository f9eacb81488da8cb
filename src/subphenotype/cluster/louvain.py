"""Communities in the network of patients' similarities."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.sparse import csr_array

from subphenotype.cluster.by_distance import ByDistance, DistanceName, Division
from subphenotype.cluster.modularity import FullGraph, NeighbourGraph
from subphenotype.core.arrays import NOISE, IntArray
from subphenotype.core.errors import FitError, require
from subphenotype.core.method import require_count
from subphenotype.core.pairwise import Pairwise, row_blocks
from subphenotype.core.sweep import Ks
from subphenotype.core.table import Table
from subphenotype.transforms.distances import pairwise

MOST_IN_FULL = 5000  # patients in a graph with every edge
MOST_BY_NEIGHBOURS = 30_000
_LEAST_CORRELATED = 3  # features; over two, every correlation is 1 or -1


@dataclass(frozen=True)
class Louvain(ByDistance):
    """Maximises modularity (Blondel and others, 2008), and so finds k itself.

    Edges weigh the correlation between two patients' rows, or a matrix's own similarities. Any
    other distance is subtracted from its mean. Negative weights count as positive ones do.

    Parameters
    ----------
    gamma : the resolution; a higher one gives more and smaller clusters.
    distance : by default ``"correlation"``, or ``"euclidean"`` with fewer than three features.
    neighbours : join each patient to only this many nearest, by edges of equal weight. That graph
        holds far more patients, but cuts a large group into several unless ``gamma`` is low.
    most_patients : by default 5,000, or 30,000 with ``neighbours``.

    Examples
    --------
    >>> import subphenotype as sub
    >>> sub.Louvain().fit(sub.Pairwise([1, 9, 9, 8, 8, 2])).k
    2
    """

    gamma: float = 1.0
    distance: DistanceName | None = None
    neighbours: int | None = None
    most_patients: int | None = None

    def check(self) -> None:
        super().check()
        require(
            isinstance(self.gamma, Real) and 0 < self.gamma < 1e6,
            f"gamma must be a positive number, such as 1, not {self.gamma!r}.",
        )
        if self.neighbours is not None:
            require_count("neighbours", self.neighbours)

    @property
    def sample_size(self) -> int:
        usual = MOST_BY_NEIGHBOURS if self.neighbours else MOST_IN_FULL
        return usual if self.most_patients is None else self.most_patients

    def compared(self, data: Table | Pairwise) -> Pairwise:
        if isinstance(data, Table) and not self.distance and len(data.schema) >= _LEAST_CORRELATED:
            return pairwise(data, "correlation")
        return super().compared(data)

    def divide(self, sample: Pairwise, ks: Ks, seed: int) -> Division:
        graph = self._graph(sample)
        return Division(
            lambda _, seed: graph.communities(seed),
            metrics=lambda labels: {"modularity": graph.modularity(labels)},
        )

    def judge(self, pairs: Pairwise, labels: IntArray) -> dict[str, float]:
        rows = np.flatnonzero(labels > NOISE)
        if len(rows) > self.sample_size:
            return {}
        return {"modularity": self._graph(pairs.take(rows)).modularity(labels[rows])}

    def _graph(self, sample: Pairwise) -> FullGraph | NeighbourGraph:
        n = len(sample)
        if self.neighbours:
            return NeighbourGraph(_nearest(sample, min(self.neighbours, n - 1)), self.gamma)
        weights = sample.to(sample.positions, np.float32)
        ceiling = sample.ceiling
        if ceiling is None:
            ceiling = weights.sum(dtype=float) / max(n * (n - 1), 1)
        if not (ceiling or weights.any()):
            raise FitError(
                "Every value in the matrix is 0, so no patient differs from another. Check the "
                "matrix, or choose features that vary."
            )
        np.subtract(np.float32(ceiling), weights, out=weights)
        np.fill_diagonal(weights, 0)
        return FullGraph.of(weights, self.gamma)


def _nearest(sample: Pairwise, count: int) -> csr_array:
    """An edge wherever either patient is among the other's ``count`` nearest."""
    n, everyone = len(sample), np.arange(len(sample))
    ends = np.empty((n, count), dtype=np.int64)
    for rows in row_blocks(n, n):
        block = sample.take(everyone[rows]).to(sample.positions, np.float32)
        np.fill_diagonal(block[:, rows], np.inf)
        ends[rows] = np.argpartition(block, count, axis=1)[:, :count]
    edges = csr_array((np.ones(ends.size, bool), (everyone.repeat(count), ends.ravel())), (n, n))
    return edges + edges.T
