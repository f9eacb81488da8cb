"""Fitted clusterers that place a patient in a dense region, or call them noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.spatial.distance import cdist

from subphenotype._kernels.distances import nearest
from subphenotype.cluster.medoids import patches, pooled_mean
from subphenotype.core.arrays import NOISE, FloatArray, IntArray
from subphenotype.core.errors import require
from subphenotype.core.privacy import MIN_POOLED
from subphenotype.core.stored import Shape
from subphenotype.data.pairwise import row_blocks
from subphenotype.data.table import Table
from subphenotype.model.clusterer import FittedClusterer, Placement
from subphenotype.preprocessing.transform import require_width

# A cluster reaches as far as this percentile of its core distances (Dastgheyb's vignette).
SUPPORT_PERCENTILE = 95
_BALLS_PER_CLUSTER = 64
_SAME_ROW = 1e-12  # of the largest value: what rounding in earlier steps can leave


@dataclass(frozen=True, eq=False)
class DenseRegions(FittedClusterer):
    """A patient joins the nearest non-noise training patient's cluster, if within its support.

    Anyone else is noise, and counts as uncertain. A training patient keeps their label.
    ``distance`` is to the nearest other training patient in a cluster, so that it means the
    same for training and new patients.
    """

    points: Annotated[FloatArray, Shape("n", "p")]
    labels: Annotated[IntArray, Shape("n")]
    core: Annotated[FloatArray, Shape("n")]
    outlier_scores: Annotated[FloatArray, Shape("n")]
    persistence: Annotated[FloatArray, Shape("k")]

    def check(self) -> None:
        require(self.points.size > 0, "The density model holds no patients.")
        _require_labels(self.labels[self.labels != NOISE], self.k)

    @property
    def k(self) -> int:
        return len(self.persistence)

    @property
    def embeds_patients(self) -> bool:
        return True

    @cached_property
    def support(self) -> FloatArray:
        """How far noise (not at all) and each cluster reach beyond their training patients."""
        cores = (self.core[self.labels == cluster] for cluster in range(1, self.k + 1))
        return np.array([0.0, *(np.percentile(core, SUPPORT_PERCENTILE) for core in cores)])

    @cached_property
    def membership(self) -> FloatArray:
        """Per training patient, 1 - core distance / the cluster's largest, as in R's dbscan."""
        largest = np.zeros(self.k + 1)
        np.maximum.at(largest, self.labels, self.core)
        return (1 - self.core / np.maximum(largest[self.labels], 1e-300)) * (self.labels != NOISE)

    def place(self, data: Table) -> Placement:
        require_width(data.values, self.points.shape[1])
        same = _SAME_ROW * np.abs(self.points).max()
        noise = self.labels == NOISE
        members = np.flatnonzero(~noise) if self.k else np.arange(len(noise))
        distances, rows = nearest(data.values, self.points[members], 2)
        labels = self.labels[members[rows[:, 0]]]
        labels[distances[:, 0] > self.support[labels] + same] = NOISE
        is_member = distances[:, 0] <= same
        doubtful = np.flatnonzero((labels != NOISE) & ~is_member)
        was_noise = nearest(data.values[doubtful], self.points[noise], 1)[0][:, 0] <= same
        labels[doubtful[was_noise]] = NOISE
        distance = np.where(is_member & (len(members) > 1), distances[:, 1], distances[:, 0])
        return Placement(labels, distance, labels == NOISE)

    def diagnostics(self, data: Table, labels: IntArray) -> dict[str, np.ndarray]:
        """``membership`` and ``outlier_score`` (GLOSH), from the nearest training patient."""
        distance, row = (found[:, 0] for found in nearest(data.values, self.points, 1))
        # Beyond that patient's core distance, density falls as 1 / distance.
        falls = np.divide(
            self.core[row], distance, out=np.ones(len(row)), where=distance > self.core[row]
        )
        return {
            "membership": self.membership[row] * (labels != NOISE),
            "outlier_score": 1 - (1 - self.outlier_scores[row]) * falls,
        }

    def measure(self, data: Table, labels: IntArray) -> dict[str, float]:
        return {
            **({"persistence": float(self.persistence.mean())} if self.k else {}),
            "noise": float(np.mean(labels == NOISE)),
            "membership": float(self.membership.mean()),
            "outlier_score": float(self.outlier_scores.mean()),
            "fitted_on": len(self.points),
        }

    def without_patients(self, data: Table, labels: IntArray) -> "Balls":
        cohort_mean = self.points.mean(axis=0)
        if not self.k:
            return Balls(cohort_mean[None], np.zeros(1), np.array([NOISE]))
        centres, radii, clusters = [], [], []
        for cluster in range(1, self.k + 1):
            own = self.points[self.labels == cluster]
            for patch in patches(own, max(MIN_POOLED, len(own) // _BALLS_PER_CLUSTER)):
                pool = patch
                if len(patch) < MIN_POOLED:  # a tiny cluster borrows the nearest outsiders
                    distances = cdist(self.points, patch).min(axis=1)
                    pool = self.points[np.argsort(distances, kind="stable")[:MIN_POOLED]]
                centres.append(pooled_mean(pool, cohort_mean))
                spread = np.linalg.norm(patch - centres[-1], axis=1).max()
                radii.append(np.hypot(spread, self.support[cluster]))
                clusters.append(cluster)
        return Balls(np.array(centres), np.array(radii), np.array(clusters))


@dataclass(frozen=True, eq=False)
class Balls(FittedClusterer):
    """Dense regions covered by balls around averages. A patient outside them all is noise."""

    centres: Annotated[FloatArray, Shape("balls", "p")]
    radii: Annotated[FloatArray, Shape("balls")]
    clusters: Annotated[IntArray, Shape("balls")]

    def check(self) -> None:
        require(self.centres.size > 0, "The density model holds no regions.")
        _require_labels(self.clusters[self.clusters != NOISE], self.k)

    @property
    def k(self) -> int:
        return int(self.clusters.max())

    def place(self, data: Table) -> Placement:
        require_width(data.values, self.centres.shape[1])
        labels, distance = np.empty(len(data), dtype=int), np.empty(len(data))
        for rows in row_blocks(len(data), len(self.radii)):
            distances = cdist(data.values[rows], self.centres)
            inside = distances <= self.radii
            closest = np.where(inside, distances, np.inf).argmin(axis=1)
            labels[rows] = np.where(inside.any(axis=1), self.clusters[closest], NOISE)
            distance[rows] = distances.min(axis=1)
        return Placement(labels, distance, labels == NOISE)

    def measure(self, data: Table, labels: IntArray) -> dict[str, float]:
        return {"noise": float(np.mean(labels == NOISE))}


def _require_labels(labels: IntArray, k: int) -> None:
    found = np.unique(labels)
    require(
        len(found) == k and np.array_equal(found, np.arange(1, k + 1)),
        "The density model's labels do not match its clusters.",
    )
