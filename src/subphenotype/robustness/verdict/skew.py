"""Skewed traits: directions in which a cohort has a long tail to one side."""

from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import FloatArray

_SIGNIFICANT = 2.5  # standard errors, beyond what searching so many dimensions yields by chance
_MOST_SKEWED = 2.5
_MOST_TRAITS = 20
_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Skew:
    """Orthonormal (traits, columns) ``directions`` in whitened space, with their ``skewness``."""

    directions: FloatArray
    skewness: FloatArray

    @classmethod
    def of(cls, points: FloatArray) -> "Skew":
        """Independent components by their third moments (Hyvarinen, 1999)."""
        n = len(points)
        centred = points - points.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / n)
        kept = variances > 0.002 * variances.mean()
        white = centred @ (axes[:, kept] / np.sqrt(variances[kept]))
        directions = np.eye(kept.sum())[::-1][:_MOST_TRAITS]
        for _ in range(_ROUNDS):
            pull = ((white @ directions.T) ** 2).T @ white
            left, _, right = np.linalg.svd(pull, full_matrices=False)
            directions = left @ right
        skewness = ((white @ directions.T) ** 3).mean(axis=0)
        skewed = skewness > (_SIGNIFICANT + np.sqrt(kept.sum())) * np.sqrt(6 / n)
        return cls(directions[skewed] @ axes[:, kept].T, skewness[skewed].clip(max=_MOST_SKEWED))

    def __len__(self) -> int:
        return len(self.skewness)

    def apply(self, normals: FloatArray) -> FloatArray:
        """Make each trait gamma-distributed, by the cube of Wilson and Hilferty (1931)."""
        traits = normals @ self.directions.T
        cubes = np.maximum(1 + self.skewness * traits / 6 - self.skewness**2 / 36, 0) ** 3
        return normals + (2 / self.skewness * (cubes - 1) - traits) @ self.directions
