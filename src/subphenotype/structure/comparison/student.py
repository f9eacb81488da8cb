"""EM for a mixture over nodes of Student distributions that share a factor covariance.

Given node ``g``, a patient's bent scores are Student with mean ``means[g]`` and scatter
``scales[g] * (L L' + Psi)``. Missing values are integrated out. Each step is a round of
conditional maximisations (Meng and Rubin, 1993), in which BIC also chooses the factors in ``L``.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from subphenotype._kernels.gaussian import condition, posterior
from subphenotype._kernels.nodes import add_missing_moments, marginalise_distances
from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.structure.comparison.candidate import FittedCandidate
from subphenotype.structure.comparison.measurements import Measurements
from subphenotype.structure.comparison.models import MeasurementModel
from subphenotype.structure.comparison.nodes import Nodes
from subphenotype.structure.comparison.saturation import SaturatingMeans

_FREEDOMS = np.array([3.0, 4, 6, 9, 14, 25, 60, 300])
_STEPS_PER_FREEDOM = 4
_MIN_VARIANCE = 2e-3  # of a standardised column, given the node and the factors
_MAX_LOG_SCALE = 3.0
_MAX_SCALE_STEP = 0.5
_RIDGE = 1e-6
_TOLERANCE = 5e-5  # gain in log-likelihood per patient and step


class _Moments(NamedTuple):
    """Weighted (nodes, columns) sums and (columns, columns) products, and the completed scores."""

    sums: FloatArray
    products: FloatArray
    completed: FloatArray


class StudentEM:
    """One start of one candidate, from each patient's first node.

    ``weights`` are the (nodes, patients) posterior probabilities times each patient's expected
    precision at that node, so that far patients and wide nodes count for less.
    """

    def __init__(
        self, data: Measurements, nodes: Nodes, start: IntArray, skew: FloatArray, max_factors: int
    ) -> None:
        self.data, self.nodes, self.max_factors = data, nodes, max_factors
        intercept = np.ones((len(nodes), 1))
        self.basis = np.hstack([intercept, nodes.basis[:, : nodes.terms]])
        straight = nodes.terms == nodes.traits.shape[1]  # otherwise the scale may bend as well
        self.scale_basis = np.hstack([intercept, nodes.traits]) if straight else self.basis
        self.curves = SaturatingMeans(nodes.basis) if nodes.saturating else None
        self.skew, self.freedom, self.steps = skew, _FREEDOMS[-1], 0
        self.scale_terms = np.zeros(self.scale_basis.shape[1])
        self.precision = np.eye(len(skew))
        self.posterior = self.weights = np.eye(len(nodes))[:, start]
        scores = data.filled + skew * data.bend
        self.moments = _Moments(self.weights @ scores, scores.T @ scores, scores)
        self.log_likelihoods = np.full(len(data), -np.inf)

    def advance(self, steps: int) -> FittedCandidate:
        """Take this many more steps, or fewer if the likelihood stops rising."""
        for _ in range(steps):
            before = self.log_likelihoods.mean()
            self._update_means()
            self._update_covariance()
            self._update_skew()
            self._expect()
            self.steps += 1
            if self.steps > 3 and abs(self.log_likelihoods.mean() - before) < _TOLERANCE:
                break
        return self._fit()

    def _update_means(self) -> None:
        sizes, sums = self.weights.sum(axis=1), self.moments.sums
        if self.curves is not None:
            self.means = self.curves.update(sizes, sums, self.precision)
        else:
            self.means = self.basis @ _solve_weighted(self.basis, sizes, sums)
        self.shares = self.nodes.weights
        if self.nodes.k > 1:
            self.shares = self.posterior.mean(axis=1) / self.posterior.mean(axis=1).sum() + 1e-12

    def _update_covariance(self) -> None:
        """Factor analysis of the scatter about the nodes, by Joreskog's (1967) eigenproblem."""
        n, p = self.data.scores.shape
        cross = self.moments.sums.T @ self.means
        between = self.means.T * self.weights.sum(axis=1) @ self.means
        scatter = (self.moments.products - cross - cross.T + between) / n
        scatter += _MIN_VARIANCE * np.eye(p)
        if not self.steps:
            self.uniqueness = 1 / np.diag(np.linalg.inv(scatter))
        costs = _loading_counts(p, np.arange(self.max_factors + 1)) * np.log(n) / n
        for _ in range(2 if self.steps else 6):
            root = np.sqrt(self.uniqueness)
            values, vectors = np.linalg.eigh(scatter / np.outer(root, root))
            values = np.maximum(values[::-1][: self.max_factors], 1)
            gains = np.append(0, np.cumsum(values - 1 - np.log(values)))
            self.factors = q = int(np.argmax(gains - costs))
            loadings = root[:, None] * vectors[:, ::-1][:, :q] * np.sqrt(values[:q] - 1)
            common = loadings @ loadings.T
            self.uniqueness = np.maximum(np.diag(scatter - common), _MIN_VARIANCE)
        self.covariance = common + np.diag(self.uniqueness)
        self.precision = np.linalg.inv(self.covariance)

    def _update_skew(self) -> None:
        """One Newton step on every column's skew together."""
        bend, totals = self.data.bend, self.weights.sum(axis=0)[:, None]
        stretch = self.data.bend_slope / (1 + self.skew * self.data.bend_slope)
        residuals = totals * self.moments.completed - self.weights.T @ self.means
        gradient = stretch.sum(axis=0) - (bend.T @ residuals * self.precision).sum(axis=1)
        curvature = (totals * bend).T @ bend * self.precision
        curvature += np.diag(np.einsum("ij,ij->j", stretch, stretch) + _RIDGE)
        step = np.linalg.solve(curvature, gradient)
        self.skew = np.clip(self.skew + step, *self.data.margins.skew_limits)

    def _update_scales(self, distances: FloatArray) -> None:
        """One scoring step on the log scales, which are linear in their basis."""
        if self.steps:
            expected = self.posterior @ self.data.observed
            excess = np.einsum("gi,gi->g", self.weights, distances) - expected
            step = _solve_weighted(self.scale_basis, expected, excess)
            self.scale_terms += step / max(np.abs(step).max() / _MAX_SCALE_STEP, 1)
        logs = self.scale_basis @ self.scale_terms
        self.scales = np.exp(logs.clip(-_MAX_LOG_SCALE, _MAX_LOG_SCALE))

    def _update_freedom(self, distances: FloatArray) -> None:
        own, p = np.einsum("gi,gi->i", self.posterior, distances), self.data.observed
        fits = [
            np.sum(_log_constants(freedom, p) - (freedom + p) / 2 * np.log1p(own / freedom))
            for freedom in _FREEDOMS
        ]
        self.freedom = _FREEDOMS[np.argmax(fits)]

    def _expect(self) -> None:
        """The E step. The scales and the degrees of freedom are updated from its distances."""
        data, p = self.data, self.data.observed
        scores = data.scores + self.skew * data.bend
        pull, node_pull = scores @ self.precision, self.precision @ self.means.T
        distances = pull @ (-2 * self.means.T)
        distances += np.einsum("ij,ij->i", pull, scores)[:, None]
        distances += np.einsum("gj,jg->g", self.means, node_pull)
        log_determinants = np.full(len(data), np.linalg.slogdet(self.covariance)[1])
        covariances, of_missing = condition(self.precision, data.patterns)
        marginalise_distances(data.patterns, covariances, pull, node_pull, distances)
        log_determinants[data.patterns.rows] -= of_missing.repeat(np.diff(data.patterns.row_starts))
        distances = np.maximum(distances.T, 0, order="C")

        self._update_scales(distances)
        distances /= self.scales[:, None]
        if self.steps % _STEPS_PER_FREEDOM == 1:
            self._update_freedom(distances)
        distances += self.freedom
        joint = np.log(distances)
        joint *= -(self.freedom + p) / 2
        joint += np.log(self.shares)[:, None] - np.outer(np.log(self.scales) / 2, p)
        (self.posterior,), (totals,) = posterior(joint[None])
        totals += _log_constants(self.freedom, p) + (self.freedom + p) / 2 * np.log(self.freedom)
        jacobians = np.log((1 + self.skew * data.bend_slope).prod(axis=1))
        self.log_likelihoods = totals - log_determinants / 2 + jacobians
        distances *= self.scales[:, None]
        self.weights = self.posterior * (self.freedom + p) / distances

        sums, products = scores.T @ self.weights.T, np.zeros_like(self.precision)
        if len(data.patterns.rows):
            by_patient = np.ascontiguousarray(self.weights.T)
            add_missing_moments(
                data.patterns, covariances, pull, node_pull, by_patient, scores, sums, products
            )
        products += scores.T * self.weights.sum(axis=0) @ scores
        self.moments = _Moments(sums.T, products, scores)

    def _fit(self) -> FittedCandidate:
        nodes, p = self.nodes, len(self.skew)
        means = self.basis.shape[1] * p if self.curves is None else self.curves.parameters
        covariance = p + int(_loading_counts(p, np.array(self.factors)))
        shape = p + 1  # the skews and the degrees of freedom
        per_node = len(self.scale_terms) - 1 + nodes.k - 1
        model = MeasurementModel(
            self.data.schema,
            self.shares / self.shares.sum(),
            nodes.classes,
            self.means,
            self.scales,
            self.covariance,
            self.factors,
            float(self.freedom),
            self.skew,
            self.data.margins,
        )
        return FittedCandidate(
            nodes.name,
            nodes.family,
            means + covariance + shape + per_node - nodes.rotations,
            self.log_likelihoods,
            nodes.classes[self.posterior.argmax(axis=0)],
            model,
        )


def _solve_weighted(basis: FloatArray, sizes: FloatArray, sums: FloatArray) -> FloatArray:
    gram = basis.T * sizes @ basis + _RIDGE * np.eye(basis.shape[1])
    return np.linalg.solve(gram, basis.T @ sums)


def _loading_counts(p: int, factors: IntArray) -> IntArray:
    """The free loadings of so many factors, which are never more than the correlations."""
    return np.minimum(factors * p - factors * (factors - 1) // 2, p * (p - 1) // 2)


def _log_constants(freedom: float, observed: IntArray) -> FloatArray:
    """The log of the Student density's constant, in each patient's number of dimensions."""
    p = np.arange(observed.max() + 1)
    logs = gammaln((freedom + p) / 2) - gammaln(freedom / 2) - p / 2 * np.log(freedom * np.pi)
    return logs[observed]
