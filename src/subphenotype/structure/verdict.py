"""The verdict, and what it means in plain words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, cast

import numpy as np
import pandas as pd

from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.result import Result
from subphenotype.core.significance import p_text
from subphenotype.data.cohort import Cohort
from subphenotype.data.eligibility import Missing, placeable
from subphenotype.data.pairwise import Pairwise
from subphenotype.model.partition import Partition
from subphenotype.preprocessing.residualize import residualised
from subphenotype.structure.copula_test import Evidence, copula_test
from subphenotype.structure.density_gaps import DensityGapTest, Gaps
from subphenotype.structure.sample import without_subject_means

Verdict = Literal["none", "overlapping", "distinct"]


@dataclass(frozen=True, eq=False)
class VerdictTests:
    """A cohort's one structure test, and the density-gap test of any labels of it.

    Attributes
    ----------
    cohort : the patients, with the ``covariates`` regressed out of their embedding.
    """

    cohort: Cohort
    covariates: tuple[str, ...]
    evidence: Evidence
    seed: int

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        covariates: tuple[str, ...] = (),
        *,
        missing: Missing = "use",
        null_draws: int,
        seed: int,
        jobs: int | None,
        power: bool = True,
    ) -> Self:
        """Make the structure test, on the patients who have enough values."""
        usable = placeable(cohort.embedding, missing)
        tested = whole = _residualised(cohort, covariates, seed)
        if not usable.all():
            tested = _residualised(cohort.take(usable), covariates, seed)
        evidence = copula_test(
            tested.embedding,
            matrix=cast(Pairwise, tested.features) if cohort.matrix_kind else None,
            draws=null_draws,
            seed=seed,
            jobs=jobs,
            power=power,
        )
        return cls(whole, covariates, evidence, seed)

    @classmethod
    def with_evidence(
        cls, cohort: Cohort, covariates: tuple[str, ...], evidence: Evidence, seed: int
    ) -> Self:
        """For a cohort, or a part of one, whose structure test has been made."""
        return cls(_residualised(cohort, covariates, seed), covariates, evidence, seed)

    @cached_property
    def gap_test(self) -> DensityGapTest:
        """Where gaps are sought: among every row, but in the space of the structure test."""
        table = self.cohort.embedding
        tested = without_subject_means(table) if self.evidence.within else table
        return DensityGapTest(tested, self.seed, without=self.evidence.derived)

    def gaps(self, labels: IntArray) -> Gaps:
        """The density-gap test of each pair of clusters, among patients with enough values."""
        usable = placeable(self.cohort.embedding, "use")
        return self.gap_test.gaps(np.where(usable, labels, UNASSIGNED))

    def verdict(self, labels: IntArray) -> Verdict:
        """The verdict on these clusters."""
        return verdict_of(self.evidence, self.gaps(labels))


def _residualised(cohort: Cohort, covariates: tuple[str, ...], seed: int) -> Cohort:
    return cohort.with_embedding(residualised(cohort.embedding, covariates, seed))


def verdict_of(evidence: Evidence, gaps: Gaps) -> Verdict:
    """The cohort's one structure test comes first; then the solution's own gaps."""
    if (
        not evidence.significant
        or evidence.categories
        or (evidence.needs_gap and not gaps.distinct)
    ):
        return "none"
    return "distinct" if gaps.distinct else "overlapping"


def explanation(evidence: Evidence, gaps: Gaps, partition: Partition | None = None) -> str:
    """The verdict in a few sentences for a clinician, in the names that the ``partition`` has."""
    p = p_text(evidence.p_value)
    verdict = verdict_of(evidence, gaps)
    if not evidence.significant:
        return (
            "No evidence of subgroups. One population with the same distributions and "
            f"correlations explains these patients as well ({p}), so any clusters may be slices "
            f"of a continuum. {_reach(evidence.detectable)}"
        )
    more = f"These patients are more clustered than one smooth population would be ({p})"
    if partition is not None and partition.k < 2:
        return f"No subgroups found by this method. {more}, but it did not divide them."
    if evidence.categories and gaps.distinct:
        return (
            "No evidence of subgroups. This matrix has the sharp cuts that yes/no features or "
            "categories leave, such as sex. They break up even one population, and the matrix "
            "alone cannot tell that from subgroups. Analyse the features behind it."
        )
    if verdict == "none":
        return (
            f"No evidence of subgroups. {more}, but no gap was shown between the clusters, and a "
            "distance can bend one population into such lumps. Only the features behind this "
            "matrix could show overlapping subgroups."
        )
    if verdict == "overlapping":
        return (
            f"Overlapping subgroups. {more}, but no gap was shown between the clusters. They can "
            "serve as strata; they are not shown to be separate types."
        )
    return f"Distinct subgroups. {more}, and a gap in density separates {_sides(gaps, partition)}."


def _reach(detectable: float | None) -> str:
    if detectable is None or np.isinf(detectable):
        return "This sample could have missed even well-separated groups."
    return (
        f"Two equal groups about {detectable:g} SD apart would usually have been detected; "
        "closer or smaller ones could have been missed."
    )


def _sides(gaps: Gaps, partition: Partition | None) -> str:
    if gaps.all_separated:
        return "the two clusters" if len(gaps.islands) == 2 else "each cluster from the others"
    own, one, many = (partition.own if partition else ()), "cluster ", "clusters "
    if partition and partition.names:
        own, one, many = partition.titles, "", ""
    sides = [
        f"{one}{island[0]}"
        if len(island) == 1
        else f"{many}{', '.join(map(str, island[:-1]))} and {island[-1]} (which overlap)"
        for island in ([own[c - 1] if own else c for c in each] for each in gaps.islands)
    ]
    return " from ".join(sides) if len(sides) == 2 else f"these from each other: {'; '.join(sides)}"


@dataclass(frozen=True, eq=False, repr=False)
class StructureTest(Result):
    """The evidence against the null, and the gaps in a quick default solution."""

    evidence: Evidence
    gaps: Gaps

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.evidence, self.gaps)

    @property
    def p_value(self) -> float:
        return self.evidence.p_value

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"structure": self.evidence.table, "gaps": self.gaps.table}

    def headline(self) -> str:
        return explanation(self.evidence, self.gaps)
