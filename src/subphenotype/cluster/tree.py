"""A hierarchy of clusters, cut by the order of its merges."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from subphenotype._kernels import linkage as kernels
from subphenotype.cluster.kmeans import too_few_distinct
from subphenotype.core.arrays import FloatArray, IntArray

Agglomerative = Literal["single", "complete", "average", "ward"]

_CODES = {
    "single": kernels.SINGLE,
    "complete": kernels.COMPLETE,
    "average": kernels.AVERAGE,
    "ward": kernels.WARD,
}


@dataclass(frozen=True, eq=False)
class Tree:
    """Read from the top: each branch is named for one of its patients, and leaves a parent's.

    Attributes
    ----------
    parents
        Per patient, the patient whose branch theirs leaves.
    order
        The patients whose branches are known, from the root down.
    heights
        Where each of those but the root leaves.
    """

    parents: IntArray
    order: IntArray
    heights: FloatArray

    @classmethod
    def merged(
        cls, square: FloatArray, linkage: Agglomerative, counts: IntArray | None = None
    ) -> Self:
        """From float32 distances, which are overwritten. A row stands for ``counts`` patients.

        Ward's linkage is that of SciPy, and R's ``ward.D2``.
        """
        n = len(square)
        sizes = np.ones(n, np.float32) if counts is None else counts.astype(np.float32)
        unit = np.float32(square[0].max() or 1)  # so that squares neither overflow nor vanish
        if linkage == "ward":
            for first in range(0, n, 16):  # a few rows at a time stay in the cache
                rows, own = square[first : first + 16], sizes[first : first + 16, None]
                np.square(np.divide(rows, unit, out=rows), out=rows)
                if counts is not None:
                    rows *= 2 * own * sizes / (own + sizes)
        merges, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1, np.float32)
        kernels.agglomerate(square, sizes, _CODES[linkage], merges, heights)
        parents = np.zeros(n, np.int64)
        parents[merges[:, 1]] = merges[:, 0]
        down = np.argsort(heights, kind="stable")[::-1]
        heights = np.sqrt(heights) * unit if linkage == "ward" else heights
        return cls(parents, np.r_[0, merges[down, 1]], heights[down].astype(float))

    @classmethod
    def divided(cls, square: FloatArray, branches: int) -> Self:
        """DIANA: divide the widest cluster until there are so many ``branches``."""
        parents, order, heights = np.zeros(len(square), np.int64), [0], []

        def planned(members: IntArray) -> tuple[float, IntArray, IntArray]:
            leaves, diameter = kernels.splinter(square, members)
            stays = leaves == leaves[0]
            return diameter, members[stays], members[~stays]

        clusters = [planned(np.arange(len(square)))]
        while len(order) < branches:
            widest = max(range(len(clusters)), key=lambda at: clusters[at][0])
            diameter, staying, leaving = clusters.pop(widest)
            if not len(leaving):
                break
            parents[leaving[1:]] = leaving[0]
            order.append(leaving[0])
            heights.append(diameter)
            clusters += [planned(staying), planned(leaving)]
        return cls(parents, np.array(order), np.array(heights))

    @property
    def distinct(self) -> int:
        """The most clusters that a cut can give without parting identical patients."""
        return 1 + int(np.count_nonzero(self.heights))

    def top(self, count: int) -> tuple[list[int], IntArray, IntArray]:
        """The ``count`` highest branches: an order to draw them in, their sizes and parents."""
        branches = self.cut(count) - 1
        parents, leaves = branches[self.parents[self.order[:count]]], [0]
        for branch in range(1, count):
            leaves.insert(leaves.index(parents[branch]) + 1, branch)
        return leaves, np.bincount(branches), parents

    def cut(self, k: int) -> IntArray:
        """Exactly ``k`` clusters, however heights tie, numbered from the root down."""
        if k > self.distinct:
            raise too_few_distinct(k)
        roots, numbers = self.parents.copy(), np.zeros(len(self.parents), np.int64)
        roots[self.order[:k]], numbers[self.order[:k]] = self.order[:k], np.arange(1, k + 1)
        while not (labels := numbers[roots]).all():
            roots = roots[roots]
        return labels
