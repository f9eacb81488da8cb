"""Components for discrete columns: categorical, and negative binomial for counts."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import gammaln

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import require
from subphenotype.core.stored import Shape
from subphenotype.data.schema import Schema
from subphenotype.mixture.em import Components, Emission, Expectation, combined, weighted_sums

PSEUDO_COUNT = 0.001  # so that no answer is impossible for a new patient

_SIZES = np.geomspace(0.05, 1e5, 64)  # the dispersions tried; the largest is in effect Poisson
_MIN_MEAN = 1e-4


@dataclass(frozen=True, eq=False)
class Categories(Components):
    """``probabilities`` holds every level of every item, end to end."""

    levels: Annotated[IntArray, Shape("p")]
    probabilities: Annotated[FloatArray, Shape("k", "answers")]

    per_component = ("probabilities",)

    def check(self) -> None:
        require(self.levels.sum() == self.probabilities.shape[1], "The levels do not add up.")

    @property
    def parameters(self) -> int:
        return len(self) * int((self.levels - 1).sum())

    def evaluate(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        emission = CategoricalEmission(values, self.columns, self.levels)
        logs = np.log(self.probabilities)
        peaks = np.maximum.reduceat(logs, emission.firsts, axis=1)[:, emission.item]
        return logs @ emission.answers, 2 * (peaks - logs) @ emission.answers

    def sample(self, components: IntArray, rng: np.random.Generator) -> FloatArray:
        items = np.split(self.probabilities, np.cumsum(self.levels)[:-1], axis=1)
        chances = rng.random((len(items), len(components), 1))
        answers = [
            (chance > item.cumsum(axis=1)[components, :-1]).sum(axis=1)
            for item, chance in zip(items, chances, strict=True)
        ]
        return np.stack(answers, axis=1).astype(float)


class CategoricalEmission(Emission):
    """Unanswered items drop out of the likelihood. ``pseudo_count`` is added to every level."""

    def __init__(
        self,
        values: FloatArray,
        columns: IntArray,
        levels: IntArray,
        pseudo_count: float = PSEUDO_COUNT,
        dtype: type = float,
    ) -> None:
        self.columns, self.levels, self.pseudo_count = columns, levels, pseudo_count
        self.firsts = np.cumsum(levels) - levels
        self.item = np.repeat(np.arange(len(levels)), levels)
        level = np.arange(len(self.item)) - self.firsts[self.item]
        self.answers = (values.T[columns[self.item]] == level[:, None]).astype(dtype)

    def maximise(self, weights: FloatArray, latent: None) -> Categories:
        counts = weighted_sums(weights, self.answers) + self.pseudo_count
        totals = np.add.reduceat(counts, self.firsts, axis=1)
        return Categories(self.columns, self.levels, counts / totals[:, self.item])

    def expect(self, components: Categories, k: int) -> Expectation:
        return Expectation(combined(np.log(components.probabilities), self.answers))


def level_counts(schema: Schema) -> IntArray:
    """How many levels each column has."""
    return np.array([len(column.levels) for column in schema])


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
        means = np.maximum(events / np.maximum(patients, 1e-12), _MIN_MEAN)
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
