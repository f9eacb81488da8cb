"""The line along which two groups differ most, learned without the patients placed on it."""

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray

FOLDS = 5
_LEAST_VARIANCE = 1e-3


class Discriminant:
    """A shrunken linear discriminant for each fold; patients are dealt to the folds in turn."""

    def __init__(self, points: FloatArray, second: BoolArray) -> None:
        self.points, self.second = points, second
        self.folds = np.arange(len(points)) % FOLDS
        groups = np.array([~second, second], dtype=float)
        held = [slice(fold, None, FOLDS) for fold in range(FOLDS)]
        sizes = _without_each(np.array([groups[:, rows].sum(axis=1) for rows in held]))
        sums = _without_each(np.array([groups[:, rows] @ points[rows] for rows in held]))
        products = _without_each(np.array([points[rows].T @ points[rows] for rows in held]))
        self._means = sums / sizes[:, :, None]
        patients, p = sizes.sum(axis=1)[:, None], points.shape[1]
        within = (products - sums.mT @ self._means) / patients[:, None]
        diagonal = np.arange(p)
        within[:, diagonal, diagonal] *= 1 + p / patients
        within[:, diagonal, diagonal] += _LEAST_VARIANCE
        self._precisions = np.linalg.inv(within)
        self._steps = self._means[:, 1] - self._means[:, 0]
        self._axes = self._precisions @ self._steps[:, :, None]

    def positions(self, drop: IntArray | None = None) -> FloatArray:
        """Each patient's place, from 0 at one centre to 1 at the other, ignoring some columns."""
        axes = self._axes
        if drop is not None:
            columns = self._precisions[:, :, drop]
            axes = axes - columns @ np.linalg.solve(columns[:, drop], axes[:, drop])
        positions = np.empty(len(self.points))
        for fold, axis in enumerate(axes[:, :, 0]):
            along = self.points[fold::FOLDS] @ axis - self._means[fold, 0] @ axis
            positions[fold::FOLDS] = along / max(self._steps[fold] @ axis, 1e-9)
        return between_centres(positions, self.second)

    def reliance(self, columns: IntArray) -> float:
        """How much of the squared distance between the groups is lost without ``columns``."""
        weights = self._axes[0, columns, 0]
        return float(weights @ np.linalg.solve(self._precisions[0, columns][:, columns], weights))

    def separation(self, positions: FloatArray) -> float:
        """The distance between the centres, in SDs within the groups."""
        variance = (positions[self.second].var() + positions[~self.second].var()) / 2
        return float(1 / np.sqrt(variance + 1e-6)) if positions.any() else 0.0


def between_centres(positions: FloatArray, second: BoolArray) -> FloatArray:
    """Rescale so that the groups' medians are 0 and 1; all 0 if the line does not part them."""
    start, end = np.median(positions[~second]), np.median(positions[second])
    return (positions - start) / (end - start) if end > start + 1e-6 else 0 * positions


def _without_each(by_fold: FloatArray) -> FloatArray:
    return by_fold.sum(axis=0) - by_fold
