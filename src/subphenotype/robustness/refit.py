"""Perturb something, refit everything, keep the labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import BoolArray, IntArray
from subphenotype.core.canonical import row_order
from subphenotype.core.data import Data
from subphenotype.core.executor import Failure, run, spawn, tolerant
from subphenotype.core.method import Method
from subphenotype.core.runs import Run, Runs


@dataclass(frozen=True)
class Trial:
    """One refit: ``method`` learns from ``rows`` of ``data`` (or all) and labels everyone.

    ``order`` is the canonical order of the patients, in which they are drawn and learned from.
    """

    method: Method
    data: Data
    order: IntArray
    seed: int
    rows: IntArray | None = None

    @property
    def sampled(self) -> BoolArray:
        sampled = np.zeros(len(self.data), dtype=bool)
        sampled[slice(None) if self.rows is None else self.rows] = True
        return sampled

    def carry_out(self) -> Run:
        sampled = self.sampled
        training = self.data.take(self.order[sampled[self.order]])
        return Run.pack(self.method.fit_labels(training, self.data, self.seed), sampled)


class Perturbation(ABC):
    """What differs from one refit to the next: the rows, the data, the method or just the seed."""

    @abstractmethod
    def names(self, data: Data) -> list[str]:
        """A name for each run, or an ``InputError`` if ``data`` cannot be perturbed this way."""

    @abstractmethod
    def alter(self, trial: Trial, position: int) -> Trial:
        """The run at ``position``, from a plain trial that has a seed of its own."""


def refit(
    method: Method, data: Data, perturbation: Perturbation, seed: int = 0, jobs: int | None = None
) -> Runs:
    """Fit every step of ``method`` anew in each run. A run that fails does not stop the rest."""
    return refit_each(method, data, perturbation, lambda t: [t.carry_out()], 1, seed, jobs)[0]


def refit_each(
    method: Method,
    data: Data,
    perturbation: Perturbation,
    carry_out: Callable[[Trial], Sequence[Run | Failure]],
    count: int,
    seed: int,
    jobs: int | None,
) -> list[Runs]:
    """As :func:`refit`, where each trial gives ``count`` partitions, such as one for each k."""
    names = perturbation.names(data)
    order, seeds = row_order(data), spawn(seed, len(names))

    def attempt(position: int) -> Sequence[Run | Failure]:
        return carry_out(perturbation.alter(Trial(method, data, order, seeds[position]), position))

    title = f"Refitting {method.title}"
    outcomes = run(tolerant(attempt), range(len(names)), jobs=jobs, title=title)
    rows = [[each] * count if isinstance(each, Failure) else each for each in outcomes]
    return [Runs.gather(names, column, len(data)) for column in zip(*rows, strict=True)]
