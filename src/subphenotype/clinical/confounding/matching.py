"""How much of a solution survives once its clusters are matched on covariates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from subphenotype.clinical.confounding.associations import read_confounders
from subphenotype.clinical.confounding.propensity import matched_rows
from subphenotype.clinical.confounding.reclustering import MOST_PATIENTS, recovered
from subphenotype.clinical.moments import Moments
from subphenotype.core.arrays import NOISE, FloatArray, IntArray
from subphenotype.core.errors import listing
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.core.table import Table
from subphenotype.robustness.case import Analysis, Case
from subphenotype.transforms.indicators import Indicators
from subphenotype.transforms.prepare import Tame, prepared_points

BALANCED = 0.1  # the usual bound on a standardised difference after matching (Austin, 2009)
SURVIVES = 0.5  # as the adjusted Rand index of the matched patients, clustered afresh


def matching_of(case: Case, names: list[str]) -> "Matching":
    """Match on ``names``. No verdict is given: choosing patients by cluster would fake a gap."""
    case = case.take(case.labels > NOISE).sample(MOST_PATIENTS)
    covariates, labels = read_confounders(case.embedding, names), case.labels
    rows = matched_rows(covariates, labels, case.rng())
    clusters = len(np.unique(labels))
    enough = len(rows) >= LEAST_POOLED * clusters
    layout = Indicators.of(covariates.schema)
    terms = layout.expand(covariates.values)
    balance = pd.DataFrame(
        {
            "variable": np.array(covariates.schema.names)[layout.source],
            "smd_before": _imbalance(terms, labels, np.arange(len(labels))),
            "smd_after": _imbalance(terms, labels, rows) if enough else np.nan,
        }
    )
    row: dict = {"n": len(labels), "n_matched": len(rows), "sets": len(rows) // clusters}
    row |= dict.fromkeys(
        ["explained_before", "explained_after", "ari", "percent_agreement"], np.nan
    )
    if enough and case.has_features:
        matched = np.isin(np.arange(len(labels)), rows)
        row |= recovered(case, {"matched": matched}).iloc[0][["ari", "percent_agreement"]].to_dict()
        row["explained_before"], row["explained_after"] = _explained(case.seen, labels, rows)
    balance = balance.groupby("variable", sort=False).max().reset_index()
    return Matching(case.partition, pd.DataFrame([row]), balance, enough)


@dataclass(frozen=True, eq=False, repr=False)
class Matching(Analysis):
    """The matched patients' clusters.

    Attributes
    ----------
    summary : patients matched; the features' variance between clusters, before and after; and
        the agreement of the matched patients, clustered afresh, with their own labels.
    balance : per covariate, the largest standardised difference between two clusters.
    """

    summary: pd.DataFrame
    balance: pd.DataFrame
    enough: bool

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"matching": self.summary, "balance": self.balance}

    def headline(self) -> str:
        row, names = self.summary.to_dict("records")[0], listing(self.balance["variable"])
        if not self.enough:
            return (
                f"Matching on {names} found too few patients alike across the clusters "
                f"({row['n_matched']:,} of {row['n']:,}), so the two cannot be told apart."
            )
        text = f"Matching on {names} kept {row['n_matched']:,} of {row['n']:,} patients."
        if not np.isnan(row["ari"]):
            text += (
                f" Clustered afresh, {row['percent_agreement']:.0f}% of them keep their cluster "
                f"(adjusted Rand index {row['ari']:z.2f})."
            )
        if uneven := self.balance["variable"][self.balance["smd_after"] > BALANCED].tolist():
            text += (
                f" The matched clusters still differ in {listing(uneven)}, by up to "
                f"{self.balance['smd_after'].max():.2f} SD; {BALANCED} counts as balanced."
            )
        return text

    def warnings(self) -> list[str]:
        return [self.headline()] * bool(not self.enough or self.summary["ari"][0] < SURVIVES)


def _moments(values: FloatArray, labels: IntArray) -> Moments:
    return Moments.of([values[labels == cluster] for cluster in np.unique(labels)])


def _imbalance(terms: FloatArray, labels: IntArray, rows: IntArray) -> FloatArray:
    """The range of the clusters' means among ``rows``, in within-cluster SDs before matching."""
    spread = np.sqrt(pd.DataFrame(_moments(terms, labels).variance).mean())
    means = pd.DataFrame(terms[rows]).groupby(labels[rows]).mean()
    return ((means.max() - means.min()) / spread).to_numpy()


def _explained(cohort: Table, labels: IntArray, rows: IntArray) -> list[float]:
    """Clusters count equally both times, or matching's equal sizes would pass for a change."""
    points, shares = prepared_points(Tame().learn(cohort, 0).apply(cohort)), []
    for kept in (np.arange(len(labels)), rows):
        moments = _moments(points[kept], labels[kept])
        between = moments.mean.var(axis=0).sum()
        shares.append(between / (between + (moments.squares / moments.n).mean(axis=0).sum() or 1))
    return shares
