"""Categorical components: each item has its own probabilities within a class."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import require
from subphenotype.core.schema import Schema
from subphenotype.core.stored import Shape
from subphenotype.mixture.emission import Components, Emission, Expectation, combined, weighted_sums

PSEUDO_COUNT = 0.001  # so that no answer is impossible for a new patient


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
