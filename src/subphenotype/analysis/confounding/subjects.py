"""Rows nested in subjects: each subject's cluster shares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from subphenotype.analysis.base import Analysis, Clustering
from subphenotype.analysis.confounding.confounds import FOLLOWS
from subphenotype.analysis.confounding.reclustering import Remainder
from subphenotype.core.arrays import UNASSIGNED
from subphenotype.core.errors import Message, marked, option
from subphenotype.core.privacy import least_pooled
from subphenotype.model.assignment import with_ids
from subphenotype.stats.group_tests import cramers_v
from subphenotype.structure.sample import within_subjects

# Subjects may well differ in their shares, so this asks more than a confounder's flag does.
_FOLLOWS_SUBJECTS = 2 * FOLLOWS


def subjects_of(clustering: Clustering, null_draws: int | None) -> "Subjects":
    """Count each subject's rows by cluster. If clusters are mostly subjects, see what else is."""
    name = clustering.embedding.schema.group or ""
    placed = clustering.labels != UNASSIGNED
    counts = pd.crosstab(clustering.embedding.source.typed(name)[placed], clustering.labels[placed])
    counts = counts.rename_axis(index=name, columns="cluster")
    effect = cramers_v(counts.to_numpy())
    suspect = clustering.is_first and clustering.has_features and effect >= _FOLLOWS_SUBJECTS
    untried = (
        suspect
        and name not in clustering.covariates
        and within_subjects(clustering.embedding) is not None
    )
    remainder = Remainder.of(clustering, (name,), null_draws) if untried else None
    return Subjects(clustering.partition, counts, effect, remainder)


@dataclass(frozen=True, eq=False, repr=False)
class Subjects(Analysis):
    """(subjects, clusters) ``counts`` of rows, and Cramer's V between the two."""

    counts: pd.DataFrame
    effect_size: float
    remainder: Remainder | None

    @cached_property
    def _shares(self) -> pd.DataFrame:
        return self.counts.div(self.counts.sum(axis=1), axis=0)

    @property
    def shares(self) -> pd.DataFrame:
        """Per subject and cluster: rows, and their share of the subject's. It names subjects."""
        table = pd.DataFrame({"n": self.counts.stack(), "share": self._shares.stack()})
        ids = pd.Series(table.index.get_level_values(0))
        return with_ids(ids, self.partition.labelled(table.droplevel(0).reset_index()))

    @property
    def summary(self) -> pd.DataFrame:
        """Per cluster: the subjects who have it, and the mean and quartiles of their shares."""
        shares = self._shares
        table = shares.quantile([0.25, 0.5, 0.75]).set_axis(["q1", "median", "q3"]).T
        table.insert(0, "mean_share", shares.mean())
        table = table.where(np.full(table.shape, len(shares) >= least_pooled()))
        table.insert(0, "subjects", (shares > 0).sum())
        return table.reset_index()

    def tables(self) -> dict[str, pd.DataFrame]:
        remainder = {"residualized": self.remainder.table} if self.remainder else {}
        return {"subjects": self.partition.labelled(self.summary), **remainder}

    def patient_tables(self) -> dict[str, pd.DataFrame]:
        return {"subject_shares": self.shares}

    def headline(self) -> str:
        mixed = int(((self.counts > 0).sum(axis=1) > 1).sum())
        return (
            f"The {self.counts.to_numpy().sum():,} rows come from {len(self.counts):,} subjects, "
            f"of whom {mixed:,} have rows in more than one cluster."
        )

    def warnings(self) -> list[str]:
        if not self.remainder:
            return []
        advice = option("residualize", self.remainder.names[0])
        return [
            Message(
                f"The clusters mostly tell subjects apart (effect size {self.effect_size:.2f}). "
                f"{marked(self.remainder.sentence())}",
                f"To look for kinds of row within subjects, use {advice}.",
            )
        ]
