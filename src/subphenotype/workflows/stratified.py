"""What ``clustall`` returns: a study whose solutions are the representative stratifications."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.clinical.patient_map import View
from subphenotype.clinical.signatures.signature import Signature, signature_of
from subphenotype.cluster.transfer import Stratified
from subphenotype.core.arrays import UNASSIGNED, IntArray, cluster_sizes
from subphenotype.core.assignment import with_ids
from subphenotype.core.eligibility import placeable, reasons_unplaced
from subphenotype.core.errors import listing, require
from subphenotype.core.executor import serial_blas
from subphenotype.core.names import Naming
from subphenotype.core.nesting import units_of
from subphenotype.core.table import Table
from subphenotype.robustness.case import Case
from subphenotype.robustness.clustall.bootstrap import BootstrapStability
from subphenotype.robustness.clustall.ensemble import Search, by_falling_size
from subphenotype.robustness.clustall.protocol import THRESHOLDS, Protocol
from subphenotype.robustness.clustall.selection import Stratifications
from subphenotype.robustness.explore import Exploration
from subphenotype.robustness.residualised import residualised
from subphenotype.robustness.verdict.gaps import Gaps, Terrain
from subphenotype.robustness.verdict.judgement import Verdict, explanation, terrain_of, verdict_of
from subphenotype.robustness.verdict.structure import Evidence
from subphenotype.transforms.imputation.imputations import Imputations, too_empty
from subphenotype.workflows.analyses import warnings_of
from subphenotype.workflows.cautions import cautions
from subphenotype.workflows.options import Options
from subphenotype.workflows.solutions import likeliest_gaps, solution_of
from subphenotype.workflows.study import Solution, Study

_CHOICE = "Stratifications with a gap come first, and then those that most methods agree on."
_NO_STRATIFICATION = "no robust stratification"


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedStudy(Study):
    """A :class:`Study` with a solution for each representative, or with none.

    Attributes
    ----------
    stratifications : all that were made, with their stability, groups and representatives.
    places : each solution's row among those.
    """

    stratifications: Stratifications
    places: tuple[int, ...]
    stratifying: "Stratifying"

    def with_thresholds(self, **thresholds: Any) -> "StratifiedStudy":
        """The study under other :class:`Thresholds`. No stratification or bootstrap is redone."""
        for name in thresholds:
            require(
                name in THRESHOLDS, f'"{name}" is none of the thresholds: {listing(THRESHOLDS)}.'
            )
        found, options = self.stratifications, self.stratifying.options
        found = replace(found, thresholds=replace(found.thresholds, **thresholds))
        options = replace(options, set=options.set | thresholds)
        with serial_blas():
            return replace(self.stratifying, options=options).study(found)

    @property
    def verdict(self) -> Verdict:
        """The first solution's, or with none the cohort's."""
        return (
            super().verdict if self.solutions else verdict_of(self.evidence, self.stratifying.gaps)
        )

    @cached_property
    def assignments(self) -> pd.DataFrame:
        if self.solutions:
            return super().assignments
        reasons = self.stratifying.reasons
        table = pd.DataFrame({"reason": np.where(reasons == "", _NO_STRATIFICATION, reasons)})
        blank = table.reindex(columns=["cluster", "probability", "distance", "fit", "reason"])
        ids = pd.Series(self.cohort.ids, name=self.cohort.id_column or "row")
        return with_ids(ids, blank.astype({"cluster": "Int64"}))

    @cached_property
    def maps(self) -> list[View]:
        """Each solution on the first two principal components of its own embedding."""
        search, labels = self.stratifying.search, self.stratifying.rows
        rows = np.unique(units_of(search.imputations[0]), return_index=True)[1]  # a subject once
        views = []
        for solution, place in zip(self.solutions, self.places, strict=True):
            points = search.map(int(self.stratifications.table["depth"][place]))
            views.append(View(("PC 1", "PC 2"), points[rows], solution.labels[labels[rows]]))
        return views

    @cached_property
    def overview(self) -> pd.DataFrame:
        """A row per solution, with how it was made and how well its model transfers it."""
        own = self.stratifications.table.loc[list(self.places)].reset_index(drop=True)
        signatures: list[Any] = [s.analyses["signature"] for s in self.solutions]
        made = own[["depth", "distance", "clusterer", "group_size"]].assign(
            signature=[", ".join(each.variables) for each in signatures],
            transfer_accuracy=[each.accuracy for each in signatures],
        )
        return super().overview.join(made)

    def _searched(self) -> dict[str, pd.DataFrame]:
        own, names = self.stratifications.tables(), [s.name for s in self.solutions]
        own["candidates"] = own["candidates"].assign(solution=pd.Series(names, self.places, object))
        return own

    def headline(self) -> str:
        if self.solutions:
            return super().headline()
        cohort, why = (
            explanation(self.evidence, self.stratifying.gaps),
            self.stratifications.headline(),
        )
        if not self.evidence.significant:
            return f"{cohort} {why}"
        return (
            f"No robust stratification. {why} Yet these patients are more clustered than one "
            f"smooth population would be (p = {self.p_value:.3f}), and the verdict is "
            f"{self.verdict}: another method may find the subgroups."
        )

    def rename(self, names: Naming, solution: int = 0) -> Study:
        return super().rename(names, solution) if self.solutions else self

    def _main_table(self) -> pd.DataFrame:
        return self.overview if self.solutions else self.stratifications.table


@dataclass(frozen=True, eq=False)
class Stratifying:
    """What no threshold changes. The patients at ``rows`` of the cohort were stratified."""

    cohort: Table
    rows: IntArray
    options: Options
    protocol: Protocol
    evidence: Evidence
    search: Search

    def study(self, found: Stratifications) -> StratifiedStudy:
        """Make each representative a solution."""
        table, options, evidence = self.cohort, self.options, self.evidence
        transfers = {at: self._transfer(found.ensemble.labels[at]) for at in found.representatives}
        gaps = {at: self._terrain.gaps(labels) for at, (_, labels) in transfers.items()}
        places = sorted(transfers, key=lambda at: not (evidence.significant and gaps[at].distinct))
        solutions: list[Solution] = []
        for at in places:
            solutions.append(self._solution(found, at, *transfers[at], gaps[at], solutions))
        drawn = self.search.imputations
        imputations = drawn if isinstance(drawn, Imputations) else None
        warnings = (
            *warnings_of(solutions[0].analyses if solutions else {}, table, options),
            *(imputations.warnings() if imputations else too_empty(table)),
            *cautions(table, evidence, solutions, list(self.search.ks)),
        )
        choice = f"{found.headline()} {_CHOICE}" if solutions else found.headline()
        parts = table, options, evidence, Exploration(()), tuple(solutions), choice, warnings
        return StratifiedStudy(*parts, found, tuple(places), self, imputations=imputations)

    @cached_property
    def reasons(self) -> np.ndarray:
        """Why each patient has too few values to be stratified, or ""."""
        missing, reasons = self.options.missing, np.full(len(self.cohort), "", dtype=object)
        unusable = ~placeable(self.cohort, missing)
        reasons[unusable] = reasons_unplaced(self.cohort.take(unusable), missing)
        return reasons

    @property
    def sampled(self) -> bool:
        return len(self.rows) < np.sum(self.reasons == "")

    @cached_property
    def gaps(self) -> Gaps:
        """For the verdict of a study with no solution."""
        usable, seed = self.cohort.take(self.reasons == ""), self.options.seed
        seen = residualised(usable, self.options.residualize, seed)
        return likeliest_gaps(seen, self.evidence, seed, self.options.jobs)

    @cached_property
    def _terrain(self) -> Terrain:
        seed = self.options.seed
        seen = residualised(self.cohort, self.options.residualize, seed)
        return terrain_of(seen, self.evidence, seed)

    def _case(self, labels: IntArray) -> Case:
        case = Case.of(self.cohort, labels, seed=self.options.seed, jobs=self.options.jobs)
        return case.residualising(self.options.residualize)

    def _transfer(self, own: IntArray) -> tuple[Signature, IntArray]:
        """The signature of the stratified patients, and everyone's labels.

        Those outside a sample are placed by the signature's model.
        """
        labels = np.full(len(self.cohort), UNASSIGNED)
        labels[self.rows] = own
        signature = signature_of(self._case(labels), self.options.signature_exclude)
        if not self.sampled:
            return signature, labels
        rest = (labels == UNASSIGNED) & (self.reasons == "")
        labels[rest] = signature.model.assign(self.cohort.take(rest)).labels
        ordered = np.where(labels > 0, by_falling_size(labels.clip(0)), UNASSIGNED)
        if not np.array_equal(ordered, labels):  # the whole cohort's sizes number the clusters
            given = np.full_like(labels, UNASSIGNED)
            given[self.rows] = ordered[self.rows]
            signature = signature_of(self._case(given), self.options.signature_exclude)
        return signature, ordered

    def _solution(
        self,
        found: Stratifications,
        at: int,
        signature: Signature,
        labels: IntArray,
        gaps: Gaps,
        earlier: list[Solution],
    ) -> Solution:
        row, sizes = found.table.loc[at], cluster_sizes(labels)
        method = Stratified(int(row["depth"]), row["distance"], row["clusterer"])
        measures = {name: float(row[name]) for name in ("stability", "group_size", "k_share")}
        model, shareable = (
            replace(
                each,
                method=method,
                training=labels,
                sizes=sizes,
                placed=sizes,
                metrics=each.metrics | measures,
            )
            for each in (signature.model, signature.shareable)
        )
        refits = [refit[at] for refit in found.ensemble.refits]
        stability = BootstrapStability.of(method, self.cohort, self.rows, labels[self.rows], refits)
        options = self.options
        options = replace(options, checks=tuple(c for c in options.checks if c != "signature"))
        solution = solution_of(
            model, self._case(labels), stability, gaps, self.evidence, options, earlier, shareable
        )
        table = solution.assignment.table
        table = table.assign(reason=np.where(self.reasons == "", table["reason"], self.reasons))
        return replace(
            solution,
            name=f"stratification-{len(earlier) + 1}",
            assignment=replace(solution.assignment, table=table),
            analyses={"signature": signature, **solution.analyses},
        )
