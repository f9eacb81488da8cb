"""Where EM starts for trajectories."""

import numpy as np
from scipy.spatial.distance import cdist

from subphenotype.core.arrays import FloatArray
from subphenotype.core.table import Table
from subphenotype.mixture.longitudinal.curves import CurveEmission
from subphenotype.mixture.starts import kmeans_starts, softened

_SHRINKAGE = 0.5  # in readings; pulls a patient with few towards the cohort's curve


def curve_starts(
    emission: CurveEmission, k: int, starts: int, rng: np.random.Generator
) -> FloatArray:
    """(starts, k, patients) memberships, from each patient's own rough curve.

    Half are k-means partitions. The rest gather patients round k of them drawn at random, which
    gives the small groups that k-means never makes.
    """
    n = emission.grams.shape[3]
    if k == 1:
        return np.ones((1, 1, n))
    points = _departures(emission)
    compact = kmeans_starts(Table.from_values(points), k, -(-starts // 2), rng)
    distinct = np.unique(points, axis=0)
    seeds = (rng.choice(distinct, k, replace=False) for _ in range(starts - len(compact)))
    labels = np.array([cdist(points, centres).argmin(axis=1) for centres in seeds])
    return np.vstack([compact, softened(labels.reshape(-1, n), k)])


def _departures(emission: CurveEmission) -> FloatArray:
    """(patients, channels * terms) ridge regressions of residuals from the cohort's curves."""
    grams, own, n = emission.grams, emission.design.own, emission.grams.shape[3]
    cohort = emission.maximise(np.ones((1, 1, n)), None).contrasts[0]
    pulls = np.einsum("cstn,ct->ncs", grams[:, :own], cohort)
    normal = grams[:, :own, :own].transpose(3, 0, 1, 2) + _SHRINKAGE * np.eye(own)
    return np.linalg.solve(normal, pulls[..., None]).reshape(n, -1)
