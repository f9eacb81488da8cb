"""How a representative stratification becomes a solution, with a model for new patients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subphenotype.clinical.signatures.signature import Signature, signature_of, sturdiest_models
from subphenotype.cluster.transfer import Stratified
from subphenotype.core.arrays import UNASSIGNED, IntArray, among, by_falling_size, cluster_sizes
from subphenotype.core.eligibility import placeable, reasons_unplaced
from subphenotype.core.model import Model
from subphenotype.core.table import Table
from subphenotype.robustness.case import Case
from subphenotype.robustness.clustall.bootstrap import BootstrapStability
from subphenotype.robustness.clustall.ensemble import EnsembleSearch
from subphenotype.robustness.clustall.protocol import Protocol
from subphenotype.robustness.clustall.selection import Stratifications
from subphenotype.robustness.residualised import residualised
from subphenotype.robustness.verdict.gaps import Gaps, Terrain
from subphenotype.robustness.verdict.judgement import terrain_of
from subphenotype.robustness.verdict.structure import Evidence
from subphenotype.workflows.options import Options
from subphenotype.workflows.solutions import likeliest_gaps, solution_of
from subphenotype.workflows.study import Solution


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
    search: EnsembleSearch

    def solutions(self, found: Stratifications) -> tuple[tuple[int, ...], list[Solution]]:
        """The representatives' rows in the order of choice, and a solution for each."""
        evidence = self.evidence
        transfers = {at: self._transfer(found.ensemble.labels[at]) for at in found.representatives}
        gaps = {at: self._terrain.gaps(each.labels) for at, each in transfers.items()}
        places = sorted(transfers, key=lambda at: not (evidence.significant and gaps[at].distinct))
        solutions: list[Solution] = []
        for at in places:
            solutions.append(self._solution(found, at, transfers[at], gaps[at], solutions))
        return tuple(places), solutions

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

    def likeliest_gaps(self) -> Gaps:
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
        ordered = by_falling_size(labels)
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
