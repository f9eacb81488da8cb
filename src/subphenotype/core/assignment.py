"""New patients placed by a model, and how well they fit it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, UNASSIGNED, IntArray
from subphenotype.core.names import input_heading, titles_of
from subphenotype.core.result import Result

FITS = ("good", "uncertain", "poor", "novel")


def with_ids(ids: pd.Series, results: pd.DataFrame) -> pd.DataFrame:
    """The ids, then the results. An id column called ``cluster`` becomes ``input_cluster``."""
    heading = input_heading(str(ids.name), results.columns)
    return pd.concat([ids.rename(heading), results], axis=1)


def with_names(table: pd.DataFrame, names: tuple[str, ...]) -> pd.DataFrame:
    """``table`` with a ``name`` beside its ``cluster`` column, if any cluster is named."""
    if not names or "cluster" not in table:
        return table
    titles = {NOISE: "Noise", **dict(enumerate(titles_of(names, len(names)), 1))}
    named = table.copy()
    named.insert(table.columns.get_loc("cluster") + 1, "name", table["cluster"].map(titles))
    return named


@dataclass(frozen=True, repr=False, eq=False)
class Assignment(Result):
    """``table`` has one row per patient, in input order, as ``assignments.csv`` does."""

    table: pd.DataFrame
    training_sizes: IntArray
    names: tuple[str, ...] = ()

    @property
    def titles(self) -> tuple[str, ...]:
        """What figures call clusters 1 to k."""
        return titles_of(self.names, len(self.training_sizes))

    def named(self, names: tuple[str, ...]) -> "Assignment":
        """The same assignment under a model's ``names``."""
        results = self.table.iloc[:, 1:].drop(columns="name", errors="ignore")
        table = with_ids(self.table.iloc[:, 0], with_names(results, names))
        return replace(self, table=table, names=names)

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
        return {"clusters": with_names(self.clusters, self.names), "assignments": self.table}

    def headline(self) -> str:
        fits = self.table["fit"].value_counts()
        counts = ", ".join(f"{fits[fit]:,} {fit}" for fit in FITS if fit in fits)
        placed = f"Assigned {fits.sum():,} of {len(self.table):,} patients"
        return f"{placed} (fit: {counts})." if counts else f"{placed}."
