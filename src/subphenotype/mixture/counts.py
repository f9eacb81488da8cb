"""Negative binomial components. A Poisson mixture would read overdispersion as classes."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import gammaln

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.stored import Shape
from subphenotype.mixture.emission import Components, Emission, Expectation

_SIZES = np.geomspace(0.05, 1e5, 64)  # the dispersions tried; the largest is in effect Poisson
_LEAST_MEAN = 1e-4


@dataclass(frozen=True, eq=False)
class Counts(Components):
    """The variance is ``mean + mean**2 / size``; a column's size is shared by the components."""

    means: Annotated[FloatArray, Shape("k", "p")]
    sizes: Annotated[FloatArray, Shape("k", "p")]

    per_component = ("means", "sizes")

    @property
    def parameters(self) -> int:
        return self.means.size + len(self.columns)

    def evaluate(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        counts = np.maximum(values[:, self.columns], 0)
        means, sizes = self.means[:, None], self.sizes[:, None]
        modes = np.floor(means * np.maximum(1 - 1 / sizes, 0))
        logs = _log_mass(counts, means, sizes)
        drop = np.maximum(_log_mass(modes, means, sizes) - logs, 0)
        return np.nansum(logs, axis=2), 2 * np.nansum(drop, axis=2)

    def sample(self, components: IntArray, rng: np.random.Generator) -> FloatArray:
        means, sizes = self.means[components], self.sizes[components]
        return rng.negative_binomial(sizes, sizes / (sizes + means)).astype(float)


class CountEmission(Emission):
    """The best mean is the weighted mean whatever the size, so the size is profiled on a grid."""

    def __init__(self, values: FloatArray, columns: IntArray) -> None:
        self.columns = columns
        self.observed = (~np.isnan(values[:, columns].T)).astype(float)
        self.counts = np.maximum(np.nan_to_num(values[:, columns].T), 0)
        distinct = [np.unique(column, return_inverse=True) for column in self.counts]
        self.codes = [codes for _, codes in distinct]
        self.ways = [_log_ways(counts, _SIZES[:, None]) for counts, _ in distinct]
        totals = [
            ways @ np.bincount(codes) for ways, codes in zip(self.ways, self.codes, strict=True)
        ]
        self.total_ways = np.stack(totals, axis=1)

    def maximise(self, weights: FloatArray, latent: None) -> Counts:
        patients, events = weights @ self.observed.T, weights @ self.counts.T
        means = np.maximum(events / np.maximum(patients, 1e-12), _LEAST_MEAN)
        size = _SIZES[:, None, None, None]
        fit = -(patients * size * np.log1p(means / size) + events * np.log1p(size / means))
        best = (fit.sum(axis=2) + self.total_ways[:, None]).argmax(axis=0)
        sizes = np.repeat(_SIZES[best], weights.shape[1], axis=0)
        return Counts(self.columns, means.reshape(sizes.shape), sizes)

    def expect(self, components: Counts, k: int) -> Expectation:
        means, sizes = components.means, components.sizes
        logs = -(sizes * np.log1p(means / sizes)) @ self.observed
        logs -= np.log1p(sizes / means) @ self.counts
        chosen = _SIZES.searchsorted(sizes[::k]).T
        each = zip(self.ways, chosen, self.codes, strict=True)
        return Expectation(logs + np.repeat(sum(w[at][:, codes] for w, at, codes in each), k, 0))


def _log_ways(counts: FloatArray, size: FloatArray) -> FloatArray:
    return gammaln(counts + size) - gammaln(size) - gammaln(counts + 1)


def _log_mass(counts: FloatArray, mean: FloatArray, size: FloatArray) -> FloatArray:
    return _log_ways(counts, size) - size * np.log1p(mean / size) - counts * np.log1p(size / mean)
