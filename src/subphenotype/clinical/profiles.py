"""What the patients of each cluster are like."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from subphenotype.clinical import wording
from subphenotype.clinical.averaging import subject_means
from subphenotype.clinical.summaries import Strata, Summaries
from subphenotype.core.arrays import UNASSIGNED
from subphenotype.core.dispatch import upward
from subphenotype.core.errors import require
from subphenotype.core.executor import spawn
from subphenotype.core.method import require_choice
from subphenotype.core.nesting import is_nested, units_of
from subphenotype.core.result import Result
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.metrics.agreement import as_labels

_FIGURES = ["n", "missing", "mean", "sd", "median", "q1", "q3", "count", "percent", "smd"]


def profile(
    cohort: Table | Trajectories | pd.DataFrame,
    labels: ArrayLike,
    summary: Literal["median", "mean"] = "median",
    seed: int = 0,
) -> "Profile":
    """Describe each cluster in the variables' own units.

    Unassigned patients (-1) are left out, and noise (0) is described as one more group. Rows
    nested in subjects are first averaged within each subject and cluster.

    Parameters
    ----------
    summary : how measurements are displayed and compared: median (IQR) with the Kruskal-Wallis
        test, or mean (SD) with the analysis of variance.
    seed : for Fisher's test on sparse tables too large for an exact p-value.
    """
    require_choice("summary", summary, ("median", "mean"))
    seen = getattr(cohort, "for_methods", None)
    if isinstance(seen, Trajectories):
        return upward("profile courses")(seen, labels, summary, seed)
    table = cohort if isinstance(cohort, Table) else Table(cohort)
    numbers = as_labels(labels)
    require(
        len(numbers) == len(table),
        f"There are {len(numbers):,} labels for {len(table):,} patients. Give one for each.",
    )
    require((numbers != UNASSIGNED).any(), "No patient has a cluster: every label is -1.")
    rows = np.bincount(numbers[numbers != UNASSIGNED])
    if nested := is_nested(units_of(table)):
        table, numbers = subject_means(table, numbers)
    strata, ranked = Strata.of(numbers), summary == "median"
    summaries = Summaries.of(table, strata, ranked, spawn(seed, 1)[0])
    sizes = pd.DataFrame(
        {"cluster": strata.clusters, "n": rows[strata.clusters], "suppressed": ~strata.shown}
    )
    if nested:
        sizes["subjects"] = strata.sizes
    return Profile(table.schema, sizes, summaries, ranked, in_words=not table.matrix_kind)


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Result):
    """Tables that can be shared: figures from fewer than five patients are ``suppressed``."""

    schema: Schema
    sizes: pd.DataFrame
    summaries: Summaries
    ranked: bool
    in_words: bool = True  # false where the columns are only coordinates

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per variable (and level) and cluster.

        ``n`` counts observed values, and ``percent`` is of those. ``smd`` is the standardised
        difference from the other patients; it is infinite where neither side varies.
        """
        columns = ["variable", "title", "kind", "level", "cluster", *_FIGURES, "suppressed"]
        return self._cells[columns].astype(dict.fromkeys(["n", "missing", "count"], "Int64"))

    @cached_property
    def variables(self) -> pd.DataFrame:
        """A row per variable, by falling effect size.

        Variables that formed the clusters differ between them by construction, so p-values are
        ``descriptive``: they are no evidence that the clusters are real.
        """
        return self._ranking.reset_index(drop=True)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row per cluster: its size, and its most distinctive variables in words."""
        sizes = self.sizes
        traits = self._traits.reindex(sizes["cluster"])
        plain = np.where(sizes["suppressed"], wording.TOO_SMALL, wording.UNREMARKABLE)
        return sizes[["cluster", "n"]].assign(
            share=sizes["n"] / sizes["n"].sum(),
            description=np.where(traits.isna(), plain, traits.to_numpy(dtype=object))
            if self.in_words
            else "",
        )

    @property
    def counts(self) -> dict[int, str]:
        """Per cluster, how many patients or subjects its figures rest on, for a heading."""
        sizes = self.sizes.set_index("cluster")
        if "subjects" in sizes:
            return {cluster: f"{n:,} subjects" for cluster, n in sizes["subjects"].items()}
        return {cluster: f"n = {n:,}" for cluster, n in sizes["n"].items()}

    @cached_property
    def display(self) -> pd.DataFrame:
        """The table for a paper: text entries, a column per cluster, the top variables first."""
        cells, k = wording.without_first_of_two(self._cells), len(self.sizes)
        items = cells.iloc[::k]
        measured = "median (IQR)" if self.ranked else "mean (SD)"
        headings = [
            f"{wording.cluster_title(cluster)} ({count})" for cluster, count in self.counts.items()
        ]
        entries = np.array(wording.entries(cells, self.ranked), dtype=object).reshape(-1, k)
        display = pd.DataFrame(
            {
                "variable": items["title"],
                "level": items["level"],
                "summary": np.where(items["code"] < 0, measured, "n (%)"),
                **dict(zip(headings, entries.T, strict=True)),
                "missing": np.nansum(cells["missing"].to_numpy().reshape(-1, k), axis=1),
            }
        ).astype({"missing": int})
        rank = self._ranking["rank"].loc[items["position"]].to_numpy()
        return display.iloc[np.argsort(rank, kind="stable")].reset_index(drop=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "display": self.display,
            "profiles": self.table,
            "variables": self.variables,
            "clusters": self.clusters,
        }

    def further_tables(self) -> dict[str, pd.DataFrame]:
        """Those that only some kinds of data have."""
        return {}

    def headline(self) -> str:
        return " ".join(
            f"{wording.cluster_title(row.cluster)} (n = {row.n:,}): {row.description}."
            for row in self.clusters.itertuples()
        )

    @cached_property
    def _traits(self) -> pd.Series:
        return wording.descriptions(self._cells)

    @cached_property
    def _names(self) -> pd.DataFrame:
        names = [(column.name, column.title, str(column.kind)) for column in self.schema]
        return pd.DataFrame(names, columns=["variable", "title", "kind"])

    @cached_property
    def _ranking(self) -> pd.DataFrame:
        tests = self._names.join(self.summaries.tests)
        tests.insert(tests.columns.get_loc("p_value") + 1, "descriptive", True)
        tests = tests.sort_values("effect_size", ascending=False, kind="stable")
        return tests.assign(rank=np.arange(1, len(tests) + 1))

    @cached_property
    def _cells(self) -> pd.DataFrame:
        cells, columns = self.summaries.cells, self.schema.columns
        items = zip(cells["position"].tolist(), cells["code"].tolist(), strict=True)
        return cells.join(self._names, on="position").assign(
            level=["" if code < 0 else columns[at].levels[code] for at, code in items],
            **{figure: np.nan for figure in _FIGURES if figure not in cells},
        )
