"""Weighted moments and Mahalanobis distances for many Gaussian components at once.

Each class is the quickest way for one kind of data. All have the same two methods:

``estimate(weights, trusted, gaps, shared)``
    Means by ``trusted`` weights, and their scatter divided by the sum of ``weights``: one
    covariance per component, or per start if ``shared``. Both weights are (starts, k, patients).
``geometry(means, covariances, log_pivots, blur)``
    Squared distances, log determinants and ``trace(inv(S) diag(blur))``, each broadcastable to
    (components, patients), and per component what ``estimate`` needs to know of the ``gaps``.
"""

from typing import Any

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.kernels.conditional import add_covariances, condition, fill_means, find_gaps

_MOST_PRODUCTS = 6_000_000  # cells of pairwise products worth keeping in memory
_TINY = 1e-12  # keeps an empty component's mean finite


def moments_for(scores: FloatArray, *, diagonal: bool) -> "Diagonal | Products | Conditional":
    """Choose by the covariance's form, the gaps and the size of standardised ``scores``."""
    if diagonal:
        return Diagonal(scores)
    n, p = scores.shape
    if n * p * (p + 1) // 2 <= _MOST_PRODUCTS and not np.isnan(scores).any():
        return Products(scores)
    return Conditional(scores)


def _pool(array: FloatArray, starts: int, shared: bool) -> FloatArray:
    """Sum a per-component array within each start, if the covariance is shared."""
    return array.reshape(starts, -1, *array.shape[1:]).sum(axis=1) if shared else array


