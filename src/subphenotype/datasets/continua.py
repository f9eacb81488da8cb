"""Patients spread along a curve: more than a correlation, yet no subgroups."""

from collections.abc import Callable

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.method import require_choice, require_count
from subphenotype.datasets.cohort import Cohort, generator
from subphenotype.datasets.margins import measurement, record, sign

# Each curve's two coordinates, for a parameter from -1 to 1.
_CURVES: dict[str, Callable[[FloatArray], tuple[FloatArray, FloatArray]]] = {
    "arc": lambda t: (np.sin(np.pi / 2 * t), np.cos(np.pi / 2 * t)),
    "parabola": lambda t: (t, 1.5 * t**2),
    "s-curve": lambda t: (np.sin(1.5 * np.pi * t), np.sign(t) * (np.cos(1.5 * np.pi * t) - 1)),
    "horseshoe": lambda t: (np.sin(0.8 * np.pi * t), 1.3 * np.cos(0.8 * np.pi * t)),
}
SHAPES = tuple(_CURVES)


def continuum(
    shape: str, n: int = 500, p: int = 10, binary_columns: int = 0, seed: int = 0
) -> Cohort:
    """A noisy curve, one of ``SHAPES``, in a random plane of ``p`` columns.

    Patients lie evenly along the curve or thin out towards its ends, so its density has no gap.
    ``binary_columns`` more columns are unrelated to anything.
    """
    require_choice("shape", shape, SHAPES)
    require_count("binary_columns", binary_columns, at_least=0)
    rng = generator(seed, n, p, least_columns=2)
    curve = np.column_stack(_CURVES[shape](np.linspace(-1, 1, 1001)))
    curve = (curve - curve.mean(axis=0)) / np.sqrt(curve.var(axis=0).sum())
    length = np.r_[0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))]
    taper = rng.uniform(1, 2)
    position = length[-1] * rng.beta(taper, taper, n)
    points = np.column_stack([np.interp(position, length, axis) for axis in curve.T])
    plane = np.linalg.qr(rng.standard_normal((p, 2)))[0].T
    values = points @ plane + rng.normal(0, rng.uniform(0.08, 0.2), (n, p))
    columns = record(values / values.std(axis=0), [measurement], rng)
    unrelated = record(rng.standard_normal((n, binary_columns)), [sign], rng)
    return Cohort.from_columns(columns + unrelated)
