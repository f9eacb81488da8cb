"""The sizes of a solution's clusters, and which of them are withheld."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE
from subphenotype.core.partition import Partition
from subphenotype.core.privacy import Withheld, is_small
from subphenotype.core.suppression import suppressed_sizes


@dataclass(frozen=True, eq=False)
class Sizes:
    """Patients per cluster, noise first, in a cohort of ``patients``.

    A small cluster's size would follow from the others', so the next smallest is withheld too.
    """

    counts: pd.Series
    patients: int

    @classmethod
    def of(cls, partition: Partition) -> Self:
        labels = partition.labels
        counts = np.bincount(labels[labels >= NOISE], minlength=partition.k + 1)
        return cls(pd.Series(counts), len(labels))

    def labelled(self, partition: Partition) -> Self:
        """By the labels that tables use, which for given groups are the user's own."""
        if not partition.own:
            return self
        return replace(self, counts=self.counts.iloc[1:].set_axis(list(partition.own)))

    @cached_property
    def hidden(self) -> pd.Series:
        return pd.Series(suppressed_sizes(self.counts.to_numpy(), self.patients), self.counts.index)

    @cached_property
    def shown(self) -> pd.Series:
        """Each size, or what a page prints instead."""
        hidden, counts = self.hidden, self.counts
        shown = counts.astype(object)
        shown[hidden] = [Withheld.instead_of(count) for count in counts[hidden]]
        complements = hidden & ~is_small(counts)
        if complements.sum() == 1:  # any reader can work this bound out
            shown[complements] = [Withheld(f"under {self.patients - counts[~hidden].sum():,}")]
        return shown

    @property
    def text(self) -> str:
        """The sizes of clusters 1 to k, as in ``35, under 25, <5``."""
        return ", ".join(f"{size:,}" for size in self.shown.iloc[1:])
