"""What ``clustall`` returns: a study whose solutions are the representative stratifications."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from subphenotype.clinical.patient_map import View
from subphenotype.clinical.signatures.signature import Signature, signature_of, sturdiest_models
from subphenotype.cluster.transfer import Stratified
from subphenotype.core.arrays import UNASSIGNED, IntArray, among, cluster_sizes
from subphenotype.core.assignment import with_ids
from subphenotype.core.eligibility import placeable, reasons_unplaced
from subphenotype.core.errors import listing, require
from subphenotype.core.executor import limited_to, serial_blas
from subphenotype.core.model import Model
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
_LEAST_TRANSFER = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedStudy(Study):
    """A :class:`Study` with a solution for each representative, or with none.

    Attributes
    ----------
    stratifications : all that were made, with their stability, groups and representatives.
    places : each solution's row among those.
    gaps : the first solution's or, with none, the likeliest in the cohort.
    """

    stratifications: Stratifications
    places: tuple[int, ...]
    stratifying: "Stratifying"
    gaps: Gaps

    def with_thresholds(self, **thresholds: Any) -> "StratifiedStudy":
        """The study under other :class:`Thresholds`. No stratification or bootstrap is redone."""
        for name in thresholds:
            require(
                name in THRESHOLDS, f'"{name}" is none of the thresholds: {listing(THRESHOLDS)}.'
            )
        found, options = self.stratifications, self.stratifying.options
        found = replace(found, thresholds=replace(found.thresholds, **thresholds))
        options = replace(options, set=options.set | thresholds)
        with serial_blas(), limited_to(options.jobs):
            return replace(self.stratifying, options=options).study(found)

    @property
    def verdict(self) -> Verdict:
        """The first solution's, or with none the cohort's."""
        return verdict_of(self.evidence, self.gaps)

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
            points = search.map(*self.stratifications.table.loc[place, ["family", "depth"]])
            views.append(View(("PC 1", "PC 2"), points[rows], solution.labels[labels[rows]]))
        return views

    @cached_property
    def overview(self) -> pd.DataFrame:
        """A row per solution, with how it was made and how well its model transfers it."""
        own = self.stratifications.table.loc[list(self.places)].reset_index(drop=True)
        signatures: list[Any] = [s.analyses["signature"] for s in self.solutions]
        made = own[["family", "depth", "distance", "clusterer", "group_size"]].assign(
            signature=[", ".join(each.variables) for each in signatures],
            signature_accuracy=[each.accuracy for each in signatures],
            transfer_accuracy=[s.model.metrics["transfer_accuracy"] for s in self.solutions],
        )
        return super().overview.join(made)

    def _searched(self) -> dict[str, pd.DataFrame]:
        own, names = self.stratifications.tables(), [s.name for s in self.solutions]
        own["candidates"] = own["candidates"].assign(solution=pd.Series(names, self.places, object))
        return own

    def headline(self) -> str:
        if self.solutions:
            return super().headline()
        cohort, why = explanation(self.evidence, self.gaps), self.stratifications.headline()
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


class Transferred(NamedTuple):
    """Everyone's labels under one stratification, and what carries it to new patients."""

    labels: IntArray
    signature: Signature
    models: tuple[Model, Model]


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
        gaps = {at: self._terrain.gaps(each.labels) for at, each in transfers.items()}
        places = sorted(transfers, key=lambda at: not (evidence.significant and gaps[at].distinct))
        solutions: list[Solution] = []
        for at in places:
            solutions.append(self._solution(found, at, transfers[at], gaps[at], solutions))
        drawn = self.search.imputations
        imputations = drawn if isinstance(drawn, Imputations) else None
        warnings = (
            *warnings_of(solutions[0].analyses if solutions else {}, table, options),
            *(imputations.warnings() if imputations else too_empty(table)),
            *cautions(table, evidence, solutions, list(self.search.ks)),
            *(
                f"The model of {s.name} gives only {share:.0%} of held-out patients their cluster."
                for s in solutions
                if (share := s.model.metrics["transfer_accuracy"]) < _LEAST_TRANSFER
            ),
        )
        choice = f"{found.headline()} {_CHOICE}" if solutions else found.headline()
        parts = table, options, evidence, Exploration(()), tuple(solutions), choice, warnings
        first = solutions[0].gaps if solutions else self._likeliest_gaps()
        return StratifiedStudy(*parts, found, tuple(places), self, first, imputations=imputations)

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

    def _likeliest_gaps(self) -> Gaps:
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

    def _transfer(self, own: IntArray) -> Transferred:
        """Those outside a sample are placed by a model from which no feature is barred."""
        barred = self.options.signature_exclude
        if not self.sampled:
            return self._learn(own, barred)
        found = self._learn(own, ())
        labels = found.labels.copy()
        rest = (labels == UNASSIGNED) & (self.reasons == "")
        labels[rest] = found.models[0].label(self.cohort.take(rest))
        ordered = np.where(labels > 0, by_falling_size(labels.clip(0)), UNASSIGNED)
        if barred or not np.array_equal(ordered, labels):  # the cohort's sizes number the clusters
            found = self._learn(ordered[self.rows], barred)
        return found._replace(labels=ordered)

    def _learn(self, own: IntArray, barred: tuple[str, ...]) -> Transferred:
        labels = among(own, self.rows, len(self.cohort))
        case = self._case(labels)
        signature = signature_of(case, barred)
        return Transferred(labels, signature, sturdiest_models(case, barred, signature))

    def _solution(
        self,
        found: Stratifications,
        at: int,
        transferred: Transferred,
        gaps: Gaps,
        earlier: list[Solution],
    ) -> Solution:
        labels, signature, models = transferred
        row, sizes = found.table.loc[at], cluster_sizes(labels)
        method = Stratified(int(row.depth), row.distance, row.clusterer, int(row.family))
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
            for each in models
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
