"""New patients placed by a model, and how well they fit it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.result import Result

FITS = ("good", "uncertain", "poor", "novel")


@dataclass(frozen=True, repr=False, eq=False)
class Assignment(Result):
    """``table`` has one row per patient, in input order, as ``assignments.csv`` does."""

    table: pd.DataFrame
    training_sizes: IntArray

    @property
    def labels(self) -> IntArray:
        """Each patient's cluster, or -1 where there is none."""
        return self.table["cluster"].to_numpy(dtype=np.int64, na_value=UNASSIGNED)

    @property
    def clusters(self) -> pd.DataFrame:
        """Per cluster: its share here and in training, and the shares of each ``fit``."""
        placed = self.table.dropna(subset="cluster")
        numbers = np.arange(1, len(self.training_sizes) + 1)
        counts = pd.crosstab(placed["cluster"], placed["fit"])
        counts = counts.reindex(index=numbers, columns=list(FITS), fill_value=0)
        sizes = counts.sum(axis=1)
        return pd.DataFrame(
            {
                "cluster": numbers,
                "n": sizes,
                "share": sizes / max(sizes.sum(), 1),
                "training_share": self.training_sizes / self.training_sizes.sum(),
                **{fit: counts[fit] / sizes.clip(lower=1) for fit in FITS},
            }
        ).reset_index(drop=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"clusters": self.clusters, "assignments": self.table}

    def headline(self) -> str:
        fits = self.table["fit"].value_counts()
        counts = ", ".join(f"{fits[fit]:,} {fit}" for fit in FITS if fit in fits)
        placed = f"Assigned {fits.sum():,} of {len(self.table):,} patients"
        return f"{placed} (fit: {counts})." if counts else f"{placed}."
