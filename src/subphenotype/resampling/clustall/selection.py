"""From every stratification to the few that represent the robust ones, and their stability."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.cluster.tree import Tree
from subphenotype.core.arrays import UNASSIGNED, BoolArray, FloatArray, IntArray, by_falling_size
from subphenotype.core.result import Result
from subphenotype.data.table import Table
from subphenotype.metrics.agreement import best_jaccards, pair_jaccards
from subphenotype.model.base import Method
from subphenotype.model.clusterer import Run, Runs
from subphenotype.resampling.clustall.ensemble import Ensemble
from subphenotype.resampling.clustall.protocol import NAME, Thresholds
from subphenotype.resampling.stability import Reference, Stability


@dataclass(frozen=True, eq=False, repr=False)
class Stratifications(Result):
    """Every stratification that ClustALL made, and how each fares under the ``thresholds``.

    Attributes
    ----------
    clustered
        Whether the cohort passed the structure test.
    """

    ensemble: Ensemble
    thresholds: Thresholds
    clustered: bool = True

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per stratification. Its ``status`` says how far it got."""
        table = self._measured[self._measured["depth"].notna()].copy()
        table["group"] = pd.Series(self._groups, self.robust, dtype="Int64")
        table["group_size"] = table["group"].map(table["group"].value_counts()).astype("Int64")
        least = self.thresholds
        grouped = table["group_size"].fillna(0).to_numpy(int) >= least.least_group
        stood_for = table["group"].isin(table["group"][self.representatives]).to_numpy(bool)
        reached = {
            "noise": grouped & ~stood_for,
            "representative": table.index.isin(self.representatives),
            "represented": grouped,
            "few alike": table.index.isin(self.robust),
            "small cluster": table["smallest_share"] < least.least_share,
        }
        table["status"] = np.select([*reached.values()], [*reached], "unstable")
        return table

    @cached_property
    def robust(self) -> IntArray:
        """The rows of the stratifications that are stable and have no small cluster."""
        table, least = self._measured, self.thresholds
        kept = table["depth"].notna() & (table["k"] > 1)
        kept &= table["stability"] >= least.least_stability
        return np.flatnonzero(kept & (table["smallest_share"] >= least.least_share))

    @property
    def noise(self) -> BoolArray:
        """Which restate single columns. All do if the variables are unrelated and unclustered."""
        unrelated = not self.clustered and self.ensemble.variables.lone.all()
        return self.ensemble.restating | unrelated

    @cached_property
    def similarity(self) -> FloatArray:
        """Between the ``robust`` stratifications."""
        return pair_jaccards(self.ensemble.labels[self.robust])

    @cached_property
    def representatives(self) -> list[int]:
        """The row of each large group's medoid; ties go by stability.

        First is the group with the most stratifications of all the variables.
        """
        found, families = [], self.ensemble.recipes["family"].to_numpy()
        for group, size in enumerate(np.bincount(self._groups)[1:], 1):
            if size >= self.thresholds.least_group:
                own = self._groups == group
                rows, centrality = self.robust[own], self.similarity[own][:, own].mean(axis=1)
                best = np.lexsort((self.ensemble.stability[rows], centrality.round(9)))[-1]
                found.append((-np.sum(families[rows] == 0), group, int(rows[best])))
        return [row for *_, row in sorted(found) if not self.noise[row]]

    @cached_property
    def plain(self) -> pd.DataFrame:
        """Plain k-means and hierarchical clustering at each k, under the same bootstraps."""
        plain = self._measured[self._measured["depth"].isna()]
        return plain[["clusterer", "k", "smallest_share", "stability"]].reset_index(drop=True)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Two-sided Kolmogorov-Smirnov tests of ClustALL's stabilities against the plain ones.

        The robust stratifications were chosen for their stability, so the fair test is of all.
        """
        from scipy.stats import ks_2samp

        stabilities = self.table["stability"]
        rows = [
            (which, len(own), own.median(), name, len(plain), plain.median(), *ks_2samp(own, plain))
            for which, own in (("all", stabilities), ("robust", stabilities[self.robust]))
            for name, plain in self.plain.groupby("clusterer", sort=False)["stability"]
            if len(own)
        ]
        names = ["stratifications", "n", "median_stability", "against", "n_plain", "median_plain"]
        return pd.DataFrame(rows, columns=[*names, "statistic", "p_value"])

    def tables(self) -> dict[str, pd.DataFrame]:
        names, variables = self.table["name"].to_numpy()[self.robust], self.ensemble.variables
        a, b = np.triu_indices(len(names), 1)
        pairs = {"stratification": names[a], "other": names[b], "jaccard": self.similarity[a, b]}
        trees, chosen = (variables, *variables.families), self.table.loc[self.representatives]
        cuts = {(at, 2) for at in range(len(trees))}
        cuts.update(zip(chosen["family"], chosen["depth"], strict=True))
        groups = [
            pd.DataFrame({"family": at, "depth": depth, "variable": trees[at].titles}).assign(
                group=trees[at].tree.cut(depth)
            )
            for at, depth in sorted(cuts)
        ]
        return {
            "candidates": self.table,
            "similarities": pd.DataFrame(pairs),
            "variable_groups": pd.concat(groups, ignore_index=True),
            "plain_methods": self.plain,
            "plain_comparison": self.comparison,
        }

    def headline(self) -> str:
        least, table, chosen = self.thresholds, self.table, len(self.representatives)
        balanced = table["stability"][table["smallest_share"] >= least.least_share]
        made = f"ClustALL made {len(table):,} stratifications"
        small = f"cluster under {least.least_share:.0%} of the patients"
        if balanced.empty:
            return f"{made}, and each has a {small}."
        if not len(self.robust):
            return (
                f"{made}. Of those with no {small}, none reached a stability of "
                f"{least.least_stability:g} (the best: {balanced.max():.2f})."
            )
        made += (
            f", and {len(self.robust):,} had a stability of {least.least_stability:g} or more and "
            f"no {small}."
        )
        if (largest := np.bincount(self._groups).max()) < least.least_group:
            return (
                f"{made} But the largest group of alike ones has {largest}, and "
                f"{least.least_group} are needed: they hang on the choice of method."
            )
        splits = "no more than splits on single columns that are unrelated to the rest"
        if not chosen:
            return f"{made} But the large groups of alike ones are {splits}."
        if noise := (table["status"] == "noise").sum():
            made += f" Of these, {noise:,} are {splits}, and were set aside."
        return (
            f"{made} A group of {least.least_group} or more that are alike gets a representative; "
            f"there {'is one' if chosen == 1 else f'are {chosen}'}."
        )

    @cached_property
    def _measured(self) -> pd.DataFrame:
        found, recipes = self.ensemble, self.ensemble.recipes
        family = ("family" + recipes["family"].astype(str) + "-").where(recipes["family"] > 0, "")
        name = family + "depth" + recipes["depth"].astype(str) + "-" + recipes["distance"]
        table = recipes.assign(
            k=found.labels.max(axis=1).astype(int),
            k_share=found.k_shares,
            smallest_share=(found.labels == found.labels.max(axis=1, keepdims=True)).mean(axis=1),
            stability=found.stability.astype(float),
        )
        table.insert(0, "name", name + "-" + recipes["clusterer"])
        table.insert(0, "method", NAME)
        return table

    @cached_property
    def _groups(self) -> IntArray:
        """Of the ``robust`` stratifications, by complete linkage, numbered by falling size."""
        if len(self.robust) < 2:
            return np.ones(len(self.robust), dtype=int)
        tree = Tree.merged((1 - self.similarity).astype(np.float32), "complete")
        apart = tree.heights > 1 - self.thresholds.least_similarity + 1e-6
        return by_falling_size(tree.cut(1 + int(apart.sum())))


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
