import numpy as np
import pytest

from subphenotype.metrics.pooling import pooled_bands, pooled_histogram


def test_sparse_bins_are_joined_and_a_peak_is_never_spread_over_a_valley():
    values = np.repeat(np.arange(8) + 0.5, [2, 3, 40, 1, 0, 0, 30, 2])
    edges, heights = pooled_histogram(values, np.arange(9.0))
    assert edges.tolist() == [0, 2, 3, 6, 7]
    assert heights.tolist() == [2.5, 40, 0, 33]


@pytest.mark.parametrize("n", [0, 4, 5, 9, 40, 1000])
def test_no_bin_holds_fewer_than_five_patients(n):
    values = np.random.default_rng(n).standard_t(2, n).clip(-10, 10)
    edges, heights = pooled_histogram(values, np.arange(-10.0, 11))
    assert (np.histogram(values, edges)[0][heights > 0] >= 5).all()
    assert heights @ np.diff(edges) == pytest.approx(n if n >= 5 else 0)


def test_bands_average_five_or_more_and_leave_out_tiny_clusters_and_noise():
    labels = np.repeat([1, 2, 0], [11, 4, 9])
    bands = pooled_bands(np.arange(24.0), labels)
    assert bands.to_numpy().tolist() == [[1, 6, 7.5], [1, 5, 2.0]]
