"""Forward-backward selection with early dropping (Borboudakis and Tsamardinos, 2019).

A variable enters and leaves by its likelihood-ratio test. Candidates are ranked and dropped by
Rao's score test, its large-sample equal, which needs one fit for all of them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from subphenotype.clinical.regression.multinomial import Multinomial
from subphenotype.clinical.signatures.pool import Pool
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.significance import ALPHA

MOST_VARIABLES = 30

_TELLING = 0.1  # of a variable's variance between the groups, to stand in for the signature
_RIDGE = 0.01  # a prior SD of 10 on standardised log-odds: felt only where classes separate
_MOST_COEFFICIENTS = 200
_MOST_CANDIDATES = 500  # the strongest, after the first step
_CELLS_AT_ONCE = 2_000_000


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

    def __init__(self, pool: Pool, rows: BoolArray) -> None:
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
            room = _MOST_COEFFICIENTS // (self.pool.k - 1) - len(self.fit.design)
            left = left[self.widths[left] <= room]
            statistics = self._score_statistics(left)
            order = np.argsort(-_normal_scores(statistics, self.df[left]), kind="stable")
            left, passed = left[order], (chdtrc(self.df[left], statistics) < ALPHA)[order]
            if not passed.any():
                return
            best = int(left[passed.argmax()])
            self._add(best)
            kept = (passed | (not dropping)) & (np.arange(len(left)) <= _MOST_CANDIDATES)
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


def fbed(pool: Pool, rows: BoolArray) -> Selection:
    """One forward run with early dropping, then the backward one."""
    selection = Selection(pool, rows)
    selection.forward(MOST_VARIABLES, dropping=True)
    selection.backward()
    return selection


def widened(pool: Pool, rows: BoolArray) -> list[int]:
    """The signature and the variables that could stand in for it; failing both, any."""
    panel = [*dict.fromkeys([*fbed(pool, rows).variables, *Selection(pool, rows).telling()])]
    return (panel or [*range(len(pool.table.schema))])[:MOST_VARIABLES]


def _normal_scores(chi_squares: FloatArray, df: IntArray) -> FloatArray:
    """Wilson and Hilferty's. They rank tests whose p-values would all round to 0."""
    variance = 2 / (9 * df)
    return (np.cbrt(chi_squares / df) - 1 + variance) / np.sqrt(variance)
