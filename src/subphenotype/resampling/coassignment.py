"""How often patients share a cluster, pooled into bins so that any cohort fits one picture."""

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray
from subphenotype.core.privacy import least_pooled

BINS = 60


def binned_coassignment(reference: IntArray, rank: FloatArray, runs: IntArray) -> pd.DataFrame:
    """For each pair of bins, the share of their pairs of patients that a run puts in one cluster.

    Bins run through the reference's clusters and then its noise, by falling ``rank`` within each.
    A cluster too small to fill a bin is not shown. Noise in a run is together with nobody.
    """
    members = _bins(reference, rank)
    sizes = np.array([len(rows) for rows in members], dtype=np.intp)
    patients = np.concatenate([np.empty(0, dtype=np.intp), *members])
    bins = np.repeat(np.arange(len(members)), sizes)

    width = int(runs.max(initial=0)) + 2
    first_cell = bins * width + 1
    together, compared = np.zeros((2, len(members), len(members)))
    for labels in runs:
        counts = np.bincount(first_cell + labels[patients], minlength=len(members) * width)
        placed = counts.reshape(len(members), width)[:, 1:].astype(float)
        together += _pairs(placed[:, 1:])
        compared += _pairs(placed.sum(axis=1, keepdims=True))

    probability = together / np.where(compared > 0, compared, np.nan)
    return _pairs_of_bins(members, reference).assign(probability=probability.ravel())


def binned_means(reference: IntArray, rank: FloatArray, square: FloatArray) -> pd.DataFrame:
    """For each pair of such bins, the ``mean`` distance between their patients."""
    members = _bins(reference, rank)
    within = np.zeros((len(members), len(reference)))
    for row, rows in zip(within, members, strict=True):
        row[rows] = 1
    means = within @ square @ within.T / _pairs(within.sum(axis=1, keepdims=True))
    return _pairs_of_bins(members, reference).assign(mean=means.ravel())


def _pairs_of_bins(members: list[IntArray], reference: IntArray) -> pd.DataFrame:
    sizes = np.array([len(rows) for rows in members], dtype=np.intp)
    clusters = np.array([reference[rows[0]] for rows in members], dtype=np.intp)
    a, b = np.indices((len(members), len(members))).reshape(2, -1)
    return pd.DataFrame(
        {
            "bin": a + 1,
            "cluster": clusters[a],
            "n": sizes[a],
            "other_bin": b + 1,
            "other_cluster": clusters[b],
        }
    )


def _bins(reference: IntArray, rank: FloatArray) -> list[IntArray]:
    size = max(least_pooled(), np.count_nonzero(reference != UNASSIGNED) / BINS)
    members: list[IntArray] = []
    for label in (*range(1, reference.max() + 1), NOISE):
        rows = np.flatnonzero(reference == label)
        if len(rows) >= least_pooled():
            ordered = rows[np.argsort(-rank[rows], kind="stable")]
            members += np.array_split(ordered, max(int(len(rows) / size), 1))
    return members


def _pairs(counts: FloatArray) -> FloatArray:
    """From (bins, labels) counts, the (bins, bins) pairs of two patients who share a label."""
    return counts @ counts.T - np.diag(counts.sum(axis=1))
