"""The candidate variables, and forward-backward selection among them with early dropping.

A variable enters and leaves by its likelihood-ratio test. Candidates are ranked and dropped by
Rao's score test, its large-sample equal, which needs one fit for all of them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc

from subphenotype.analysis.base import Clustering
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray, rows_afforded
from subphenotype.core.errors import option, require
from subphenotype.core.significance import ALPHA
from subphenotype.data.covariates import covariates_as
from subphenotype.data.nesting import folds_of, is_nested, units_of
from subphenotype.data.table import Table
from subphenotype.preprocessing.prepare import Encode, Tame
from subphenotype.preprocessing.residualize import Residualize
from subphenotype.preprocessing.scaling import Indicators
from subphenotype.stats.regression import Multinomial

FOLDS = 5
MAX_GROUPS = 20
MIN_PATIENTS = 20

MAX_VARIABLES = 30

_TELLING = 0.1  # of a variable's variance between the groups, to stand in for the signature
_RIDGE = 0.01  # a prior SD of 10 on standardised log-odds: felt only where classes separate
_MAX_COEFFICIENTS = 200
_MAX_CANDIDATES = 500  # the strongest, after the first step
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Candidates:
    """A sample of the labelled patients, prepared without a look at their labels.

    Attributes
    ----------
    table : Table
        The candidate variables in their own units.
    terms : ndarray of shape (terms, patients)
        Transformed and standardised, with a term for each nominal level. A missing value is the
        mean. Were it imputed, a variable could win on what other variables measured.
    source : ndarray
        Each term's variable.
    shifts : ndarray
        Per variable, what is added before its log is taken; 0 if none is.
    clusters, classes : ndarray
        The labels in use, and each patient's place among them.
    adjusters : ndarray
        The variables that the labels' method residualised on.
    design_effect : float
        How many rows tell as much as one independent patient.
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
    def of(cls, clustering: Clustering, exclude: tuple[str, ...], most: int) -> Self:
        """From about ``most`` patients. An ``InputError`` says why there is nothing to learn."""
        require(
            clustering.has_features,
            "There are no features.",
            f"Name them with {option('features')}.",
        )
        cohort, left_out = clustering.embedding, excluded(clustering.embedding, exclude)
        sample = clustering.sample(rows_afforded(most, len(cohort.schema)))
        clusters, classes = np.unique(sample.labels, return_inverse=True)
        units = units_of(sample.embedding)
        require(
            len(classes) >= MIN_PATIENTS and units.max() + 1 >= FOLDS,
            f"Cross-validation needs {MIN_PATIENTS} labelled rows with values, from at least "
            f"{FOLDS} patients.",
            "Use a larger cohort.",
        )
        require(
            2 <= len(clusters) <= MAX_GROUPS,
            f"This needs 2 to {MAX_GROUPS} groups, not {len(clusters)}.",
            "Use other labels.",
        )
        table = _with_adjusters(sample).without(left_out, "not a candidate")
        require(len(table.schema), "Every feature is excluded.", "Leave some to choose from.")
        transform = Tame().learn(table, clustering.seed)
        transformed = transform.apply(table)
        terms = np.nan_to_num(
            Encode().learn(transformed, clustering.seed).scores(transformed.values), copy=False
        )
        return cls(
            table,
            np.ascontiguousarray(terms.T),
            Indicators.of(table.schema).source,
            transform.shifts,
            clusters,
            classes,
            folds_of(units, classes, FOLDS, clustering.rng()),
            np.array([name in clustering.covariates for name in table.schema.names]),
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
        *cohort.source.matching(others, option("signature_exclude")),
    ]


@dataclass(frozen=True)
class Test:
    """The likelihood-ratio test of one variable, given the others in a model."""

    variable: int
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        return float(chdtrc(self.df, self.statistic))


