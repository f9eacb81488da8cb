"""Placing a patient by the nearest mean trajectory (Bhavani and others, 2023)."""

from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np

from subphenotype.core.arrays import UNASSIGNED, FloatArray, IntArray
from subphenotype.core.errors import require
from subphenotype.core.privacy import MIN_POOLED
from subphenotype.core.stored import Shape
from subphenotype.data.channels import means_by
from subphenotype.data.trajectories import Trajectories
from subphenotype.model.clusterer import FittedClusterer, Placement
from subphenotype.preprocessing.transform import require_width


@dataclass(frozen=True, eq=False)
class MeanTrajectories(FittedClusterer):
    """Nearest in squared error over the times seen. The distance is the root of its mean.

    Binned readings are carried forward and backward first, as they are for DTW. Readings at exact
    times are compared with the mean interpolated there.

    Attributes
    ----------
    found
        The training patients' clusters as they were found, which this rule only imitates; -1 for
        those left to it. They are never saved.
    """

    times: Annotated[FloatArray, Shape("steps")]
    means: Annotated[FloatArray, Shape("k", "steps", "channels")]
    metrics: dict[str, float] = field(default_factory=dict)
    found: IntArray | None = field(default=None, metadata={"saved": False})

    @classmethod
    def of(cls, data: Trajectories, labels: IntArray, metrics: dict[str, float]) -> Self:
        """A cluster too small to hide its patients borrows the outsiders nearest to it."""
        dense = data.filled if data.schema.is_binned else data.binned
        overall = _pooled(dense, data.step_times, np.nanmean(data.values, axis=0))
        means = []
        for members in labels == np.arange(1, labels.max() + 1)[:, None]:
            if members.sum() < MIN_POOLED:
                own = _pooled(dense[members], data.step_times, overall.mean(axis=0), least=1)
                errors = cls(data.step_times, own[None]).errors(data)[:, 0]
                members = np.lexsort((errors, ~members))[:MIN_POOLED]
            means.append(_pooled(dense[members], data.step_times, overall.mean(axis=0)))
        fitted_on = int(np.count_nonzero(labels != UNASSIGNED))
        return cls(data.step_times, np.array(means), {**metrics, "fitted_on": fitted_on}, labels)

    def check(self) -> None:
        require((np.diff(self.times) > 0).all(), "The times of the mean trajectories must rise.")

    @property
    def k(self) -> int:
        return len(self.means)

    def errors(self, data: Trajectories) -> FloatArray:
        """(patients, clusters) mean squared errors."""
        require_width(data.values, self.means.shape[2])
        values, owners, times = data.values, data.owners, data.times
        if data.schema.is_binned:
            values, times = data.sequences[0], np.tile(data.step_times, len(data))
            owners = np.repeat(np.arange(len(data)), len(data.step_times))
        weights = ~np.isnan(values) * data.schema.weights
        distinct, at = np.unique(times, return_inverse=True)
        errors = np.empty((len(data), self.k))
        for mean, out in zip(self.means, errors.T, strict=True):
            expected = np.column_stack([np.interp(distinct, self.times, c) for c in mean.T])
            squares = np.nansum(weights * (values - expected[at]) ** 2, axis=1)
            out[:] = np.bincount(owners, squares, len(data))
        return errors / np.bincount(owners, weights.sum(axis=1), len(data))[:, None]

    def place(self, data: Trajectories) -> Placement:
        return Placement.nearest(np.sqrt(self.errors(data)))

    def training_labels(self, placed: IntArray) -> IntArray:
        return placed if self.found is None else np.where(self.found < 0, placed, self.found)

    def measure(self, data: Trajectories, labels: IntArray) -> dict[str, float]:
        errors = self.errors(data)
        rows = np.flatnonzero((labels if self.found is None else self.found) > 0)
        return {
            **self.metrics,
            "squared_error": float(errors[rows, labels[rows] - 1].mean()),
            "relabelled": float(np.mean(errors[rows].argmin(axis=1) + 1 != labels[rows])),
        }


def _pooled(
    dense: FloatArray, times: FloatArray, otherwise: FloatArray, least: int = MIN_POOLED
) -> FloatArray:
    """(steps, channels) means. A step at which too few patients were seen is interpolated."""
    flat = dense.reshape(len(dense), -1)
    means = means_by(np.zeros(len(flat), int), flat, 1).reshape(dense.shape[1:])
    seen = ~np.isnan(dense)
    for channel, enough in enumerate((seen.sum(axis=0) >= least).T):
        if enough.any():
            means[:, channel] = np.interp(times, times[enough], means[enough, channel])
        elif seen[:, :, channel].any(axis=1).sum() >= least:
            means[:, channel] = np.nanmean(dense[:, :, channel])
        else:
            means[:, channel] = otherwise[channel]
    return means
