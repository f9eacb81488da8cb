"""Placing a patient by the nearest medoid, or by the nearest average patient."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import require
from subphenotype.core.privacy import MIN_POOLED
from subphenotype.core.stored import Shape
from subphenotype.data.pairwise import DistancesToTraining, Pairwise, row_blocks
from subphenotype.data.table import Table
from subphenotype.metrics.validity import DistanceRows, centroid_indices, distance_indices
from subphenotype.model.clusterer import FittedClusterer, Placement
from subphenotype.preprocessing.distances import NumericDistance, TableDistance, pairwise
from subphenotype.preprocessing.scaling import Indicators, mean_and_sd
from subphenotype.preprocessing.transform import require_width

# The cohort's mean joins every average with this weight. It stands in where too few patients
# have a value, and keeps the average of identical patients from being their row.
_COHORT_WEIGHT = 1e-3


def pooled_mean(values: FloatArray, cohort_mean: FloatArray) -> FloatArray:
    """Each column's mean over its observed cells, if there are enough to hide any one."""
    counts = (~np.isnan(values)).sum(axis=0)
    offsets = np.where(counts >= MIN_POOLED, np.nansum(values - cohort_mean, axis=0), 0.0)
    return cohort_mean + offsets / (counts + _COHORT_WEIGHT)


def patches(points: FloatArray, least: int) -> Iterator[FloatArray]:
    """Halve along the widest column for as long as both halves keep ``least`` patients."""
    if len(points) < 2 * least:
        yield points
        return
    order = np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")
    for half in np.array_split(points[order], 2):
        yield from patches(half, least)


def as_pairwise(data: Table | Pairwise) -> Pairwise:
    """A table stands for its Euclidean distances."""
    return data if isinstance(data, Pairwise) else pairwise(data, "euclidean")


def validity(pairs: Pairwise, labels: IntArray) -> dict[str, float]:
    """The validity indices that these distances allow."""

    def among(rows: IntArray) -> DistanceRows:
        return pairs.take(rows).to(pairs.positions[rows]).__getitem__

    if isinstance(pairs.distance, NumericDistance) and pairs.distance.metric == "euclidean":
        points = pairs.points.values * np.sqrt(pairs.distance.schema.weights)
        return centroid_indices(points, labels)
    return distance_indices(among, labels)


@dataclass(frozen=True, eq=False)
class NearestExemplar(FittedClusterer):
    """One exemplar per cluster, found among ``fitted_on`` patients."""

    fitted_on: int

    @abstractmethod
    def distances(self, data: Any) -> FloatArray:
        """(patients, clusters) distances to the exemplars."""

    def place(self, data: Any) -> Placement:
        return Placement.nearest(self.distances(data))

    def label(self, data: Any) -> IntArray:
        return self.distances(data).argmin(axis=1) + 1

    def measure(self, data: Table | Pairwise, labels: IntArray) -> dict[str, float]:
        nearest = self.distances(data).min(axis=1)
        return {
            "cost": float(nearest.sum()),
            "medoid_distance": float(nearest.mean()),
            **validity(as_pairwise(data), labels),
            "fitted_on": self.fitted_on,
        }


@dataclass(frozen=True, eq=False)
class MedoidRows(NearestExemplar):
    """The medoids' own values, which are patients' rows."""

    distance: TableDistance
    medoids: Annotated[FloatArray, Shape("k", "p")]

    def check(self) -> None:
        require_width(self.medoids, len(self.distance.schema))

    @property
    def k(self) -> int:
        return len(self.medoids)

    @property
    def embeds_patients(self) -> bool:
        return True

    def distances(self, data: Table | Pairwise) -> FloatArray:
        return np.vstack([self.distance.compare(part, self.medoids) for part in value_blocks(data)])

    def without_patients(self, data: Table | Pairwise, labels: IntArray) -> "AveragePatients":
        return AveragePatients.of(self.distance, data, labels, self.medoids, self.fitted_on)


