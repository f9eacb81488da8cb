"""The patients and variables that a signature or a calculator is chosen from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray, rows_afforded
from subphenotype.core.covariates import covariates_as
from subphenotype.core.errors import require
from subphenotype.core.nesting import folds_of, is_nested, units_of
from subphenotype.core.table import Table
from subphenotype.robustness.case import Case
from subphenotype.transforms.indicators import Indicators
from subphenotype.transforms.prepare import Encode, Tame
from subphenotype.transforms.residualize import Residualize

FOLDS = 5
MOST_GROUPS = 20
LEAST_PATIENTS = 20


@dataclass(frozen=True, eq=False)
class Pool:
    """A sample of the labelled patients, prepared without a look at their labels.

    Attributes
    ----------
    table : the candidate variables in their own units.
    terms : (terms, patients): tamed and standardised, with a term for each nominal level. A gap
        is the mean. Were it imputed, a variable could win on what other variables measured.
    source : each term's variable.
    shifts : per variable, what is added before its log is taken; 0 if none is.
    clusters, classes : the labels in use, and each patient's place among them.
    adjusters : the variables that the labels' method residualised on.
    design_effect : how many rows tell as much as one independent patient.
    """

    table: Table
    terms: FloatArray
    source: IntArray
    shifts: FloatArray
    clusters: IntArray
    classes: IntArray
    folds: IntArray
    adjusters: BoolArray
    design_effect: float

    @classmethod
    def of(cls, case: Case, exclude: tuple[str, ...], most: int) -> Self:
        """From about ``most`` patients. An ``InputError`` says why there is nothing to learn."""
        require(case.has_features, "There are no features. Name them with --features.")
        cohort, left_out = case.embedding, excluded(case.embedding, exclude)
        sample = case.sample(rows_afforded(most, len(cohort.schema)))
        clusters, classes = np.unique(sample.labels, return_inverse=True)
        units = units_of(sample.embedding)
        require(
            len(classes) >= LEAST_PATIENTS and units.max() + 1 >= FOLDS,
            f"Cross-validation needs {LEAST_PATIENTS} labelled rows with values, from at least "
            f"{FOLDS} patients. Use a larger cohort.",
        )
        require(
            2 <= len(clusters) <= MOST_GROUPS,
            f"This needs 2 to {MOST_GROUPS} groups, not {len(clusters)}. Use other labels.",
        )
        table = _with_adjusters(sample).without(left_out, "not a candidate")
        require(len(table.schema), "Every feature is excluded. Leave some to choose from.")
        taming = Tame().learn(table, case.seed)
        tamed = taming.apply(table)
        terms = np.nan_to_num(Encode().learn(tamed, case.seed).scores(tamed.values), copy=False)
        return cls(
            table,
            np.ascontiguousarray(terms.T),
            Indicators.of(table.schema).source,
            taming.shifts,
            clusters,
            classes,
            folds_of(units, classes, FOLDS, case.rng()),
            np.array([name in case.covariates for name in table.schema.names]),
            _design_effect(classes, units),
        )

    @property
    def k(self) -> int:
        return len(self.clusters)

    @property
    def trainings(self) -> list[BoolArray]:
        """The rows to learn from: everyone, then all but each fold."""
        return [self.folds != fold for fold in range(-1, FOLDS)]

    def terms_of(self, variables: list[int]) -> IntArray:
        """The terms of some variables, in their order."""
        runs = (range(*self.source.searchsorted([at, at + 1])) for at in variables)
        return np.array([term for run in runs for term in run], dtype=int)


def excluded(cohort: Table, patterns: tuple[str, ...]) -> list[str]:
    """The columns that names and globs stand for. A table of bare values has only names."""
    others = [pattern for pattern in patterns if pattern not in cohort.schema.names]
    return [
        *(p for p in patterns if p not in others),
        *cohort.source.matching(others, "--signature-exclude"),
    ]


def _with_adjusters(case: Case) -> Table:
    """Residualised clusters depend on the covariates too, so those are candidates."""
    cohort = case.embedding
    if not case.covariates:
        return cohort
    extra = Residualize(case.covariates).learn(cohort, case.seed).without_patients().covariates
    schema = replace(cohort.schema, columns=(*cohort.schema, *extra))
    return cohort.with_values(np.c_[cohort.values, covariates_as(cohort, extra)], schema)


def _design_effect(classes: IntArray, units: IntArray) -> float:
    """Kish's, with the kappa between a subject's rows as their correlation."""
    if not is_nested(units):
        return 1.0
    cells, sizes = np.bincount(units * (classes.max() + 1) + classes), np.bincount(units)
    alike = (cells @ (cells - 1)) / (sizes @ (sizes - 1))
    chance = np.sum((np.bincount(classes) / len(classes)) ** 2)
    return float(1 + (sizes @ sizes / len(units) - 1) * max((alike - chance) / (1 - chance), 0))
