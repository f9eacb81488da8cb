"""Principal coordinates of a matrix of distances, for the tests and maps that need features."""

import numpy as np

from subphenotype.core.arrays import FloatArray, sample_rows
from subphenotype.core.canonical import row_order
from subphenotype.core.errors import require
from subphenotype.core.pairwise import Pairwise, row_blocks

MOST_COORDINATES = 10
# The gap test weighs every column alike, and faint coordinates are often bent echoes of the first.
_LEAST_SHARE = 0.05  # of the first coordinate's variance
_LANDMARKS = 1500


def principal_coordinates(pairs: Pairwise) -> FloatArray:
    """The leading axes of classical scaling (Gower, 1966), in SDs of the first.

    A large cohort's axes come from a sample, to which the others are added (Gower, 1968).
    """
    from scipy.linalg import eigh

    n = len(pairs)
    require(n > 2, f"A matrix of {n} patients cannot hold subgroups. Add patients.")
    landmarks = row_order(pairs)[sample_rows(n, _LANDMARKS, np.random.default_rng(0))]

    def squares(rows: np.ndarray) -> FloatArray:
        # A similarity is an inner product, so its distance is already a square.
        return pairs.take(rows).to(pairs.positions[landmarks]) ** (
            2 if pairs.ceiling is None else 1
        )

    among, m = squares(landmarks), len(landmarks)
    require(among.any(), "Every distance in the matrix is 0, so no patient differs from another.")
    means = among.mean(axis=0)
    products = (means + means[:, None] - among - means.mean()) / 2
    values, axes = eigh(products, subset_by_index=(max(m - MOST_COORDINATES, 0), m - 1))
    values, axes = values[::-1], axes[:, ::-1]
    count = max(np.sum(values >= _LEAST_SHARE * values[0]), 2)
    require(
        values[1] > 1e-9 * values[0],
        "These distances lay the patients on one line, and subgroups need two dimensions. "
        "Compare the patients on more than one feature.",
    )
    weights = axes[:, :count] * np.sqrt(m / values[0] / values[:count]) / 2
    return np.vstack([(means - squares(np.arange(n)[rows])) @ weights for rows in row_blocks(n, m)])
