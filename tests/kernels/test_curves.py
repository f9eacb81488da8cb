import numpy as np
import pytest

from subphenotype._kernels.ranks import interpolate


def test_each_column_is_mapped_as_numpy_would_with_ties_gaps_and_values_beyond_the_ends():
    rng = np.random.default_rng(0)
    before = np.sort(rng.integers(6, size=(5, 9)), axis=1).astype(float)
    after = np.sqrt(before)
    values = rng.integers(-4, 16, size=(200, 5)) / 2
    values[::7] = np.nan
    expected = [np.interp(*column) for column in zip(values.T, before, after, strict=True)]
    assert pytest.approx(np.array(expected), nan_ok=True) == interpolate(values, before, after).T
