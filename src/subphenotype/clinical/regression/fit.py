"""A fitted regression, and which of its coefficients can be believed."""

from dataclasses import dataclass, replace
from math import inf, nan
from typing import Self

import numpy as np

from subphenotype.clinical.regression.newton import Maximum
from subphenotype.core.arrays import FloatArray, IntArray

# Under separation a coefficient runs off to infinity, and its variance with it. A single event
# in each of two groups still gives a log ratio a variance of only 2 to 4.
_MOST_VARIANCE = 25.0
_LEAST_INFORMATION = 1e-10


@dataclass(frozen=True, eq=False)
class Fit:
    """The coefficients of the terms, without any intercept.

    Attributes
    ----------
    covariance : robust, if the rows are nested in subjects.
    inverse : of the information, which shows divergence where a robust covariance hides it.
    df : of its t and F tests. Where it is infinite, likelihood ratios are tests too.
    """

    coefficients: FloatArray
    covariance: FloatArray
    inverse: FloatArray
    log_likelihood: float
    df: float = inf

    @classmethod
    def of(cls, maximum: Maximum) -> Self:
        """With the inverse of the information as the covariance."""
        amounts, axes = np.linalg.eigh(maximum.information)
        inverse = axes / np.maximum(amounts, _LEAST_INFORMATION) @ axes.T
        covariance = inverse if maximum.converged else inverse * nan
        return cls(maximum.coefficients, covariance, inverse, maximum.log_likelihood)

    def sandwich(self, scores: FloatArray, units: IntArray) -> Self:
        """With the robust covariance, from each row's ``scores`` and subject."""
        influence = self.covariance @ np.array([np.bincount(units, each) for each in scores.T])
        return replace(self, covariance=influence @ influence.T).by_subject(units)

    def by_subject(self, units: IntArray) -> Self:
        """A robust covariance is too small when subjects are few (MacKinnon and White, 1985)."""
        subjects = int(np.count_nonzero(np.bincount(units)))
        df = subjects - len(self.coefficients)
        return replace(self, covariance=self.covariance * (subjects / df if df > 0 else nan), df=df)

    def without_intercept(self) -> Self:
        covariance, inverse = self.covariance[1:, 1:], self.inverse[1:, 1:]
        return type(self)(self.coefficients[1:], covariance, inverse, self.log_likelihood, self.df)

    def contrast(self, weights: FloatArray) -> tuple[float, float]:
        """A weighted sum of the coefficients and its variance, or NaN if it has diverged."""
        variance = weights @ self.covariance @ weights
        if not (variance > 0 and weights @ self.inverse @ weights < _MOST_VARIANCE):
            return nan, nan
        return float(weights @ self.coefficients), float(variance)

    def gain(self, smaller: "Fit") -> float:
        """The chi-square for the terms that follow those of a ``smaller`` model.

        It is the likelihood ratio where that is a test, and otherwise Wald's statistic.
        """
        if self.df == inf:
            return max(2 * (self.log_likelihood - smaller.log_likelihood), 0.0)
        added = slice(len(smaller.coefficients), None)
        own, covariance = self.coefficients[added], self.covariance[added, added]
        if not np.all((np.diag(self.inverse)[added] < _MOST_VARIANCE) & (np.diag(covariance) > 0)):
            return nan
        return float(own @ np.linalg.lstsq(covariance, own)[0])
