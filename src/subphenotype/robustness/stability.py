"""Whether the same clusters come back when the cohort is resampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, cluster_sizes
from subphenotype.core.data import Data
from subphenotype.core.method import Method
from subphenotype.core.model import Model
from subphenotype.core.names import titles_of
from subphenotype.robustness.coassignment import binned_coassignment
from subphenotype.robustness.comparison import Comparison, Reference
from subphenotype.robustness.perturbations import Subsample
from subphenotype.robustness.refit import refit

LOW_QUANTILE = 0.05


def stability(
    method_or_model: Method | Model,
    cohort: Data | pd.DataFrame,
    repeats: int = 100,
    seed: int = 0,
    jobs: int | None = None,
) -> "Stability":
    """Refit on 80% subsamples, assign everyone with each refit, and compare with the solution.

    The solution is the method's fit to the whole cohort, or the given model's. Slices of one
    smooth population can be stable too: :func:`structure_test` says whether there are subgroups.
    A consensus over subsamples is not refitted: it is compared with its own runs.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(k=3, separation=12)
    >>> method = sub.Pipeline([sub.Standardize()], sub.KMeans(k=3))
    >>> sub.stability(method, cohort.frame, repeats=20).reproducibility
    1.0
    """
    subsample = Subsample(repeats=repeats)
    reference = Reference.of(method_or_model, cohort, seed)
    runs = reference.own_refits or refit(reference.method, reference.data, subsample, seed, jobs)
    return Stability(reference, runs)


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Comparison):
    """Agreement between a solution and its refits, over the refits that succeeded.

    Noise counts as a group in the measures of whole partitions, and has no inclusion.
    """

    @property
    def reproducibility(self) -> float:
        """The mean of ``ari`` and ``jaccard``."""
        return (self.ari + self.jaccard) / 2

    @property
    def ari(self) -> float:
        """The mean adjusted Rand index."""
        return float(self._per_run["ari"].mean())

    @property
    def ari_low(self) -> float:
        """The 5th percentile of the adjusted Rand index."""
        return float(self._per_run["ari"].quantile(LOW_QUANTILE))

    @property
    def jaccard(self) -> float:
        """The mean over clusters of their mean matched Jaccard index."""
        return float(self._jaccards.mean().mean())

    @property
    def jaccard_min(self) -> float:
        """The mean matched Jaccard index of the least stable cluster."""
        return float(self._jaccards.mean().min())

    @cached_property
    def patients(self) -> int:
        """How many the refits placed; in a large cohort, they are a sample."""
        return int((self.refits.labels != UNASSIGNED).any(axis=0).sum())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row of every measure."""
        names = ("reproducibility", "ari", "ari_low", "jaccard", "jaccard_min", "success_rate")
        row = {name: getattr(self, name) for name in names}
        row |= self._per_run[["vi", "nmi", "fowlkes_mallows"]].mean().to_dict()
        return pd.DataFrame([row | {"repeats": len(self.refits), "reason": self.reason}])

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """Per cluster: its Jaccard index (mean and 5th percentile) and its mean inclusion."""
        labels = self.reference.labels
        clusters = pd.DataFrame(
            {
                "jaccard": self._jaccards.mean(),
                "jaccard_low": self._jaccards.quantile(LOW_QUANTILE),
            }
        )
        clusters.insert(0, "n", cluster_sizes(labels, self.reference.k))
        clusters["inclusion"] = pd.Series(self._inclusion).groupby(labels).mean()
        return clusters.reset_index(names="cluster")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Per refit: each measure, or the reason why it failed."""
        return self._per_run.set_axis(self._per_run.index + 1).reset_index(names="run")

    @cached_property
    def inclusion(self) -> pd.DataFrame:
        """Per patient, in input order: the share of refits that keep them in their cluster."""
        labels = self.reference.labels
        cluster = pd.arrays.IntegerArray(labels.astype(np.int64), mask=labels == UNASSIGNED)
        ids = self.reference.data.ids
        return pd.DataFrame({"id": ids, "cluster": cluster, "inclusion": self._inclusion})

    @cached_property
    def coassignment(self) -> pd.DataFrame:
        """Per pair of bins of patients, ordered by cluster and inclusion: how often they meet."""
        return binned_coassignment(self.reference.labels, self._inclusion, self.refits.labels)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that can be shared; ``inclusion`` names patients and is not among them."""
        return {
            "summary": self.summary,
            "clusters": self.clusters,
            "runs": self.runs,
            "coassignment": self.coassignment,
        }

    def headline(self) -> str:
        if self.reason:
            return f"Stability could not be measured. {self.reason}"
        titles = titles_of(self.reference.names, self.reference.k)
        return (
            f"Over {len(self.refits):,} subsamples, reproducibility was {self.reproducibility:.2f} "
            f"(1 is perfect). {titles[self._jaccards.mean().idxmin() - 1]} came back least well, "
            f"with a Jaccard index of {self.jaccard_min:.2f}.{self._failures_noted()}"
        )

    @cached_property
    def _inclusion(self) -> FloatArray:
        reference = self.reference.labels
        kept, placed = np.zeros((2, len(reference)), dtype=np.int32)
        for labels, crossing in zip(self.refits.labels, self._crossings, strict=True):
            kept += crossing.matching[labels] * (labels != UNASSIGNED) == reference
            placed += labels != UNASSIGNED
        defined = (reference > NOISE) & (placed > 0) & self.reference.is_split
        return kept / np.where(defined, placed, np.nan)
