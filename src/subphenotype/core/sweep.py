"""The work on one cohort that fits with different k, or different seeds, have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from subphenotype.core.arrays import IntArray, among
from subphenotype.core.data import Data
from subphenotype.core.rule import Rule

# Numbers of clusters. ``None`` stands for the method's own setting, or for a method without one.
Ks = Sequence[int | None]


@dataclass(frozen=True)
class Sweep:
    """Two functions of k and a seed, behind which lies a shared tree, graph or matrix.

    Attributes
    ----------
    rule : what the method learns.
    labels : the cohort's own clusters, which can cost far less; -1 outside a method's own sample.
    """

    rule: Callable[[int | None, int], Rule]
    labels: Callable[[int | None, int], IntArray]

    @classmethod
    def of(cls, rule: Callable[[int | None, int], Rule], data: Data) -> Self:
        """Where the labels come from the rule."""
        return cls(rule, lambda k, seed: rule(k, seed).label(data))

    @classmethod
    def of_sample(
        cls,
        labels: Callable[[int | None, int], IntArray],
        rows: IntArray,
        n: int,
        rule: Callable[[IntArray], Rule],
    ) -> Self:
        """Where ``labels`` divides only these ``rows`` of ``n``, and the rule comes from them."""

        def everyone(k: int | None, seed: int) -> IntArray:
            return among(labels(k, seed), rows, n)

        return cls(lambda k, seed: rule(everyone(k, seed)), everyone)