class Selection:
    """A multinomial model of some ``rows`` of a pool, which gains and loses ``variables``."""

    def __init__(self, pool: Candidates, rows: BoolArray) -> None:
        self.pool, self.terms, self.classes = pool, pool.terms[:, rows], pool.classes[rows]
        self.widths = np.bincount(pool.source)
        varying = np.bincount(pool.source, np.ptp(self.terms, axis=1) > 0).astype(int)
        self.df = (varying - (self.widths > 1)) * (pool.k - 1)
        self.variables: list[int] = []
        self.fit = self._fit([], None)

    def forward(self, most: int, dropping: bool) -> None:
        """Add the strongest candidate while one is significant.

        With ``dropping``, a candidate that once is not significant is not tried again. That spares
        the adjusters, which say nothing of the labels until what they adjust is in the model.
        """
        left = np.flatnonzero(self.df > 0)
        while len(self.variables) < most:
            room = _MAX_COEFFICIENTS // (self.pool.k - 1) - len(self.fit.design)
            left = left[self.widths[left] <= room]
            statistics = self._score_statistics(left)
            order = np.argsort(-_normal_scores(statistics, self.df[left]), kind="stable")
            left, passed = left[order], (chdtrc(self.df[left], statistics) < ALPHA)[order]
            if not passed.any():
                return
            best = int(left[passed.argmax()])
            self._add(best)
            kept = (passed | (not dropping)) & (np.arange(len(left)) <= _MAX_CANDIDATES)
            left = left[(kept | self.pool.adjusters[left]) & (left != best)]

    def backward(self) -> None:
        """Remove the weakest variable while one is not significant."""
        while doubtful := [at for at in self.variables if self._wald(at).p_value >= ALPHA]:
            test, fit = max(map(self.without, doubtful), key=lambda pair: pair[0].p_value)
            if test.p_value < ALPHA:
                return
            self.variables.remove(test.variable)
            self.fit = fit

    def without(self, variable: int) -> tuple[Test, Multinomial]:
        """The test of a variable that is in the model, and the model without it."""
        start = np.delete(self.fit.coefficients, self._places(variable) + 1, axis=1)
        others = [at for at in self.variables if at != variable]
        # What is left of a separating fit can be wildly wrong, and a hard place to start from.
        smaller = self._fit(others, start / max(np.abs(start).max(), 1))
        return self._test(variable, 2 * (self.fit.log_likelihood - smaller.log_likelihood)), smaller

    def telling(self) -> list[int]:
        """The variables that clearly add to the model by themselves, strongest first."""
        left = np.flatnonzero(self.df > 0)
        statistics, df = self._score_statistics(left), self.df[left]
        # Against no model, a variable's statistic per patient is its share of variance explained.
        clear = statistics * self.pool.design_effect >= _TELLING * len(self.classes)
        clear &= chdtrc(df, statistics) * len(left) < ALPHA
        order = np.argsort(-_normal_scores(statistics, df), kind="stable")
        return [int(at) for at in left[order][clear[order]]]

    def _add(self, variable: int) -> None:
        start = np.pad(self.fit.coefficients, ((0, 0), (0, self.widths[variable])))
        larger = self._fit([*self.variables, variable], start)
        gain = 2 * (larger.log_likelihood - self.fit.log_likelihood)
        if self._test(variable, gain).p_value < ALPHA:
            self.variables.append(variable)
            self.fit = larger

    def _fit(self, variables: list[int], start: FloatArray | None) -> Multinomial:
        terms = self.terms[self.pool.terms_of(variables)]
        return Multinomial.fit(terms, self.classes, self.pool.k, _RIDGE, start)

    def _places(self, variable: int) -> IntArray:
        return np.flatnonzero(self.pool.source[self.pool.terms_of(self.variables)] == variable)

    def _test(self, variable: int, statistic: float) -> Test:
        return Test(variable, max(statistic, 0) / self.pool.design_effect, int(self.df[variable]))

    def _wald(self, variable: int) -> Test:
        return self._test(variable, self.fit.wald_statistic(self._places(variable)))

    def _score_statistics(self, candidates: IntArray) -> FloatArray:
        statistics, firsts = np.zeros(len(candidates)), self.pool.source.searchsorted(candidates)
        for width in np.unique(self.widths[candidates]):
            alike = np.flatnonzero(self.widths[candidates] == width)
            step = max(_CELLS_AT_ONCE // (width**2 * len(self.classes)), 1)
            for part in np.split(alike, range(step, len(alike), step)):
                blocks = self.terms[firsts[part, None] + np.arange(width)]
                statistics[part] = self.fit.score_statistics(blocks)
        return statistics.clip(0) / self.pool.design_effect


def fbed(pool: Candidates, rows: BoolArray) -> Selection:
    """Forward-backward selection with early dropping: one forward run, then the backward one."""
    selection = Selection(pool, rows)
    selection.forward(MAX_VARIABLES, dropping=True)
    selection.backward()
    return selection


def widened(pool: Candidates, rows: BoolArray) -> list[int]:
    """The signature and the variables that could stand in for it; failing both, any."""
    panel = [*dict.fromkeys([*fbed(pool, rows).variables, *Selection(pool, rows).telling()])]
    return (panel or [*range(len(pool.table.schema))])[:MAX_VARIABLES]


def _with_adjusters(clustering: Clustering) -> Table:
    """The features with the covariates, on which residualised clusters depend too."""
    cohort = clustering.embedding
    if not clustering.covariates:
        return cohort
    extra = (
        Residualize(clustering.covariates)
        .learn(cohort, clustering.seed)
        .without_patients()
        .covariates
    )
    schema = replace(cohort.schema, columns=(*cohort.schema, *extra))
    return cohort.with_values(np.c_[cohort.values, covariates_as(cohort, extra)], schema)


def _design_effect(classes: IntArray, units: IntArray) -> float:
    """Kish's design effect, with the kappa between a subject's rows as their correlation."""
    if not is_nested(units):
        return 1.0
    cells, sizes = np.bincount(units * (classes.max() + 1) + classes), np.bincount(units)
    alike = (cells @ (cells - 1)) / (sizes @ (sizes - 1))
    chance = np.sum((np.bincount(classes) / len(classes)) ** 2)
    return float(1 + (sizes @ sizes / len(units) - 1) * max((alike - chance) / (1 - chance), 0))


def _normal_scores(chi_squares: FloatArray, df: IntArray) -> FloatArray:
    """Wilson and Hilferty's normal scores, which rank tests whose p-values all round to 0."""
    variance = 2 / (9 * df)
    return (np.cbrt(chi_squares / df) - 1 + variance) / np.sqrt(variance)
