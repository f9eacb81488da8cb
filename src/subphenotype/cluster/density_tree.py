"""The condensed tree of HDBSCAN* and its flat clusters (Campello and others, 2015)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.kernels.density_tree import condense

# Edges this close in length are tied, and are cut together whatever the order of the rows.
TIE = 1e-9


@dataclass(frozen=True)
class DensityTree:
    """Nested clusters, children before parents, so that the whole cohort is last.

    Attributes
    ----------
    parent, birth : per cluster, the one that it splits from and the distance at which it does.
    home, leaves : per patient, the last cluster they are in and the distance at which they leave.
    """

    parent: IntArray
    birth: FloatArray
    home: IntArray
    leaves: FloatArray

    @classmethod
    def of(cls, edges: IntArray, lengths: FloatArray, least: int) -> Self:
        """From a minimum spanning tree; a cluster has ``least`` patients or more."""
        order = np.argsort(lengths)
        lengths = lengths[order]
        # Duplicates would be infinitely dense; they count as twice as dense as anything else.
        positive = lengths[lengths > TIE * np.median(lengths) + 1e-12 * lengths[-1]]
        lengths = np.maximum(lengths, positive[0] / 2 if len(positive) else 1.0)
        levels = np.flatnonzero(np.r_[True, np.diff(lengths) > TIE * lengths[1:], True])
        return cls(*condense(edges[order], lengths, levels, least))

    def persistence(self) -> FloatArray:
        """Each cluster's excess of mass: over its patients, the span of 1 / distance in it."""
        count = len(self.parent)
        sizes = np.bincount(self.home, minlength=count)
        mass = np.bincount(self.home, 1 / self.leaves, minlength=count)
        for cluster, parent in enumerate(self.parent[:-1]):
            sizes[parent] += sizes[cluster]
            mass[parent] += sizes[cluster] / self.birth[cluster]
        return mass - sizes / self.birth

    def select(self, epsilon: float) -> IntArray:
        """For each cluster, the chosen one that holds it, or -1. The whole cohort is never chosen.

        The choice maximises total persistence. A cluster that splits off within ``epsilon`` then
        gives way to its parent (Malzer and Baum, 2020).
        """
        own, root = self.persistence(), len(self.parent) - 1
        below = np.zeros(root + 1)
        for cluster, parent in enumerate(self.parent[:-1]):
            below[parent] += max(own[cluster], below[cluster])
        wanted = own >= below
        for cluster, parent in enumerate(self.parent[:-1]):
            wanted[parent] |= self.birth[cluster] < epsilon
        chosen = np.full(root + 1, -1)
        for cluster in range(root - 1, -1, -1):
            above = chosen[self.parent[cluster]]
            chosen[cluster] = cluster if above < 0 and wanted[cluster] else above
        return chosen

    def outlier_scores(self) -> FloatArray:
        """GLOSH: how far each patient's density falls short of the peak beneath their cluster."""
        densest = np.full(len(self.parent), np.inf)
        np.minimum.at(densest, self.home, self.leaves)
        for cluster, parent in enumerate(self.parent[:-1]):
            densest[parent] = min(densest[parent], densest[cluster])
        return 1 - densest[self.home] / self.leaves
