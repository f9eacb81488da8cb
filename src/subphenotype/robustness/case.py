"""What an analysis of a cohort and its labels is given, and what it gives back."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from subphenotype.cluster.kmeans import KMeans
from subphenotype.core.arrays import UNASSIGNED, BoolArray, IntArray, sample_rows
from subphenotype.core.canonical import row_order
from subphenotype.core.eligibility import placeable
from subphenotype.core.errors import require
from subphenotype.core.executor import spawn
from subphenotype.core.method import Method
from subphenotype.core.model import Model
from subphenotype.core.nesting import (
    is_nested,
    places_within,
    renumbered,
    sample_by_subject,
    units_of,
)
from subphenotype.core.partition import Partition
from subphenotype.core.result import Result
from subphenotype.core.table import Table
from subphenotype.robustness.residualised import covariates_of, residualised, residualising
from subphenotype.transforms.pipeline import Pipeline
from subphenotype.transforms.prepare import Encode, Tame

_LEAST_SAMPLED = 10  # of each cluster, so that a sample loses none


def kmeans_for(k: int) -> Method:
    """The stand-in for a method that is unknown, or cannot be run again."""
    return Pipeline([Tame(), Encode()], KMeans(k=max(k, 1)), name="kmeans")


@dataclass(frozen=True, eq=False)
class Case:
    """A cohort, its partition, and the method that finds such a partition again.

    Attributes
    ----------
    stand_in : whether the groups came with no method, so that k-means takes its place.
    model : the one that gave the labels, if they are a model's.
    verdict : on these clusters, if it is known.
    """

    cohort: Table
    partition: Partition
    method: Method
    stand_in: bool = False
    seed: int = 0
    jobs: int | None = None
    model: Model | None = None
    verdict: str | None = None

    @classmethod
    def of(
        cls,
        cohort: Table | pd.DataFrame,
        given: Any,
        method: Method | None = None,
        seed: int = 0,
        jobs: int | None = None,
        beside: tuple[str, ...] = (),
    ) -> Self:
        """From a model, a solution, a method, labels or their column.

        A DataFrame's features are its model's, or else all but the labels and those ``beside``.
        """
        given = given.model if isinstance(getattr(given, "model", None), Model) else given
        column = (given,) if isinstance(given, str) else ()
        if isinstance(given, Model) and getattr(cohort, "trajectories", None) is None:
            require(
                given.schema, "This needs a model of features. Pass the model's labels instead."
            )
            assert given.schema is not None
            if not isinstance(cohort, Table):
                group = given.schema.group if given.schema.group in cohort else None
                cohort = Table(cohort, group=group, exclude="*")
            cohort = Table.conform(cohort, given.schema)
        table = cohort if isinstance(cohort, Table) else Table(cohort, exclude=(*column, *beside))
        table = table.without(table.matching(column, "the labels"), "labels")
        given = given.fit(table, seed) if isinstance(given, Method) else given
        partition = Partition.of(given, table)
        model = given if isinstance(given, Model) else None
        own = method or (model.method if model else None)
        return cls(table, partition, own or kmeans_for(partition.k), own is None, seed, jobs, model)

    @property
    def labels(self) -> IntArray:
        return self.partition.labels

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that the method residualises on."""
        return covariates_of(self.method)

    @property
    def has_features(self) -> bool:
        return len(self.cohort.schema) > 0

    @cached_property
    def seen(self) -> Table:
        """The cohort as the method sees it: residualised, if it does that."""
        return residualised(self.cohort, self.covariates, self.seed)

    def residualising(self, names: tuple[str, ...]) -> Self:
        """The case whose method also takes out these columns, which are then no features."""
        cohort = self.cohort.without(names, "residualised on")
        return replace(self, cohort=cohort, method=residualising(self.method, names))

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(spawn(self.seed, 1)[0])

    def take(self, rows: IntArray | BoolArray) -> Self:
        partition = replace(self.partition, labels=self.labels[rows])
        return replace(self, cohort=self.cohort.take(rows), partition=partition)

    def sample(self, most: int) -> Self:
        """The patients who have a label and enough features, or about ``most`` of them.

        They are in canonical order.
        """
        usable = (self.labels != UNASSIGNED) & placeable(self.cohort, "use")
        rows = row_order(self.cohort, usable)
        units, rng = renumbered(units_of(self.cohort)[rows]), self.rng()
        if is_nested(units):
            return self.take(rows[sample_by_subject(units, most, rng)])
        drawn = np.zeros(len(rows), dtype=bool)
        drawn[sample_rows(len(rows), most, rng)] = True
        labels = self.labels[rows]
        scarce = np.bincount(labels, drawn)[labels] < _LEAST_SAMPLED
        drawn[scarce] = places_within(labels[scarce], rng) < _LEAST_SAMPLED
        return self.take(rows[drawn])


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """What an analysis of a :class:`Case` found.

    Its tables go into a study's ``tables/`` under their own names. Those of one name are stacked,
    so any analysis can add rows to ``tests``.
    """

    partition: Partition

    def warnings(self) -> list[str]:
        """What the report's first screen must flag."""
        return []

    def patient_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that may not be shared."""
        return {}
