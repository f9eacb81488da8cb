"""The verdict from the structure test and the density-gap test, and its explanation."""

from collections.abc import Sequence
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
    cohort : Cohort
        The patients, with the covariates regressed out of their embedding.
    covariates : tuple of str
        The columns that were regressed out.
    evidence : Evidence
        The result of the structure test.
    seed : int
        Seeds the density-gap test.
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
        """Reuse the ``evidence`` of a structure test, for the same cohort or a part of it."""
        return cls(_residualised(cohort, covariates, seed), covariates, evidence, seed)

    @cached_property
    def gap_test(self) -> DensityGapTest:
        """The density-gap test, on every row and on the columns that the structure test used."""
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


@dataclass(frozen=True, eq=False, repr=False)
class StructureTest(Result):
    """The result of :func:`structure_test`: whether a cohort has subgroups at all.

    Attributes
    ----------
    verdict : {"none", "overlapping", "distinct"}
        No evidence of subgroups; subgroups with no gap between them; or subgroups with a gap.
    p_value : float
        Of the hypothesis that the cohort is one population with its margins and correlations.
    evidence : Evidence
        The cohort's and the null's within-cluster sums of squares.
    gaps : Gaps
        The density-gap test of each pair of clusters in a quick default solution.
    """

    evidence: Evidence
    gaps: Gaps

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.evidence, self.gaps)

    @property
    def p_value(self) -> float:
        return self.evidence.p_value

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables ``structure``, by space and k, and ``gaps``, by pair of clusters."""
        return {"structure": self.evidence.table, "gaps": self.gaps.table}

    def headline(self) -> str:
        """The verdict in a few sentences."""
        return explanation(self.evidence, self.gaps)


def verdict_of(evidence: Evidence, gaps: Gaps) -> Verdict:
    """``none`` without evidence of structure; else ``distinct`` if a gap parts the clusters."""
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
            f"of a continuum. {_power_sentence(evidence.detectable)}"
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
    untested = _too_small(gaps.untested, partition)
    if verdict == "none":
        return (
            f"No evidence of subgroups. {more}, but no gap was shown between the clusters, and a "
            "distance can bend one population into such lumps. Only the features behind this "
            f"matrix could show overlapping subgroups.{untested}"
        )
    if verdict == "overlapping":
        return (
            f"Overlapping subgroups. {more}, but no gap was shown between the clusters. They can "
            f"serve as strata; they are not shown to be separate types.{untested}"
        )
    sides = _sides(gaps, partition)
    return f"Distinct subgroups. {more}, and a gap in density separates {sides}.{untested}"


def _residualised(cohort: Cohort, covariates: tuple[str, ...], seed: int) -> Cohort:
    return cohort.with_embedding(residualised(cohort.embedding, covariates, seed))


def _power_sentence(detectable: float | None) -> str:
    """A sentence on the separation that the test had the power to detect."""
    if detectable is None or np.isinf(detectable):
        return "This sample could have missed even well-separated groups."
    return (
        f"Two equal groups about {detectable:g} SD apart would usually have been detected; "
        "closer or smaller ones could have been missed."
    )


def _sides(gaps: Gaps, partition: Partition | None) -> str:
    """What the gaps separate, among the clusters that were tested."""
    if gaps.all_separated:
        return "the two clusters" if len(gaps.islands) == 2 else "each cluster from the others"
    sides = []
    for island in gaps.islands:
        tested = [cluster for cluster in island if cluster not in gaps.untested]
        named = _named(tested, partition)
        sides.append(named if len(tested) == 1 else f"{named} (which overlap)")
    return " from ".join(sides) if len(sides) == 2 else f"these from each other: {'; '.join(sides)}"


def _too_small(untested: Sequence[int], partition: Partition | None) -> str:
    """A further sentence, after a space, on any clusters that were too small to test."""
    if not untested:
        return ""
    return f" There are too few patients in {_named(untested, partition)} to test for a gap."


def _named(clusters: Sequence[int], partition: Partition | None) -> str:
    """``cluster 1`` or ``clusters 1 and 2``, or the names that the user gave them."""
    if partition and partition.names:
        noun, words = "", [partition.titles[cluster - 1] for cluster in clusters]
    else:
        own = partition.own if partition else ()
        noun = "cluster " if len(clusters) == 1 else "clusters "
        words = [str(own[cluster - 1] if own else cluster) for cluster in clusters]
    if len(words) == 1:
        return f"{noun}{words[0]}"
    return f"{noun}{', '.join(words[:-1])} and {words[-1]}"