class Diagonal:
    """Independent columns: a gap simply drops out of every sum."""

    def __init__(self, scores: FloatArray) -> None:
        observed = ~np.isnan(scores.T)
        x = np.where(observed, scores.T, 0.0)
        self.complete = bool(observed.all())
        self.observed = np.ones((1, len(scores))) if self.complete else observed.astype(float)
        self.statistics = np.vstack([x, x * x, self.observed])

    def estimate(
        self, weights: FloatArray, trusted: FloatArray, gaps: None, shared: bool
    ) -> tuple[FloatArray, FloatArray]:
        starts, _, n = weights.shape
        p = (len(self.statistics) - len(self.observed)) // 2
        sums = trusted.reshape(-1, n) @ self.statistics.T
        first, second, mass = sums[:, :p], sums[:, p : 2 * p], sums[:, 2 * p :]
        sizes = mass if trusted is weights else weights.reshape(-1, n) @ self.observed.T
        means = first / (mass + _TINY)
        scatter = np.maximum(second - first * means, 0)
        variances = _pool(scatter, starts, shared) / (_pool(sizes, starts, shared) + _TINY)
        return means, variances[:, None]

    def geometry(
        self, means: FloatArray, covariances: FloatArray, log_pivots: FloatArray, blur: FloatArray
    ) -> tuple[Any, Any, Any, None]:
        precision = np.repeat(1 / covariances[:, 0], len(means) // len(covariances), axis=0)
        pull = precision * means
        offset = (pull * means).sum(axis=1, keepdims=True) if self.complete else pull * means
        distances = np.hstack([-2 * pull, precision, offset]) @ self.statistics
        return distances, self._observed_sum(log_pivots), self._observed_sum(precision * blur), None

    def _observed_sum(self, terms: FloatArray) -> FloatArray:
        return terms.sum(axis=1, keepdims=True) if self.complete else terms @ self.observed


class Products:
    """Complete data of modest width: both steps are linear in the columns' pairwise products."""

    def __init__(self, scores: FloatArray) -> None:
        x = np.ascontiguousarray(scores.T)
        self.a, self.b = np.triu_indices(len(x))
        self.twice = np.where(self.a == self.b, 1.0, 2.0)
        self.pair = np.empty((len(x), len(x)), dtype=np.intp)
        self.pair[self.a, self.b] = self.pair[self.b, self.a] = np.arange(len(self.a))
        self.statistics = np.vstack(
            [np.ones(len(scores)), x, *(x[j] * x[j:] for j in range(len(x)))]
        )
        self.linear, self.products = np.split(self.statistics, [len(x) + 1])

    def estimate(
        self, weights: FloatArray, trusted: FloatArray, gaps: None, shared: bool
    ) -> tuple[FloatArray, FloatArray]:
        starts, _, n = weights.shape
        flat = trusted.reshape(-1, n)
        sums = flat @ self.linear.T
        sizes = sums[:, 0] if trusted is weights else weights.sum(axis=2).ravel()
        means = sums[:, 1:] / (sums[:, :1] + _TINY)
        scatter = (_pool(flat, starts, shared) @ self.products.T)[:, self.pair]
        scatter -= _pool(sums[:, 1:, None] * means[:, None, :], starts, shared)
        return means, scatter / (_pool(sizes, starts, shared)[:, None, None] + _TINY)

    def geometry(
        self, means: FloatArray, covariances: FloatArray, log_pivots: FloatArray, blur: FloatArray
    ) -> tuple[Any, Any, Any, None]:
        precision = np.linalg.inv(covariances)
        sharing = len(means) // len(precision)
        pull = (means.reshape(len(precision), sharing, -1) @ precision).reshape(means.shape)
        linear = np.hstack([(pull * means).sum(axis=1, keepdims=True), -2 * pull])
        quadratic = precision[:, self.a, self.b] * self.twice
        if sharing == 1:
            distances = np.hstack([linear, quadratic]) @ self.statistics
        else:
            distances = linear @ self.linear
            by_start = distances.reshape(len(precision), sharing, distances.shape[1])
            by_start += (quadratic @ self.products)[:, None]
        blurred = np.repeat(np.diagonal(precision, axis1=1, axis2=2) @ blur, sharing)
        return distances, log_pivots.sum(axis=1, keepdims=True), blurred[:, None], None


class Conditional:
    """Any data: gaps take their conditional mean and covariance under each component."""

    def __init__(self, scores: FloatArray) -> None:
        missing = np.isnan(scores)
        self.scores = np.ascontiguousarray(np.where(missing, 0.0, scores))
        self.cells = np.flatnonzero(missing)
        self.cell_columns = self.cells % scores.shape[1]
        self.gaps = find_gaps(missing)

    def estimate(
        self, weights: FloatArray, trusted: FloatArray, gaps: list[Any] | None, shared: bool
    ) -> tuple[FloatArray, FloatArray]:
        starts, _, n = weights.shape
        weights, trusted = weights.reshape(-1, n), trusted.reshape(-1, n)
        means = np.empty((len(weights), self.scores.shape[1]))
        scatter = np.empty((*means.shape, means.shape[1]))
        filled = self.scores.copy()
        for c in range(len(weights)):
            if gaps:
                filled.ravel()[self.cells] = gaps[c][0]
            rows = np.flatnonzero(trusted[c] > 1e-6 * trusted[c].max())
            members, mass = filled[rows], trusted[c, rows]
            means[c] = mass @ members / mass.sum()
            members -= means[c]
            members *= np.sqrt(mass)[:, None]
            scatter[c] = members.T @ members
            if gaps:
                add_covariances(self.gaps, gaps[c][1], weights[c], scatter[c])
        sizes = _pool(weights.sum(axis=1), starts, shared)
        return means, _pool(scatter, starts, shared) / (sizes[:, None, None] + _TINY)

    def geometry(
        self, means: FloatArray, covariances: FloatArray, log_pivots: FloatArray, blur: FloatArray
    ) -> tuple[Any, Any, Any, list[Any]]:
        n = len(self.scores)
        sharing = len(means) // len(covariances)
        distances = np.empty((len(means), n))
        log_determinants = np.repeat(log_pivots.sum(axis=1, keepdims=True), n, axis=1)
        blurred, gaps = np.empty((len(means), 1)), []
        for c, mean in enumerate(means):
            if c % sharing == 0:
                precision = np.linalg.inv(covariances[c // sharing])
                conditional, lost = condition(precision, self.gaps)
            deviations = self.scores - mean
            deviations.ravel()[self.cells] = 0.0
            pull = deviations @ precision
            fill_means(self.gaps, conditional, pull, deviations)
            distances[c] = np.einsum("ij,ij->i", deviations, pull)
            log_determinants[c, self.gaps.rows] -= np.repeat(lost, np.diff(self.gaps.row_starts))
            blurred[c] = np.diagonal(precision) @ blur
            gaps.append((deviations.ravel()[self.cells] + mean[self.cell_columns], conditional))
        return distances, log_determinants, blurred, gaps
