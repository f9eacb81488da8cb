"""Refits compared with the solution that they put to the test."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import UNASSIGNED, FloatArray, IntArray
from subphenotype.core.data import Data
from subphenotype.core.errors import require
from subphenotype.core.method import Method
from subphenotype.core.model import Model
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.result import Result
from subphenotype.core.runs import Runs
from subphenotype.metrics.agreement import Contingency


@dataclass(frozen=True, eq=False)
class Reference:
    """A solution on a cohort, and the method that refits it."""

    method: Method
    data: Data
    labels: IntArray
    k: int
    own_refits: Runs | None = None
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, subject: Method | Model, cohort: Data | pd.DataFrame, seed: int) -> Self:
        """Fit a method to the cohort, or let a fitted model label it."""
        require(
            isinstance(subject, Method | Model),
            f"Pass a method, such as method('kmeans', k=3), or a fitted model, not {subject!r}.",
        )
        if isinstance(subject, Method):
            data = subject.inputs(cohort)
            model = subject.fit(data, seed)
            return cls(subject, data, model.labels, model.k, model.rule.own_refits(model.labels))
        if subject.schema is None:
            data = cohort if isinstance(cohort, Data) else Pairwise(cohort)
        else:
            conform = subject.takes.conform
            data = cohort if isinstance(cohort, Pairwise) else conform(cohort, subject.schema)
        data = subject.method.inputs(data)
        labels = subject.labels_of(data)
        is_training = subject.training is not None and np.array_equal(labels, subject.training)
        own = subject.rule.own_refits(labels) if is_training else None
        return cls(subject.method, data, labels, subject.k, own, subject.names)

    @cached_property
    def is_split(self) -> bool:
        """Whether there are two groups or more; a single one agrees with itself in any refit."""
        return int(np.count_nonzero(np.bincount(self.labels[self.labels != UNASSIGNED]))) > 1


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What every analysis of refits reads. Each measure is worked out on first use."""

    reference: Reference
    refits: Runs

    def named(self, names: tuple[str, ...]) -> Self:
        """The same comparison under a model's ``names``."""
        return replace(self, reference=replace(self.reference, names=names))

    @property
    def success_rate(self) -> float:
        """The share of refits that found a solution."""
        return self.refits.success_rate

    @property
    def reason(self) -> str:
        """Why the measures are NaN, or "" if they are not."""
        if not self.reference.is_split:
            return "The solution does not divide the patients, so agreement is undefined."
        if not self.success_rate:
            return f"All {len(self.refits):,} refits failed. {self.refits.commonest_failure}"
        return ""

    @cached_property
    def _crossings(self) -> list[Contingency]:
        labels = self.reference.labels
        compared = labels if self.reference.is_split else np.full_like(labels, UNASSIGNED)
        return [Contingency.of(compared, run) for run in self.refits.labels]

    @cached_property
    def _jaccards(self) -> pd.DataFrame:
        """(runs, clusters) matched Jaccard indices."""
        jaccards: FloatArray = np.full((len(self.refits), self.reference.k), np.nan)
        for row, crossing in zip(jaccards, self._crossings, strict=True):
            row[: len(crossing.jaccard)] = crossing.jaccard
        return pd.DataFrame(jaccards, columns=np.arange(1, self.reference.k + 1))

    @cached_property
    def _per_run(self) -> pd.DataFrame:
        crossings = self._crossings
        return pd.DataFrame(
            {
                "ari": [crossing.adjusted_rand for crossing in crossings],
                "jaccard": self._jaccards.mean(axis=1),
                "jaccard_min": self._jaccards.min(axis=1),
                "vi": [crossing.variation_of_information for crossing in crossings],
                "nmi": [crossing.normalized_mutual_information for crossing in crossings],
                "fowlkes_mallows": [crossing.fowlkes_mallows for crossing in crossings],
            }
        ).join(self.refits.status)

    def _failures_noted(self) -> str:
        failed = len(self.refits.failures)
        return f" {failed:,} of {len(self.refits):,} refits failed." if failed else ""
