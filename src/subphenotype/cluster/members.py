"""Placing new patients by their nearest members, for methods with no model of their own."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np

from subphenotype.cluster.medoids import AveragePatients, MedoidColumns, validity, value_blocks
from subphenotype.cluster.tree import Tree
from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray, sample_rows
from subphenotype.core.errors import require
from subphenotype.core.stored import Shape
from subphenotype.data.pairwise import DistancesToTraining, Pairwise, row_blocks
from subphenotype.data.table import Table
from subphenotype.model.clusterer import FittedClusterer, Placement
from subphenotype.preprocessing.distances import TableDistance
from subphenotype.preprocessing.transform import require_width

_NEIGHBOURS = (50, 10, 3, 1)  # tried after whole clusters; the first of the best is kept
_MAX_TRIED = 500  # patients, to choose among those; also the most that compete to be a medoid
_SAME = 2e-6  # of a patient's largest distance: what single precision leaves of none
_MAX_PAIRS = 5e8  # a cohort that would need more comparisons is placed by fewer members
_MIN_KEPT = 100  # of each cluster
_THINNED = 500  # members, at least, that each imputation of a patient is compared with


@dataclass(frozen=True, eq=False)
class Members(FittedClusterer):
    """A patient joins the cluster whose nearest ``neighbours`` members are closest on average.

    A training patient keeps their label, and their ``distance`` is to the other members. Noise,
    if there is any, competes as one more group.

    Attributes
    ----------
    sizes
        The members of noise, then of each cluster. Members are kept in that order.
    metrics
        ``fitted_on``, ``rule_agreement`` (the share of members that the rule would give their own
        label if they were new) and the method's own.
    tree
        The hierarchy that was cut, if any, over the patients in the order of fitting.
    """

    sizes: Annotated[IntArray, Shape("groups")]
    neighbours: int
    metrics: dict[str, float]
    tree: Tree | None = field(default=None, kw_only=True, metadata={"saved": False})

    def check(self) -> None:
        require(
            self.k >= 1 and self.sizes[0] >= 0 and min(*self.sizes[1:], self.neighbours) >= 1,
            "The model's clusters have no members.",
        )

    @abstractmethod
    def to_members(self, data: Any) -> Iterator[FloatArray]:
        """(patients, members) distances, some patients at a time."""

    @property
    def k(self) -> int:
        return len(self.sizes) - 1

    @property
    def embeds_patients(self) -> bool:
        return True

    def place(self, data: Any) -> Placement:
        blocks = [
            _mean_distances(block, self.sizes, self.neighbours) for block in self.to_members(data)
        ]
        means, own = map(np.concatenate, zip(*blocks, strict=True))
        as_new = Placement.nearest(means)
        labels = np.where(own == UNASSIGNED, as_new.labels - 1, own)
        distance = np.nan_to_num(means[np.arange(len(labels)), labels], posinf=0)  # a singleton
        uncertain = as_new.uncertain | (labels != as_new.labels - 1) | (labels == NOISE)
        return Placement(labels, distance, uncertain)


@dataclass(frozen=True, eq=False)
class MemberRows(Members):
    """The members' own values."""

    distance: TableDistance
    rows: Annotated[FloatArray, Shape("n", "p")]

    def check(self) -> None:
        super().check()
        require_width(self.rows, len(self.distance.schema))
        require(len(self.rows) == self.sizes.sum(), "The model's members do not fit its clusters.")

    def to_members(self, data: Table | Pairwise) -> Iterator[FloatArray]:
        n_missing = np.isnan(self.rows).sum(axis=1)
        for values in value_blocks(data, len(self.rows)):
            block = self.distance.compare(values, self.rows)
            if n_missing.any():  # Gower's distance is 0 between rows that differ only in these
                block += 1e-12 * (np.isnan(values).sum(axis=1)[:, None] != n_missing)
            yield block

    def thinned(self) -> "MemberRows":
        step = max(len(self.rows) // _THINNED, 1)
        kept = [part[::step] for part in np.split(self.rows, self.sizes.cumsum()[:-1])]
        sizes, neighbours = np.array([*map(len, kept)]), -(-self.neighbours // step)
        return replace(self, rows=np.vstack(kept), sizes=sizes, neighbours=neighbours)

    def measure(self, data: Table | Pairwise, labels: IntArray) -> dict[str, float]:
        pairs = data if isinstance(data, Pairwise) else self.distance.apply(data)
        return validity(pairs, labels) | self.metrics

    def without_patients(self, data: Table | Pairwise, labels: IntArray) -> AveragePatients:
        firsts = self.rows[np.cumsum(self.sizes)[:-1]]
        return AveragePatients.of(self.distance, data, labels, firsts, len(self.rows))


@dataclass(frozen=True, eq=False)
class MemberColumns(Members):
    """The members of a bare matrix, by their places in it. Their labels make it patient-level.

    Attributes
    ----------
    medoids
        Each cluster's; they recognise the matrix, and are the rule that can be shared.
    columns, positions
        The members' places among the training patients and in the whole cohort.
    """

    medoids: MedoidColumns
    columns: Annotated[IntArray, Shape("n")]
    positions: Annotated[IntArray, Shape("n")]

    def check(self) -> None:
        super().check()
        require(
            (len(self.columns), self.medoids.k) == (self.sizes.sum(), self.k)
            and ((self.columns >= 0) & (self.columns < self.medoids.n_training)).all(),
            "The model's members are not among its training patients.",
        )

    def to_members(self, data: Pairwise | DistancesToTraining) -> Iterator[FloatArray]:
        self.medoids.require_own(data)
        for rows in row_blocks(len(data), len(self.columns)):
            if isinstance(data, Pairwise):
                yield data.take(np.arange(len(data))[rows]).to(self.positions)
            else:
                yield data.matrix[rows][:, self.columns].astype(float)

    def in_input_order(self, order: IntArray) -> Self:
        medoids = self.medoids.in_input_order(order)
        return replace(self, medoids=medoids, columns=order[self.columns])

    def measure(self, data: Pairwise, labels: IntArray) -> dict[str, float]:
        return validity(data, labels) | self.metrics

    def without_patients(self, data: Pairwise, labels: IntArray) -> MedoidColumns:
        return self.medoids


def members_rule(
    pairs: Pairwise, labels: IntArray, metrics: dict[str, float], tree: Tree | None = None
) -> Members:
    """The rule that extends ``labels`` to new patients, and to those that it has as -1."""
    rng = np.random.default_rng(0)
    fitted_on = int(np.sum(labels != UNASSIGNED))
    share = _MAX_PAIRS / len(pairs) / fitted_on
    groups = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    groups = [g[sample_rows(len(g), max(int(share * len(g)), _MIN_KEPT), rng)] for g in groups]
    rows, sizes = np.concatenate(groups), np.array([len(group) for group in groups])

    tried = rows[sample_rows(len(rows), _MAX_TRIED, rng)]
    block = pairs.take(tried).to(pairs.positions[rows])
    agreement = {}
    for count in (len(rows), *_NEIGHBOURS):
        placed = _mean_distances(block, sizes, count)[0].argmin(axis=1)
        agreement[count] = float(np.mean(placed == labels[tried]))
    best = max(agreement, key=agreement.__getitem__)
    metrics = {**metrics, "rule_agreement": agreement[best], "fitted_on": fitted_on}
    if isinstance(pairs.distance, TableDistance):
        values = pairs.take(rows).points.values
        return MemberRows(sizes, best, metrics, pairs.distance, values, tree=tree)
    medoids = np.array([_medoid(pairs, group, rng) for group in groups[1:]])
    shared = MedoidColumns.of(pairs, medoids, fitted_on)
    return MemberColumns(sizes, best, metrics, shared, rows, pairs.positions[rows], tree=tree)


def _medoid(pairs: Pairwise, group: IntArray, rng: np.random.Generator) -> int:
    candidates = group[sample_rows(len(group), _MAX_TRIED, rng)]
    return int(candidates[pairs.take(candidates).to(pairs.positions[group]).sum(axis=1).argmin()])


def _mean_distances(
    block: FloatArray, sizes: IntArray, neighbours: int
) -> tuple[FloatArray, IntArray]:
    """Mean distances to each group's nearest others, and the group of a patient who is a member."""
    ends = np.r_[0, np.cumsum(sizes)]
    own = ends.searchsorted(block.argmin(axis=1), side="right") - 1
    own[block.min(axis=1) > _SAME * block.max(axis=1)] = UNASSIGNED
    means = np.full((len(block), len(sizes)), np.inf)
    for group, (start, end) in enumerate(pairwise(ends)):
        part, is_member = block[:, start:end], own == group
        if end - start > neighbours:
            part = np.partition(part, neighbours, axis=1)
            total = part[:, :neighbours].sum(axis=1) + is_member * part[:, neighbours]
            means[:, group] = total / neighbours
        else:
            others = end - start - is_member
            np.divide(part.sum(axis=1), others, out=means[:, group], where=others > 0)
    return means, own
