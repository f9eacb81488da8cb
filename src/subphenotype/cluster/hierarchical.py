"""Hierarchical clustering."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from subphenotype.cluster.by_distance import ByDistance, DistanceName, SampleLabels
from subphenotype.cluster.tree import Tree
from subphenotype.data.pairwise import Pairwise
from subphenotype.model.base import require_choice, require_count
from subphenotype.model.clusterer import Ks

Linkage = Literal["ward", "average", "complete", "single", "divisive"]

_DIVISIONS = 16  # at least, so that there is a dendrogram to draw


@dataclass(frozen=True)
class Hierarchical(ByDistance):
    """A tree of clusters, cut where it has ``k`` branches. One tree serves every k.

    ``"ward"`` is R's ``ward.D2``, and ``"divisive"`` is DIANA (Kaufman and Rousseeuw, 1990).

    Examples
    --------
    >>> import subphenotype as sub
    >>> sub.Hierarchical(k=2, linkage="average").fit(sub.Pairwise([1, 9, 9, 8, 8, 2])).labels
    array([1, 1, 2, 2])
    """

    k: int = 2
    linkage: Linkage = "ward"
    distance: DistanceName = "euclidean"
    most_patients: int = 10_000

    def check(self) -> None:
        super().check()
        require_count("k", self.k)
        require_choice("linkage", self.linkage, get_args(Linkage))

    def divide(self, sample: Pairwise, ks: Ks, seed: int) -> SampleLabels:
        square = sample.to(sample.positions, np.float32)
        if self.linkage == "divisive":
            np.fill_diagonal(square, 0)
            tree = Tree.divided(square, max(_DIVISIONS, *(k or self.k for k in ks)))
        else:
            tree = Tree.merged(square, self.linkage)
        return SampleLabels(lambda k, _: tree.cut(k or self.k), tree)
