"""Multinomial logistic regression, with a ridge that keeps it finite when classes separate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from subphenotype.clinical.regression.newton import maximise
from subphenotype.core.arrays import FloatArray, IntArray

_INTERCEPT_SHARE = 1e-3  # of the ridge: just enough for a class that has no patient


@dataclass(frozen=True, eq=False)
class Multinomial:
    """The log-odds of each class against class 0, as linear functions of some terms.

    Attributes
    ----------
    design : (1 + terms, patients); its first row is the intercept's.
    coefficients : (classes, 1 + terms); those of class 0 are zero.
    log_likelihood, information : with the penalty.
    """

    design: FloatArray
    classes: IntArray
    ridge: float
    coefficients: FloatArray
    log_likelihood: float
    information: FloatArray

    @classmethod
    def fit(
        cls,
        terms: FloatArray,
        classes: IntArray,
        k: int,
        ridge: float,
        start: FloatArray | None = None,
    ) -> Self:
        """Fit ``classes``, numbered from 0 to ``k`` - 1, to standardised (terms, patients).

        The penalty is ``ridge`` / 2 times the squared distances of a term's coefficients from
        their mean over the classes, so it does not matter which class comes first.
        """
        design = np.vstack([np.ones(len(classes)), terms])
        (q, n), others = design.shape, np.arange(k - 1)
        penalty = np.kron(_centring(k), np.diag(ridge * np.r_[_INTERCEPT_SHARE, np.ones(q - 1)]))
        totals = ((classes == others[:, None] + 1) @ design.T).ravel()

        def objective(flat: FloatArray) -> tuple[float, FloatArray, FloatArray]:
            scores = np.vstack([np.zeros(n), flat.reshape(-1, q) @ design])
            top = scores.max(axis=0)
            odds = np.exp(scores - top)
            total = odds.sum(axis=0)
            weighted = ((odds[1:] / total)[:, None] * design).reshape(-1, n)
            within = (weighted @ design.T).reshape(-1, q, q)
            information = penalty - weighted @ weighted.T
            information.reshape(k - 1, q, k - 1, q)[others, :, others] += within
            pull = penalty @ flat
            value = flat @ (totals - pull / 2) - top.sum() - np.log(total).sum()
            return value, totals - within[:, 0].ravel() - pull, information

        first = np.zeros((k - 1) * q) if start is None else start[1:].ravel()
        best = maximise(objective, first, penalised=True)
        coefficients = np.vstack([np.zeros(q), best.coefficients.reshape(-1, q)])
        return cls(design, classes, ridge, coefficients, best.log_likelihood, best.information)

    def probabilities(self, terms: FloatArray) -> FloatArray:
        """(classes, patients), for the (terms, patients) of any patients."""
        return softmax(self.coefficients[:, :1] + self.coefficients[:, 1:] @ terms, axis=0)

    def score_statistics(self, blocks: FloatArray) -> FloatArray:
        """Rao's chi-square for adding each of some (blocks, terms, patients), with no refit."""
        residuals, weights, crossed = self._derivatives
        (m, w, n), others = blocks.shape, len(residuals)
        terms, size = blocks.reshape(-1, n), w * others
        scores = (terms @ residuals.T).reshape(m, size, 1)
        own = (blocks[:, :, None] * blocks[:, None]).reshape(-1, n) @ weights.T
        own = own.reshape(m, w, w, others, others).transpose(0, 1, 3, 2, 4).reshape(m, size, size)
        own += self.ridge * np.kron(np.eye(w), _centring(others + 1))
        shared = (terms @ crossed.T).reshape(m, size, -1)
        variance = own - shared @ self._covariance @ shared.transpose(0, 2, 1)
        return (scores * np.linalg.solve(variance, scores)).sum(axis=(1, 2))

    def wald_statistic(self, terms: IntArray) -> float:
        """Wald's chi-square for some of the terms. It is far too small when classes separate."""
        places = np.arange(len(self.information)).reshape(-1, len(self.design))[:, terms + 1]
        tested = self.coefficients[1:, terms + 1].ravel()
        covariance = self._covariance[np.ix_(places.ravel(), places.ravel())]
        return float(tested @ np.linalg.solve(covariance, tested))

    @cached_property
    def _covariance(self) -> FloatArray:
        return np.linalg.inv(self.information)

    @cached_property
    def _derivatives(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Per patient: the residuals, their covariances, and those times each row of the design."""
        fitted, n = self.probabilities(self.design[1:])[1:], len(self.classes)
        residuals = (self.classes == np.arange(1, len(fitted) + 1)[:, None]) - fitted
        weights = (fitted[:, None] * (np.eye(len(fitted))[:, :, None] - fitted)).reshape(-1, n)
        return residuals, weights, (weights[:, None] * self.design).reshape(-1, n)


def _centring(k: int) -> FloatArray:
    return np.eye(k - 1) - 1 / k
