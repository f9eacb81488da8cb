"""Any method across imputations, and how sure that leaves each patient's cluster."""

from dataclasses import replace

import numpy as np

from subphenotype.core.arrays import UNASSIGNED
from subphenotype.data.base import Data
from subphenotype.model.assignment import Assignment, doubted
from subphenotype.model.base import Method, Model
from subphenotype.model.clusterer import SURE_PROBABILITY
from subphenotype.preprocessing.imputation.imputations import Imputations
from subphenotype.resampling.consensus.analysis import consensus_runs_of
from subphenotype.resampling.consensus.method import Consensus
from subphenotype.resampling.stability import Reference, Stability


def across_imputations(method: Method, m: int) -> Consensus:
    """The consensus of one run on each of ``m`` imputations; a consensus's runs take turns."""
    if isinstance(method, Consensus):
        return replace(method, imputations=m)
    return Consensus(method, repeats=m, fraction=1.0, imputations=m, name=method.title)


def pooled(model: Model, imputations: Imputations | None) -> Model:
    """The model's method across the imputations, if anything is missing and it has clusters."""
    if imputations is None or not imputations.cells.size or model.k < 2:
        return model
    return across_imputations(model.method, len(imputations)).fit(imputations.attached, model.seed)


def with_certainty(assignment: Assignment, model: Model, cohort: Data) -> Assignment:
    """The training patients' assignment with their ``certainty``, if the model pools imputations.

    That is the share of its runs that put them in their cluster. Outside a large cohort's sample,
    it is the share of the model's own imputations that do.
    """
    consensus_runs = consensus_runs_of(model)
    if consensus_runs is None or not model.method.settings.get("imputations"):
        return assignment
    runs = consensus_runs.runs.among(
        np.flatnonzero(model.labels != UNASSIGNED)[consensus_runs.rows], len(cohort)
    )
    reference = Reference(model.method, cohort, model.labels, model.k)
    table = assignment.table.copy()
    certainty = Stability(reference, runs).inclusion["inclusion"].fillna(table["probability"])
    table.insert(table.columns.get_loc("probability"), "certainty", certainty)
    table["fit"] = doubted(table["fit"], certainty < SURE_PROBABILITY)
    return replace(assignment, table=table)
