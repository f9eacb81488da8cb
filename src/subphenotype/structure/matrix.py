"""The structure test of a bare matrix, which has only principal coordinates to go on.

The null can copy the features' margins, but not what a distance makes of them. With no subgroups,
skewed or graded features, and correlations between short rows, leave coordinates up to about a
fifth more tightly clustered than their null. So a matrix must beat the null by an allowance, and
show a gap too. These rules were settled by simulating such cohorts.

No allowance covers yes/no features, each of which cuts a matrix in two. The null cannot copy
those cuts, so a matrix that shows one supports no claim of subgroups.
"""

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, sample_rows
from subphenotype.data.ordering import row_order
from subphenotype.data.pairwise import Pairwise
from subphenotype.data.table import Table

ALLOWANCE = 0.15  # added to the cohort's log sums of squares: it must beat the null by 14%

_MAX_SCALED_PATIENTS = 600
_AXES, _LEADING = 30, 10
_STARTS, _STEPS = 50, 10
_MIN_SIDE = 15
_SHARP = 10.0  # SDs between the sides of a cut; halves of a smooth density stay under 7
_COINCIDE, _OVERLAP = 1.0, 3.0  # SDs between them along the leading axes within them
_FLAT = 0.05  # the variance across an exact cut, as a share of the next least
_ABOVE_NOISE = 8  # times the median eigenvalue; below it the leading axes are chance directions
_EUCLIDEAN = 1e-4  # of the largest eigenvalue: a negative one that rounding could leave


def leading_coordinates(cohort: Table) -> Table:
    """The first two coordinates, turned by 45 degrees so that standardising keeps their shape."""
    plane = cohort.select(np.arange(2))
    return plane.with_values(plane.values @ np.array([[1, 1], [1, -1]]))


def shows_categories(pairs: Pairwise) -> bool:
    """Whether a yes/no feature, or a level of a category, went into these distances.

    Such a feature leaves a cut with nobody near it, between two sides that overlap in all that
    varies within them. Groups that differ in measurements lie apart along those axes too.
    """
    rng = np.random.default_rng(0)
    sample = pairs.take(row_order(pairs)[sample_rows(len(pairs), _MAX_SCALED_PATIENTS, rng)])
    variances, axes = _classical_scaling(sample)
    kept = min(_AXES, np.sum(variances > 1e-9 * variances[0]), len(sample) // 4)
    if kept < 2:
        return False
    points = axes[:, :kept] * np.sqrt(variances[:kept])
    noise = float(np.median(variances))
    return any(_is_category(points, side, noise) for side in _cuts(axes[:, :kept], rng))


def _classical_scaling(pairs: Pairwise) -> tuple[FloatArray, FloatArray]:
    """Eigenvalues and axes, largest first, of the power of the distances that sums over features.

    That is the square of a Euclidean distance; but Gower's, or a similarity, as it is.
    """

    def decomposed(squares: FloatArray) -> tuple[FloatArray, FloatArray]:
        means = squares.mean(axis=0)
        values, axes = np.linalg.eigh((means + means[:, None] - squares - means.mean()) / 2)
        return values[::-1], axes[:, ::-1]

    distances = pairs.to(pairs.positions)
    if pairs.ceiling is None:
        values, axes = decomposed(distances**2)
        if values[-1] > -_EUCLIDEAN * values[0]:
            return values, axes
    return decomposed(distances)


def _cuts(axes: FloatArray, rng: np.random.Generator) -> list[BoolArray]:
    """The sharpest ways to part the patients in two: 2-means on the whitened axes."""
    leading = axes[:, :_LEADING]
    sides = np.c_[leading, leading @ rng.normal(size=(leading.shape[1], _STARTS))] > 0
    for space in (leading, axes):
        for _ in range(_STEPS):
            along = space @ (space.T @ sides)
            one, other = ((along * s).sum(axis=0) / s.sum(axis=0).clip(1) for s in (sides, ~sides))
            sides = along > (one + other) / 2
    cuts = np.unique(sides ^ sides[0], axis=1).T
    return [side for side in cuts if min(side.sum(), (~side).sum()) >= _MIN_SIDE]


def _is_category(points: FloatArray, side: BoolArray, noise: float) -> bool:
    """Whether a cut is sharp while its sides are alike in all else.

    The sides of an exact cut must overlap; those of one that missing values blur must coincide.
    """
    one, other = points[side].mean(axis=0), points[~side].mean(axis=0)
    within = points - np.where(side[:, None], one, other)
    _, lengths, axes = np.linalg.svd(within, full_matrices=False)
    squares = lengths**2 + 1e-12 * np.square(points).sum()
    apart = len(points) * (axes @ (one - other)) ** 2 / squares
    varying = np.flatnonzero(squares > 1e-6 * squares[0])[:_LEADING]
    if apart.sum() < _SHARP**2 or squares[varying[-1]] < _ABOVE_NOISE * noise:
        return False
    exact = squares[-1] < _FLAT * squares[-2]
    return bool(np.sqrt(apart[varying].sum()) < (_OVERLAP if exact else _COINCIDE))
