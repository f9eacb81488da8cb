"""Whether a classifier can learn the clusters, and how much that says."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import require
from subphenotype.core.executor import serial_blas
from subphenotype.core.method import Method, require_count
from subphenotype.core.significance import ALPHA, p_text
from subphenotype.core.table import Table
from subphenotype.metrics.agreement import Contingency
from subphenotype.robustness.case import Analysis, Case
from subphenotype.robustness.learning import (
    can_corroborate,
    null_scores,
    over_folds,
    permutation_scores,
    split_halves,
)
from subphenotype.robustness.verdict.sample import MOST_PATIENTS

PERMUTATIONS = 1000
LEARNED = 0.7  # the accuracy that Nakuci and Rahnev's guide suggests as robust

_PERMUTED_PATIENTS = 300


def corroborate(
    cohort: Table | pd.DataFrame,
    labels: Any,
    *,
    method: Method | None = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    jobs: int | None = None,
) -> "Corroboration":
    """Cross-validate a support-vector classifier of the clusters.

    Slices of one smooth population can be learned too, so their accuracy is given beside it.

    Parameters
    ----------
    labels : a model, a study's solution, a label for each patient, or the column that holds them.
    method : what clusters the halves and the null cohorts. By default the model's own method, and
        for bare labels k-means with as many clusters.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=100, p=4, k=2, separation=10)
    >>> found = sub.corroborate(cohort.frame, cohort.labels, permutations=99)
    >>> found.accuracy, found.p_value
    (1.0, 0.01)
    """
    require_count("permutations", permutations)
    case = Case.of(cohort, labels, method, seed, jobs).keeping_columns()
    require(
        can_corroborate(case),
        "A classifier needs features, and two groups with at least two patients each.",
    )
    with serial_blas():
        return corroboration_of(case, permutations)


def corroboration_of(case: Case, permutations: int = PERMUTATIONS) -> "Corroboration":
    """Every check, on a sample of a large cohort."""
    sample = case.sample(MOST_PATIENTS)
    clusters, labels = np.unique(sample.labels, return_inverse=True)
    order, found = over_folds(sample, labels, lambda fold: fold.explain(labels))
    predicted, sensitivities = zip(*found, strict=True)
    return Corroboration(
        case.partition,
        Contingency.of(clusters[labels[order]], clusters[np.concatenate(predicted)]),
        pd.Series(np.sum(sensitivities, axis=0), [c.name for c in case.embedding.schema]),
        [column.title for column in case.embedding.schema],
        permutation_scores(case.sample(_PERMUTED_PATIENTS), permutations),
        split_halves(sample),
        null_scores(case),
        case.method.title,
        case.method_assumed,
    )


@dataclass(frozen=True, eq=False, repr=False)
class Corroboration(Analysis):
    """How well the clusters are learned.

    Attributes
    ----------
    permuted : balanced accuracies on a smaller sample: its own first, then each permutation's.
    halves : per half, the prediction ``strength`` and matched ``accuracy`` from the other half.
    null : per cohort drawn from the verdict's null and clustered by ``method``, both accuracies.
    """

    crossing: Contingency
    sensitivity: pd.Series
    feature_titles: list[str]
    permuted: FloatArray
    halves: pd.DataFrame
    null: pd.DataFrame
    method: str
    method_assumed: bool

    @property
    def accuracy(self) -> float:
        return float(self.crossing.counts.trace() / self.crossing.counts.sum())

    @property
    def balanced_accuracy(self) -> float:
        sizes = self.crossing.counts.sum(axis=1)
        right = np.pad(self.crossing.counts.diagonal(), (0, len(sizes)))[: len(sizes)]
        return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))

    @property
    def p_value(self) -> float:
        return float(np.mean(self.permuted >= self.permuted[0] - 1e-9))

    @property
    def prediction_strength(self) -> float:
        """Tibshirani and Walther's (2005), with the classifier as the predictor."""
        return float(self.halves["strength"].mean())

    @property
    def null_accuracy(self) -> float:
        return float(self.null["accuracy"].mean())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row of every measure."""
        names = ("accuracy", "balanced_accuracy", "p_value", "prediction_strength", "null_accuracy")
        row = {name: getattr(self, name) for name in names} | {
            "null_balanced_accuracy": self.null["balanced_accuracy"].mean(),
            "split_half_accuracy": self.halves["accuracy"].mean(),
            "n": int(self.crossing.counts.sum()),
            "permutations": len(self.permuted) - 1,
            "null_draws": len(self.null),
            "reclustered_by": self.method,
        }
        return pd.DataFrame([row])

    @cached_property
    def importance(self) -> pd.DataFrame:
        """Each feature's share of the classifier's sensitivity, the largest first."""
        shares = self.sensitivity / (self.sensitivity.sum() or 1)
        table = shares.rename_axis("variable").reset_index(name="importance")
        table.insert(1, "title", self.feature_titles)
        return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)

    @property
    def confusion(self) -> pd.DataFrame:
        """Patients by their cluster and the one predicted for them."""
        clusters = self.partition.clusters
        counts = pd.DataFrame(self.crossing.counts).reindex(
            clusters, columns=clusters, fill_value=0
        )
        table = counts.rename_axis(index="cluster", columns="predicted").stack()
        return self.partition.labelled(table.reset_index(name="n"))

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "corroboration": self.summary,
            "confusion": self.confusion,
            "importance": self.importance,
        }

    def headline(self) -> str:
        text = (
            f"A classifier recovers the group of {self.accuracy:.1%} of held-out patients "
            f"(balanced accuracy {self.balanced_accuracy:.1%}; {p_text(self.p_value)} against "
            "shuffled labels)."
        )
        if len(self.null):
            text += f" In populations without subgroups it reaches {self.null_accuracy:.1%}."
        return text

    def warnings(self) -> list[str]:
        weak = (
            "The features tell these groups apart "
            f"{'no better than chance' if self.p_value > ALPHA else 'poorly'}: a classifier's "
            f"balanced accuracy is {self.balanced_accuracy:.0%}. Any structure that the verdict "
            "found may lie elsewhere."
        )
        return [weak] * (self.balanced_accuracy < LEARNED)
