"""Given labels, carried to new patients by a vote of their nearest labelled neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from subphenotype._kernels.distances import nearest
from subphenotype.cluster.medoids import patches, pooled_mean
from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray
from subphenotype.core.errors import FitError, require
from subphenotype.core.privacy import MIN_POOLED
from subphenotype.core.stored import Shape
from subphenotype.data.table import Table
from subphenotype.model.base import Method
from subphenotype.model.clusterer import SURE_PROBABILITY, FittedClusterer, Placement
from subphenotype.preprocessing.imputation.frozen import Impute, Imputer
from subphenotype.preprocessing.prepare import Encode, Encoding, Tame, Winsorization
from subphenotype.preprocessing.transform import require_width

_MAX_NEIGHBOURS = 1000
_ROWS_AT_ONCE = 5000
_SAME = 1e-9  # in standard deviations
_AVERAGED = 2 * MIN_POOLED  # patients, at least, behind each point of a shareable rule


@dataclass(frozen=True)
class GivenLabels(Method):
    """The method of a model whose labels were made elsewhere. It cannot be refitted."""

    @property
    def title(self) -> str:
        return "transfer"

    def learn(self, data: Any, seed: int) -> FittedClusterer:
        raise FitError(
            "This model transfers labels that were made elsewhere, so it cannot be refitted.",
            "Use the method that made them.",
        )


@dataclass(frozen=True)
class Stratified(GivenLabels):
    """The method of a ClustALL model: the depth, distance and clusterer that made it."""

    depth: int
    distance: str
    clusterer: str
    family: int = 0

    @property
    def title(self) -> str:
        return "clustall"


@dataclass(frozen=True, eq=False)
class Transfer(FittedClusterer):
    """The nearest ``neighbours`` members vote, once for each imputation of an incomplete row.

    Attributes
    ----------
    points, counts
        The distinct members, and how many at each are noise or in each cluster. Identical members
        vote together, so no order of the rows breaks their tie.
    centres
        Of noise and of each cluster. A patient's ``distance`` is to their cluster's.
    recognises
        Whether a patient identical to a member takes that label, whatever the vote.
    averaged
        Whether the points are averages, and so no patient's own.
    """

    taming: Winsorization
    imputer: Imputer
    encoding: Encoding
    points: Annotated[FloatArray, Shape("n", "p")]
    counts: Annotated[IntArray, Shape("n", "groups")]
    centres: Annotated[FloatArray, Shape("groups", "p")]
    neighbours: int = 1
    recognises: bool = False
    averaged: bool = False

    leaning = "their neighbours are mostly in cluster"

    @classmethod
    def of(cls, members: Table, labels: IntArray, k: int, seed: int) -> Self:
        """From patients who are noise or in clusters 1 to ``k``."""
        taming = Tame().learn(members, seed)
        winsorised = taming.apply(members)
        imputer, encoding = Impute().learn(winsorised, seed), Encode().learn(winsorised, seed)
        values = encoding.scores(imputer.apply(winsorised).values)
        points, places = np.unique(values, axis=0, return_inverse=True)
        counts = np.bincount(places.ravel() * (k + 1) + labels, minlength=len(points) * (k + 1))
        centres = [pooled_mean(values[labels == at], values.mean(axis=0)) for at in range(k + 1)]
        return cls(taming, imputer, encoding, points, counts.reshape(-1, k + 1), np.array(centres))

    def check(self) -> None:
        require_width(self.points, len(self.encoding.centre))
        require(
            1 <= self.neighbours <= _MAX_NEIGHBOURS
            and self.counts.size
            and self.counts.min() >= 0
            and self.counts.any(axis=1).all(),
            "The model has no neighbours to vote.",
        )

    @property
    def k(self) -> int:
        return len(self.centres) - 1

    @property
    def embeds_patients(self) -> bool:
        return not self.averaged

    @property
    def chosen(self) -> dict[str, Any]:
        return {"neighbours": self.neighbours}

    def poll(self, data: Table, sizes: Sequence[int]) -> tuple[FloatArray, IntArray, FloatArray]:
        """Some patients' vote, the label of any member identical to them, and their points.

        The vote is (sizes, patients, groups) shares, for neighbourhoods of each of ``sizes``.
        """
        winsorised = self.taming.apply(data)
        points = self.encoding.scores(self.imputer.apply(winsorised).values)
        distances, rows = nearest(points, self.points, min(max(sizes), len(self.points)))
        shares = self._shares(rows, sizes)
        incomplete = np.flatnonzero(np.isnan(winsorised.values).any(axis=1))
        if len(incomplete):
            imputed = self.imputer.draws(winsorised.take(incomplete))
            drawn = (self.encoding.scores(table.values) for table in imputed)
            near = (nearest(each, self.points, rows.shape[1])[1] for each in drawn)
            shares[:, incomplete] = np.mean([self._shares(each, sizes) for each in near], axis=0)
        known = self.counts[rows[:, 0]].argmax(axis=1)
        return shares, np.where(distances[:, 0] < _SAME, known, UNASSIGNED), points

    def place(self, data: Table) -> Placement:
        data = self._own_columns(data)
        blocks = np.split(np.arange(len(data)), range(_ROWS_AT_ONCE, len(data), _ROWS_AT_ONCE))
        parts = (self._decide(data.take(rows)) for rows in blocks)
        labels, distance, share = map(np.concatenate, zip(*parts, strict=True))
        return Placement(labels, distance, (share < SURE_PROBABILITY) | (labels == NOISE), share)

    def measure(self, data: Table, labels: IntArray) -> dict[str, float]:
        return {"neighbours": self.neighbours, "fitted_on": int(self.counts.sum())}

    def without_patients(self, data: Table, labels: IntArray) -> Self:
        """The nearest of some local averages of each cluster decides."""
        overall = np.average(self.points, axis=0, weights=self.counts.sum(axis=1))
        points, owners = [], []
        for label in np.flatnonzero(self.counts.sum(axis=0) >= MIN_POOLED):
            for part in patches(self.points.repeat(self.counts[:, label], axis=0), _AVERAGED):
                points.append(pooled_mean(part, overall))
                owners.append(label)
        counts = np.eye(self.k + 1, dtype=int)[owners or [self.counts.sum(axis=0).argmax()]]
        plain = replace(self, neighbours=1, recognises=False, averaged=True)
        return replace(plain, points=np.array(points or [overall]), counts=counts)

    def _own_columns(self, data: Table) -> Table:
        """The cohort that was labelled has other features too."""
        names = self.taming.schema.names
        if data.schema.names == names:
            return data
        if set(names) <= set(data.schema.names):
            return data.select(np.array([data.schema.names.index(name) for name in names]))
        return Table.conform(data, self.taming.schema)

    def _decide(self, data: Table) -> tuple[IntArray, FloatArray, FloatArray]:
        (shares,), known, points = self.poll(data, [self.neighbours])
        labels = np.where(self.recognises & (known != UNASSIGNED), known, shares.argmax(axis=1))
        distance = np.linalg.norm(points - self.centres[labels], axis=1)
        return labels, distance, shares[np.arange(len(labels)), labels]

    def _shares(self, rows: IntArray, sizes: Sequence[int]) -> FloatArray:
        votes = self.counts[rows].cumsum(axis=1)
        voters = self.counts.sum(axis=1)[rows].cumsum(axis=1)
        last = np.array([(voters[:, :-1] < size).sum(axis=1) for size in sizes])
        patients = np.arange(len(rows))
        return votes[patients, last] / voters[patients, last, None]
