"""The combinations of a formula's measurements that training patients have."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from subphenotype.clinical.signatures.formula import Input
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.privacy import LEAST_POOLED

MAX_ZERO_ERROR = 3.0  # SDs from what the other measurements predict

_NORMAL_TAIL = 1e-4
_OBSERVED_TAIL = 0.005
_RIDGE = 0.01  # of each term's variance, so that one which is constant in every cluster has some
_RARE_ZERO = 0.05


@dataclass(frozen=True, eq=False)
class Region:
    """Within a Mahalanobis distance of some cluster's mean, on the scale of the formula's terms.

    Attributes
    ----------
    positions : those of the measurements among the formula's inputs.
    centres : (clusters, measurements) means, of the clusters that are large enough to share.
    precision : the inverse of the covariance within clusters.
    radius : the distance that 1 in 10,000 normal patients pass, or 1 in 200 training patients if
        that is larger.
    rare_zeros : per measurement, whether 0 is so rare that it may stand for an unknown value.
    """

    positions: IntArray
    centres: FloatArray
    precision: FloatArray
    radius: float
    rare_zeros: BoolArray

    @classmethod
    def of(cls, inputs: tuple[Input, ...], values: FloatArray, classes: IntArray) -> Self | None:
        """From the (patients, inputs) values of patients whom every input accepts."""
        positions = np.flatnonzero([not entry.column.levels for entry in inputs])
        shared = np.bincount(classes)[classes] >= LEAST_POOLED
        if not (len(positions) and shared.any()):
            return None
        values, classes = values[shared], np.unique(classes[shared], return_inverse=True)[1]
        terms = _terms(inputs, positions, values)
        centres = np.array([terms[classes == at].mean(axis=0) for at in range(classes.max() + 1)])
        errors, variances = terms - centres[classes], terms.var(axis=0)
        ridge = np.diag(_RIDGE * np.where(variances > 0, variances, 1))
        precision = np.linalg.inv(errors.T @ errors / len(errors) + ridge)
        distances = np.sort(np.sqrt(_nearest(terms, centres, precision)[1]))[::-1]
        start = max(int(_OBSERVED_TAIL * len(distances)) - LEAST_POOLED // 2, 0)
        observed = distances[start : start + LEAST_POOLED].mean()
        radius = max(observed, np.sqrt(chdtri(len(positions), _NORMAL_TAIL)))
        given = values[:, positions]
        rare = ((given == 0).mean(axis=0) < _RARE_ZERO) & (given >= 0).all(axis=0)
        return cls(positions, centres, precision, float(np.ceil(10 * radius) / 10), rare)

    def holds(self, inputs: tuple[Input, ...], values: FloatArray) -> BoolArray:
        """Whether each patient, whom every input accepts, is in the region.

        A rare 0 must also agree with the patient's other measurements.
        """
        terms = _terms(inputs, self.positions, values)
        errors, squares = _nearest(terms, self.centres, self.precision)
        given_others = np.abs(errors @ self.precision) / np.sqrt(np.diag(self.precision))
        zeros = (values[:, self.positions] == 0) & self.rare_zeros
        return (squares <= self.radius**2) & ~(zeros & (given_others > MAX_ZERO_ERROR)).any(axis=1)


def _terms(inputs: tuple[Input, ...], positions: IntArray, values: FloatArray) -> FloatArray:
    return np.vstack([inputs[at].terms(values[:, at]) for at in positions]).T


def _nearest(
    terms: FloatArray, centres: FloatArray, precision: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each patient's differences from the nearest centre, and their squared distance to it."""
    squares = np.array([((terms - c) @ precision * (terms - c)).sum(axis=1) for c in centres])
    return terms - centres[squares.argmin(axis=0)], squares.min(axis=0)
