import numpy as np
import pytest

from subphenotype.metrics.pooling import pooled_bands, pooled_histogram


def test_sparse_bins_join_their_neighbours():
    # Counts 1, 0, 6, 5, 2: the first three bins join, and so do the last two.
    values = np.repeat([0.5, 2.5, 3.5, 4.5], [1, 6, 5, 2])
    edges, heights = pooled_histogram(values, np.arange(6.0))
    assert edges.tolist() == [0, 3, 5]
    assert heights == pytest.approx([7 / 3, 7 / 2])


@pytest.mark.parametrize("n", [0, 4, 5, 9, 40, 1000])
def test_no_bin_holds_fewer_than_five_patients(n):
    values = np.random.default_rng(n).standard_t(2, n).clip(-10, 10)
    edges, _ = pooled_histogram(values, np.linspace(-10, 10, 41))
    counts = np.histogram(values, edges)[0]
    assert (counts >= 5).all()
    assert counts.sum() == (n if n >= 5 else 0)


def test_bands_average_five_or_more_and_leave_out_tiny_clusters_and_noise():
    labels = np.repeat([1, 2, 0], [11, 4, 9])
    bands = pooled_bands(np.arange(24.0), labels)
    assert bands.to_numpy().tolist() == [[1, 6, 7.5], [1, 5, 2.0]]
