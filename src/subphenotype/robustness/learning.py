"""A classifier put to the test: on held-out folds, shuffled labels, halves and null cohorts."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from subphenotype.core.arrays import UNASSIGNED, FloatArray, IntArray
from subphenotype.core.errors import SubphenotypeError
from subphenotype.core.executor import run, spawn
from subphenotype.core.nesting import folds_of, renumbered, units_of
from subphenotype.core.nesting import permutations as permuted
from subphenotype.metrics.agreement import Contingency
from subphenotype.robustness.case import Case
from subphenotype.robustness.classifier import Fold, balanced_accuracy
from subphenotype.robustness.null_gap import null_population
from subphenotype.robustness.perturbations import Subsets
from subphenotype.robustness.refit import refit
from subphenotype.robustness.verdict.sample import MOST_PATIENTS

T = TypeVar("T")

FOLDS = 10
_SPLITS = 5
_NULL_DRAWS = 10
_NULL_CELLS = 6_000_000  # over all draws; a wide table gets fewer, but at least two


def can_corroborate(case: Case) -> bool:
    """Whether there are features, and two groups that can each be split over folds."""
    if not case.has_features:
        return False
    sample = case.sample(MOST_PATIENTS)
    return bool(np.sum(np.bincount(sample.labels) > 1) > 1 and units_of(sample.embedding).any())


def over_folds(case: Case, strata: IntArray, task: Callable[[Fold], T]) -> tuple[IntArray, list[T]]:
    """The rows in the order that they are held out, and the ``task``'s answer for each fold."""
    folds = folds_of(units_of(case.embedding), strata, FOLDS, case.rng())
    found = run(
        lambda at: task(Fold.of(case.embedding, folds == at, case.covariates)),
        np.unique(folds).tolist(),
        jobs=case.jobs,
        title="Training classifiers",
    )
    return np.argsort(folds, kind="stable"), found


def _cross_validated(case: Case, labelings: IntArray, strata: IntArray) -> IntArray:
    order, found = over_folds(case, strata, lambda fold: fold.predict(labelings))
    return np.hstack(found)[:, np.argsort(order)]


def permutation_scores(case: Case, count: int) -> FloatArray:
    """The folds ignore the labels: stratified ones would favour the true labels over the rest."""
    labels = renumbered(case.labels)
    labelings = np.vstack([labels, permuted(labels, units_of(case.embedding), count, case.rng())])
    predicted = _cross_validated(case, labelings, np.zeros_like(labels))
    return np.array(list(map(balanced_accuracy, labelings, predicted)))


def split_halves(case: Case) -> pd.DataFrame:
    """Cluster each half alone, and predict its clusters by a classifier of the other half's."""
    halves = Subsets.halves(case.embedding, _SPLITS, case.rng())
    found = refit(case.method, case.features, halves, case.seed, case.jobs).in_sample

    def compare(at: int) -> tuple[float, float]:
        own, other = found[at], found[at ^ 1]
        if min(len(np.unique(half[half > UNASSIGNED])) for half in (own, other)) < 2:
            return np.nan, np.nan
        held = other <= UNASSIGNED
        predicted = Fold.of(case.embedding, held, case.covariates).predict(other.clip(0)[None])[0]
        crossing = Contingency.of(own[held].clip(UNASSIGNED), predicted)
        counts = crossing.counts[1:][crossing.counts[1:].sum(axis=1) > 1]
        sizes = counts.sum(axis=1)
        together = (counts * (counts - 1)).sum(axis=1) / (sizes * (sizes - 1))
        return together.min(initial=1), crossing.matched_share

    rows = run(compare, range(len(found)), jobs=case.jobs, title="Comparing halves")
    return pd.DataFrame(rows, columns=["strength", "accuracy"])


def null_scores(case: Case) -> pd.DataFrame:
    """A cohort that is too small for the null, or a draw that cannot be clustered, gives no row."""
    columns = ["accuracy", "balanced_accuracy"]
    try:
        population = null_population(case.seen, case.seed)
    except SubphenotypeError:
        return pd.DataFrame(columns=columns, dtype=float)

    def score(seed: int) -> tuple[float, float]:
        drawn = population.table.with_values(population.draw(np.random.default_rng(seed)))
        try:
            null = Case.of(drawn, case.method, seed=seed).sample(MOST_PATIENTS)
        except (SubphenotypeError, np.linalg.LinAlgError):
            return np.nan, np.nan
        if not can_corroborate(null):
            return np.nan, np.nan
        labels = renumbered(null.labels)
        predicted = _cross_validated(null, labels[None], labels)[0]
        return float(np.mean(predicted == labels)), balanced_accuracy(labels, predicted)

    draws = int(np.clip(_NULL_CELLS // population.table.values.size, 2, _NULL_DRAWS))
    rows = run(score, spawn(case.seed, draws), jobs=case.jobs, title="Classifying null cohorts")
    return pd.DataFrame(rows, columns=columns).dropna()