@dataclass(frozen=True, eq=False)
class AveragePatients(NearestExemplar):
    """Each cluster's means, and shares of each nominal level, in place of its medoid."""

    distance: TableDistance
    means: Annotated[FloatArray, Shape("k", "p")]

    @classmethod
    def of(
        cls,
        distance: TableDistance,
        data: Table | Pairwise,
        labels: IntArray,
        exemplars: FloatArray,
        fitted_on: int,
    ) -> Self:
        """A tiny cluster borrows the outsiders nearest to its row of ``exemplars``."""
        values = Indicators.of(distance.schema).expand(_values(data))
        cohort_mean = mean_and_sd(values)[0]
        means = []
        for cluster, apart in enumerate(MedoidRows(0, distance, exemplars).distances(data).T, 1):
            members = labels == cluster
            pool = np.lexsort((apart, ~members))[: max(members.sum(), MIN_POOLED)]
            means.append(pooled_mean(values[pool], cohort_mean))
        return cls(fitted_on, distance, np.array(means))

    def check(self) -> None:
        require_width(self.means, len(Indicators.of(self.distance.schema).source))

    @property
    def k(self) -> int:
        return len(self.means)

    def distances(self, data: Table | Pairwise) -> FloatArray:
        return np.vstack([self.distance.to_means(part, self.means) for part in value_blocks(data)])


@dataclass(frozen=True, eq=False)
class MedoidColumns(NearestExemplar):
    """The medoids of a bare matrix, known only by their places in it.

    Attributes
    ----------
    columns
        Their places among the ``n_training`` patients.
    positions
        Their places in the whole cohort, of which those patients may be a subset.
    checksum
        Of the medoids' rows there, so that no other matrix is mistaken for it.
    """

    n_training: int
    columns: Annotated[IntArray, Shape("k")]
    positions: Annotated[IntArray, Shape("k")]
    checksum: float

    @classmethod
    def of(cls, pairs: Pairwise, medoids: IntArray, fitted_on: int) -> Self:
        positions = pairs.positions[medoids]
        return cls(fitted_on, len(pairs), medoids, positions, pairs.checksum(positions))

    def check(self) -> None:
        require(
            ((self.columns >= 0) & (self.columns < self.n_training) & (self.positions >= 0)).all(),
            "The medoids are not among the training patients.",
        )

    @property
    def k(self) -> int:
        return len(self.columns)

    def distances(self, data: Pairwise | DistancesToTraining) -> FloatArray:
        self.require_own(data)
        return (
            data.to(self.positions) if isinstance(data, Pairwise) else data.matrix[:, self.columns]
        )

    def in_input_order(self, order: IntArray) -> Self:
        return replace(self, columns=order[self.columns])

    def require_own(self, data: Pairwise | DistancesToTraining) -> None:
        """Refuse distances to any patients but the training ones."""
        advice = (
            "This model was fitted on a matrix of distances. To assign patients, give it their "
            f"distances to its {self.n_training:,} training patients, in order, one row each."
        )
        if isinstance(data, DistancesToTraining):
            require(data.matrix.shape[1] == self.n_training, advice)
            return
        require(
            isinstance(data, Pairwise)
            and self.positions.max() < data.cohort_size
            and np.isclose(data.checksum(self.positions), self.checksum, rtol=1e-9, atol=0),
            advice,
        )


def value_blocks(data: Table | Pairwise, others: int = 0) -> list[FloatArray]:
    """The patients' values, in blocks small enough to compare with so many ``others``."""
    values = _values(data)
    return [values[rows] for rows in row_blocks(len(values), max(values.shape[1], others))]


def _values(data: Table | Pairwise) -> FloatArray:
    table = data.points if isinstance(data, Pairwise) else data
    require(isinstance(table, Table), "This model assigns patients from their features.")
    return table.values
