"""Each column of a table through its own piecewise-linear curve."""

import numpy as np

from subphenotype.kernels.jit import kernel


def interpolate(values: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """``np.interp`` by column, with (columns, knots) curves that are flat beyond their ends."""
    mapped = np.array(values, dtype=float, order="C")
    steps = np.diff(before, append=np.inf)
    slopes = np.diff(after, append=after[:, -1:]) / np.where(steps > 0, steps, np.inf)
    if mapped.shape[1] != len(before):
        raise ValueError("Each column needs a curve.")
    _interpolate(mapped, *np.array([before, after, slopes]))
    return mapped


@kernel
def _interpolate(
    values: np.ndarray, before: np.ndarray, after: np.ndarray, slopes: np.ndarray
) -> None:
    for i in range(len(values)):
        for j in range(values.shape[1]):
            value, passed = values[i, j], 0
            for knot in range(1, before.shape[1]):  # counting, unlike searching, has no branch
                passed += before[j, knot] <= value
            beyond = value - before[j, passed]
            values[i, j] = after[j, passed] + slopes[j, passed] * (0.0 if beyond < 0 else beyond)
