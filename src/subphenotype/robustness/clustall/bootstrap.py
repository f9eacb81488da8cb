"""A stratification's bootstraps, in the form that any solution's stability has."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.method import Method
from subphenotype.core.runs import Run, Runs
from subphenotype.core.table import Table
from subphenotype.metrics.agreement import best_jaccards
from subphenotype.robustness.comparison import Reference
from subphenotype.robustness.stability import Stability


@dataclass(frozen=True, eq=False, repr=False)
class BootstrapStability(Stability):
    """Over bootstraps of the patients at ``rows`` of a cohort, who were stratified."""

    rows: IntArray

    @classmethod
    def of(
        cls, method: Method, cohort: Table, rows: IntArray, labels: IntArray, refits: list[IntArray]
    ) -> Self:
        names = [str(at + 1) for at in range(len(refits))]
        runs = Runs.gather(names, [Run.pack(own, own != UNASSIGNED) for own in refits], len(rows))
        return cls(Reference(method, cohort.take(rows), labels, int(labels.max())), runs, rows)

    @property
    def reproducibility(self) -> float:
        """ClustALL's own measure: the clusters' mean Jaccard index."""
        return self.jaccard

    @cached_property
    def inclusion(self) -> pd.DataFrame:
        return super().inclusion.set_axis(self.rows).sort_index()

    def headline(self) -> str:
        return (
            f"Over {len(self.refits):,} bootstraps, the clusters' mean Jaccard index was "
            f"{self.jaccard:.2f} (1 is perfect), and the lowest {self.jaccard_min:.2f}."
        )

    @cached_property
    def _jaccards(self) -> pd.DataFrame:
        jaccards = best_jaccards(self.reference.labels, self.refits.labels)
        return pd.DataFrame(jaccards, columns=np.arange(1, self.reference.k + 1))
