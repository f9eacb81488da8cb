"""A fitted method."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray, among, cluster_sizes
from subphenotype.core.assignment import Assignment
from subphenotype.core.channels import Channels
from subphenotype.core.data import Data
from subphenotype.core.dispatch import upward
from subphenotype.core.errors import FitError, require
from subphenotype.core.matrices import TrainingMatrix
from subphenotype.core.names import Naming, read_names, require_usable, titles_of
from subphenotype.core.pairwise import DistancesToTraining, Pairwise
from subphenotype.core.placing import PERCENTILES, as_found, assign, in_blocks
from subphenotype.core.portrait import Estimate, Portrait
from subphenotype.core.rule import Rule
from subphenotype.core.schema import Schema
from subphenotype.core.stored import Shape, Stored
from subphenotype.core.table import Table
from subphenotype.core.training import Training
from subphenotype.core.trajectories import Trajectories
from subphenotype.core.units.cohorts import checked, conformed, reasons_unlike, trusted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from subphenotype.core.method import Method


@dataclass(frozen=True, eq=False, repr=False)
class Model(Stored):
    """Assigns patients to the clusters that a method found, numbered by falling size.

    Attributes
    ----------
    schema : how to read new patients; ``None`` for a model of a bare distance matrix.
    numbers : the cluster number of each of the rule's own clusters.
    sizes : training patients per cluster.
    distances : every fifth percentile of the training patients' distances to their clusters.
    training : the training patients' labels. They are never saved.
    relabelled : the labels that :meth:`assign` gives them, if others; never saved either.
    noise : how many training patients are noise.
    matrix : for a model of a bare matrix, how to read new patients' rows of it.
    placed : the sizes that :meth:`assign` gives the training patients, if it relabels any.
    names : the name given to each cluster, or ""; empty until :meth:`rename` gives one.
    portrait : the training cohort's means and SDs by cluster, for ``validate``.
    outcomes : likewise, its outcomes, if the study that made the model named any.
    verdict : on the clusters in the training cohort, if a study judged them.
    """

    method: "Method"
    seed: int
    schema: Schema | None
    rule: Rule
    numbers: Annotated[IntArray, Shape("k")]
    sizes: Annotated[IntArray, Shape("k")]
    distances: Annotated[FloatArray, Shape("percentiles")]
    metrics: dict[str, float]
    training: IntArray | None = field(default=None, metadata={"saved": False})
    relabelled: IntArray | None = field(default=None, metadata={"saved": False})
    names: tuple[str, ...] = ()
    noise: int = 0
    matrix: TrainingMatrix | None = None
    placed: Annotated[IntArray | None, Shape("k")] = None
    portrait: Portrait | None = None
    outcomes: tuple[Estimate, ...] = ()
    verdict: Literal["none", "overlapping", "distinct"] | None = None

    @classmethod
    def from_rule(cls, method: "Method", rule: Rule, training: Training, seed: int) -> "Model":
        """Number and measure the clusters that ``rule`` makes of its training patients."""
        rows, patients = training.rows, training.patients
        placement = rule.locate(patients)
        found = rule.training_labels(placement.labels)
        sizes, placed = (cluster_sizes(each, rule.k) for each in (found, placement.labels))
        if not sizes.all():
            raise FitError(f"Only {np.count_nonzero(sizes)} of {rule.k} clusters hold a patient.")
        order = np.argsort(-sizes, kind="stable")
        numbers = np.argsort(order) + 1
        labels, relabelled = np.full((2, len(training.usable)), UNASSIGNED)
        labels[rows], relabelled[rows] = np.r_[NOISE, numbers][np.c_[found, placement.labels].T]
        exact = np.array_equal(labels, relabelled)
        return cls(
            method=method,
            seed=int(seed),
            schema=training.schema,
            rule=rule.in_input_order(training.order),
            numbers=numbers,
            sizes=sizes[order],
            distances=np.percentile(placement.distance, PERCENTILES),
            metrics=rule.measure(patients, found),
            training=labels,
            relabelled=None if exact else relabelled,
            noise=int(np.sum(labels == NOISE)),
            matrix=training.matrix,
            placed=None if exact else placed[order],
        )

    def check(self) -> None:
        require(
            sorted(self.numbers) == list(range(1, self.rule.k + 1)),
            "The cluster numbers do not match the rule's clusters.",
        )
        require(len(self.distances) == len(PERCENTILES), "The distance percentiles are cut.")
        require(len(self.names) in (0, self.k), "The names do not match the clusters.")
        require_usable(self.titles)
        require(
            not self.portrait or (self.schema and self.portrait.fits(self.schema, self.k)),
            "The training cohort's profiles do not match the clusters and features.",
        )
        require(
            all(0 <= at <= self.k for e in self.outcomes for at in (e.cluster, e.reference or 0)),
            "The training cohort's outcomes do not match the clusters.",
        )

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def name(self) -> str:
        """The method and its number of clusters, as in ``kmeans-3``."""
        return re.sub(r"\W+", "-", f"{self.method.title}-{self.k}")

    @property
    def titles(self) -> tuple[str, ...]:
        """What tables and figures call clusters 1 to k: ``Inflamed``, or ``Cluster 2``."""
        return titles_of(self.names, self.k)

    @property
    def labels(self) -> IntArray:
        """The training patients' clusters in input order; -1 is unassigned and 0 is noise."""
        if self.training is None:
            raise AttributeError("A saved model holds no training labels. Use assign().")
        return self.training

    @property
    def takes(self) -> Any:
        """The kind of data that the model assigns: ``Table`` or ``Trajectories``."""
        return Trajectories if isinstance(self.schema, Channels) else Table

    def assign(
        self,
        data: pd.DataFrame | Data,
        keep_columns: bool = False,
        until: float | None = None,
        convert: Mapping[str, str] | Sequence[str] | str = (),
    ) -> Assignment:
        """Place new patients. Nothing is learned from them, so each is placed as if alone.

        With ``keep_columns``, the table also holds every column of ``data``. With ``until``,
        trajectories are judged on that much time from their start, such as the first 4 hours.

        A cohort with a column in another unit is refused, and a patient far beyond anything in
        training gets no cluster. ``convert`` changes units, as in ``{"creatinine": "/88.4",
        "temp": "F-to-C"}``; ``"none"`` for a column, or for all, places the values as they are.
        """
        cohort = self.read(data, convert)
        if until is not None:
            require(self.takes is Trajectories, "until needs a model of trajectories.")
            cohort = cohort.until(until)
        assignment = assign(self, cohort.for_assigning)
        if not keep_columns:
            return assignment
        return assignment.beside(cohort if isinstance(cohort, Trajectories) else data)

    def label(self, data: pd.DataFrame | Data) -> IntArray:
        """The clusters alone, for patients of the training cohort: units are not checked."""
        cohort = self.read(data).for_assigning
        usable = self.method.can_place(cohort)
        own = np.concatenate(in_blocks(self.rule.label, cohort, usable))
        return among(np.r_[NOISE, self.numbers][own], usable, len(cohort))

    def labels_of(self, data: pd.DataFrame | Data) -> IntArray:
        """The clusters as they were found if these are the training patients, else as assigned."""
        cohort = self.read(data)
        assigned = self.label(cohort)
        own = self.training if self.relabelled is None else self.relabelled
        if own is not None and np.array_equal(assigned, own):
            return self.labels
        if self.schema:
            unlike = reasons_unlike(checked(cohort, self.schema, "The cohort"), self.schema)
            assigned[unlike != ""] = UNASSIGNED
        return assigned

    def assign_training(self, training: Data) -> Assignment:
        """As :meth:`assign` for the cohort that was fitted, whose clusters are :attr:`labels`."""
        assignment = self.assign(trusted(self.read(training), self.schema))
        return assignment if self.placed is None else as_found(self, assignment)

    def rename(self, names: Naming) -> "Model":
        """A copy whose clusters are named, as in ``{1: "Inflamed"}``; the others keep theirs."""
        given = read_names(names)
        for number in given:
            require(
                number <= self.k,
                f"There is no cluster {number} to name; this model's are 1 to {self.k}.",
            )
        merged = tuple(given.get(at, old) for at, old in enumerate(self.names or ("",) * self.k, 1))
        return replace(self, names=merged if any(merged) else ())

    def portraying(self, training: Data) -> "Model":
        """A copy that keeps a :class:`Portrait` of the cohort that it was fitted to."""
        if self.schema is None:
            return self
        return replace(self, portrait=Portrait.of(self.read(training), self.labels, self.k))

    def without_patients(self, training: Data) -> "Model":
        """A model safe to share that imitates this one, with its ``agreement`` as a metric."""
        patients = training.take(self.labels != UNASSIGNED)
        labels = self.rule.label(patients)
        rule = self.rule.without_patients(patients, labels)
        placement = rule.locate(patients)
        return replace(
            self,
            rule=rule,
            distances=np.percentile(placement.distance, PERCENTILES),
            metrics={**self.metrics, "agreement": float(np.mean(placement.labels == labels))},
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which :func:`subphenotype.load` reads."""
        upward("save")(self, path)

    def plot(self) -> "dict[str, Figure]":
        """Matplotlib figures of what the model learned, by name."""
        return upward("plot")(self)

    def __repr__(self) -> str:
        return f"<Model {self.method.title}: {self.k} clusters of sizes {self.sizes.tolist()}>"

    def read(self, data: Any, convert: object = ()) -> Any:
        """New patients in the form, and after ``convert`` the units, of the training ones."""
        if self.schema is None:
            require(not convert, "A matrix has no columns to convert.")
            if isinstance(data, Data) or self.matrix is None:
                return data
            return DistancesToTraining(data, self.matrix)
        if isinstance(data, Pairwise):
            require(data.schema, "This model assigns patients from their features.")
            data = data.points
        return conformed(data, self.schema, convert)
