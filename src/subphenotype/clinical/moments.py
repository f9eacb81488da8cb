"""Means and variances by group, for many columns at once, and what follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Moments:
    """(groups, columns) counts of observed cells, their means and their squared deviations."""

    n: IntArray
    mean: FloatArray
    squares: FloatArray

    @classmethod
    def of(cls, groups: Sequence[FloatArray]) -> Self:
        """From each group's (patients, columns) values. A mean of no cells is held as 0."""
        return cls(*map(np.array, zip(*map(_moments, groups), strict=True)))

    @property
    def variance(self) -> FloatArray:
        return ratio(self.squares, np.maximum(self.n - 1, 0))

    @property
    def explained(self) -> FloatArray:
        """Each column's share of variance between groups (eta squared); NaN if it is constant."""
        between = (self.n * self._offsets**2).sum(axis=0)
        return ratio(between, between + self.squares.sum(axis=0))

    @property
    def differences(self) -> FloatArray:
        """Each group's standardised difference from all other patients."""
        offsets = self._offsets
        others = self.n.sum(axis=0) - self.n
        other_offsets = ratio(-self.n * offsets, others)
        spread = self.squares + self.n * offsets**2
        total = spread.sum(axis=0)
        other_squares = total - spread - others * other_offsets**2
        other_squares[other_squares < 1e-12 * total] = 0  # what cancellation leaves of nothing
        variances = self.variance + ratio(other_squares, others - 1)
        return standardised_difference(offsets - other_offsets, variances)

    @property
    def _offsets(self) -> FloatArray:
        """Group means less the overall one; exactly 0 where all are equal."""
        anchor = np.take_along_axis(self.mean, self.n.argmax(axis=0)[None], axis=0)
        shifted = self.mean - anchor
        return shifted - (self.n * shifted).sum(axis=0) / np.maximum(self.n.sum(axis=0), 1)


def standardised_difference(difference: FloatArray, variances: FloatArray) -> FloatArray:
    """A difference over the root of two groups' mean variance, given the sum of the two.

    It is infinite where neither group varies and yet they differ.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        scaled = difference / np.sqrt(variances / 2)
    return np.where((difference == 0) & (variances == 0), 0.0, scaled)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> FloatArray:
    """A quotient that is NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def _moments(values: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
    gaps = np.isnan(values)
    n = len(values) - gaps.sum(axis=0)
    lowest = np.nan_to_num(np.fmin.reduce(values, axis=0))  # so that a constant has no variance
    centred = np.where(gaps, 0.0, values - lowest)
    mean = centred.sum(axis=0) / np.maximum(n, 1)
    centred -= mean
    centred[gaps] = 0.0
    return n, lowest + mean, np.einsum("ij,ij->j", centred, centred)
