"""How ClustALL's representative stratifications become solutions, with models for new patients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subphenotype.analysis.base import Clustering
from subphenotype.analysis.patient_map import View
from subphenotype.analysis.signatures.signature import Signature, signature_of, sturdiest_models
from subphenotype.cluster.transfer import Stratified
from subphenotype.core.arrays import UNASSIGNED, IntArray, among, by_falling_size, cluster_sizes
from subphenotype.data.cohort import Cohort
from subphenotype.data.eligibility import Missing, placeable, reasons_unplaced
from subphenotype.data.nesting import units_of
from subphenotype.data.table import Table
from subphenotype.model.base import Model
from subphenotype.model.partition import Partition
from subphenotype.resampling.clustall.ensemble import EnsembleSearch
from subphenotype.resampling.clustall.selection import BootstrapStability, Stratifications
from subphenotype.structure.verdict import VerdictTests
from subphenotype.study.config.options import Options
from subphenotype.study.solution import Solution


def reasons_unstratified(table: Table, missing: Missing) -> np.ndarray:
    """Why each patient has too few values to be stratified, or ""."""
    reasons, unusable = np.full(len(table), "", dtype=object), ~placeable(table, missing)
    reasons[unusable] = reasons_unplaced(table.take(unusable), missing)
    return reasons


class _Transferred(NamedTuple):
    """Everyone's labels under one stratification, and what carries it to new patients."""

    labels: IntArray
    signature: Signature
    models: tuple[Model, Model]


@dataclass(frozen=True, eq=False)
class Representatives:
    """Those of the stratifications that were ``found`` among the cohort's ``rows``."""

    cohort: Cohort
    options: Options
    rows: IntArray
    found: Stratifications

    def solutions(self, tests: VerdictTests) -> dict[int, Solution]:
        """By its row among the stratifications, a solution for each; those with a gap first."""
        labels = self.found.ensemble.labels
        transfers = {at: self._transfer(labels[at]) for at in self.found.representatives}
        places = sorted(transfers, key=lambda at: tests.verdict(transfers[at].labels) != "distinct")
        return {
            at: self._solution(f"stratification-{number}", at, transfers[at])
            for number, at in enumerate(places, 1)
        }

    def map(self, search: EnsembleSearch, at: int, labels: IntArray) -> View:
        """A solution's ``labels`` on the first two principal components of its own embedding."""
        shown = np.unique(units_of(search.imputations[0]), return_index=True)[1]  # a subject once
        points = search.map(*self.found.table.loc[at, ["family", "depth"]])
        return View(("PC 1", "PC 2"), points[shown], labels[self.rows[shown]])

    @cached_property
    def _reasons(self) -> np.ndarray:
        return reasons_unstratified(self.cohort.embedding, self.options.missing)

    def _case(self, labels: IntArray) -> Clustering:
        clustering = Clustering.of(
            self.cohort, labels, seed=self.options.seed, jobs=self.options.jobs
        )
        return clustering.residualising(self.options.residualize)

    def _transfer(self, own: IntArray) -> _Transferred:
        """Those outside a sample are placed by a model from which no feature is barred."""
        barred, usable = self.options.signature_exclude, self._reasons == ""
        if len(self.rows) == usable.sum():
            return self._learn(own, barred)
        found = self._learn(own, ())
        labels = found.labels.copy()
        rest = (labels == UNASSIGNED) & usable
        labels[rest] = found.models[0].label(self.cohort.features.take(rest))
        ordered = by_falling_size(labels)
        if barred or not np.array_equal(ordered, labels):  # the cohort's sizes number the clusters
            found = self._learn(ordered[self.rows], barred)
        return found._replace(labels=ordered)

    def _learn(self, own: IntArray, barred: tuple[str, ...]) -> _Transferred:
        labels = among(own, self.rows, len(self.cohort))
        clustering = self._case(labels)
        signature = signature_of(clustering, barred)
        return _Transferred(labels, signature, sturdiest_models(clustering, barred, signature))

    def _solution(self, name: str, at: int, transferred: _Transferred) -> Solution:
        labels, signature, models = transferred
        table, row, sizes = self.cohort.embedding, self.found.table.loc[at], cluster_sizes(labels)
        method = Stratified(int(row.depth), row.distance, row.clusterer, int(row.family))
        measures = {key: float(row[key]) for key in ("stability", "group_size", "k_share")}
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
        refits = [refit[at] for refit in self.found.ensemble.refits]
        assignment = model.assign_training(table)
        reasons = np.where(self._reasons == "", assignment.table["reason"], self._reasons)
        return Solution(
            name=name,
            partition=Partition.of(model),
            refit_method=self._case(labels).method,
            method_assumed=True,
            model=model,
            shareable=shareable,
            assignment=replace(assignment, table=assignment.table.assign(reason=reasons)),
            stability=BootstrapStability.of(method, table, self.rows, labels[self.rows], refits),
            analyses={"signature": replace(signature, partition=Partition.of(model))},
        )
