"""The cluster as predicted from covariates alone, and patients matched on that."""

from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.nesting import folds_of, renumbered, units_of
from subphenotype.core.table import Table
from subphenotype.robustness.classifier import balanced_accuracy
from subphenotype.transforms.prepare import Encode, Tame

CALIPER = 0.2  # SDs of the propensity's logit (Austin, 2011)

_FOLDS = 10


def predictability(covariates: Table, labels: IntArray, rng: np.random.Generator) -> pd.DataFrame:
    """One row: how well a cross-validated logistic model of the covariates tells the clusters."""
    labels = renumbered(labels)
    folds, predicted = folds_of(units_of(covariates), labels, _FOLDS, rng), np.zeros_like(labels)
    for held in (folds == fold for fold in np.unique(folds)):
        if len(seen := np.unique(labels[~held])) < 2:
            predicted[held] = seen.max(initial=0)
            continue
        terms = _terms(covariates, covariates.take(~held))
        predicted[held] = _logistic(terms[~held], labels[~held]).predict(terms[held])
    row = {
        "accuracy": np.mean(predicted == labels),
        "balanced_accuracy": balanced_accuracy(labels, predicted),
        "chance": 1 / (labels.max() + 1),
        "n": len(labels),
    }
    return pd.DataFrame([row])


def matched_rows(covariates: Table, labels: IntArray, rng: np.random.Generator) -> IntArray:
    """Sets of one patient from each cluster, alike in their covariates.

    Each patient of the smallest cluster takes, without replacement and within the caliper, the
    nearest patient of every other cluster on the propensity for that pair of clusters.
    """
    terms, (clusters, sizes) = _terms(covariates, covariates), np.unique(labels, return_counts=True)
    smallest = clusters[sizes.argmin()]
    anchors, rivals = rng.permutation(np.flatnonzero(labels == smallest)), []
    for cluster in clusters[clusters != smallest]:
        pair, own = np.isin(labels, (smallest, cluster)), labels == cluster
        logit = _logistic(terms[pair], own[pair]).decision_function(terms)
        caliper = CALIPER * np.sqrt((logit[own].var() + logit[anchors].var()) / 2)
        rivals.append((logit, caliper + 1e-9, rng.permutation(np.flatnonzero(own))))
    taken = np.zeros(len(labels), dtype=bool)
    for anchor in anchors:
        chosen = [anchor]
        for logit, caliper, rows in rivals:
            distances = np.where(taken[rows], np.inf, np.abs(logit[rows] - logit[anchor]))
            chosen += [rows[distances.argmin()]] * bool(distances.min() <= caliper)
        taken[chosen] = len(chosen) == len(clusters)
    return np.flatnonzero(taken)


def _terms(covariates: Table, training: Table) -> FloatArray:
    """Scaled values, squares of measurements (a cluster may be the middle-aged), and gaps."""
    taming = Tame().learn(training, 0)
    scores = Encode().learn(taming.apply(training), 0).scores(taming.apply(covariates).values)
    scores = np.nan_to_num(scores)
    measured = np.concatenate([[not c.levels] * max(len(c.levels), 1) for c in covariates.schema])
    return np.hstack([scores, scores[:, measured] ** 2, np.isnan(covariates.values)])


def _logistic(terms: FloatArray, labels: np.ndarray) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(class_weight="balanced", max_iter=2000).fit(terms, labels)
