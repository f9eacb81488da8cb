import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics

from subphenotype.metrics.validity import centroid_indices, silhouette_widths

POINTS = np.c_[[0, 1, 2, 9, 10, 12, 5, 4, 20], [0, 2, 1, 9, 11, 10, -6, -7, 3]].astype(float)
LABELS = np.array([1, 1, 1, 2, 2, 2, 3, 3, 4])


def blobs(n, seed, shares=(0.5, 0.3, 0.2)):
    random = np.random.default_rng(seed)
    labels = random.choice([1, 2, 3], n, p=shares)
    return random.normal(size=(n, 4)) + 2 * labels[:, None], labels


def test_indices_agree_with_fpc():
    # cluster.stats(dist(POINTS), LABELS): within.cluster.ss, avg.silwidth, ch, dunn
    found = centroid_indices(POINTS, LABELS)
    assert [found[key] for key in ("wss", "silhouette", "calinski_harabasz", "dunn")] == (
        pytest.approx([11.666666667, 0.698303926, 94.365079365, 2.408318916])
    )
    assert found["wss"] + found["bss"] == pytest.approx(len(POINTS) * POINTS.var(axis=0).sum())


@pytest.mark.parametrize("seed", range(3))
def test_indices_agree_with_scikit_learn_far_from_the_origin(seed):
    values, labels = blobs(300, seed)
    found = centroid_indices(values + 1e6, labels)
    assert found["silhouette"] == pytest.approx(metrics.silhouette_score(values, labels))
    assert found["davies_bouldin"] == pytest.approx(metrics.davies_bouldin_score(values, labels))
    assert silhouette_widths(cdist(values, values), labels) == pytest.approx(
        metrics.silhouette_samples(values, labels)
    )


def test_noise_and_unassigned_patients_are_left_out():
    values, labels = np.vstack([[[99, 9], [-50, 0]], POINTS]), np.r_[0, -1, LABELS]
    assert centroid_indices(values, labels) == centroid_indices(POINTS, LABELS)
    assert np.isnan(silhouette_widths(cdist(values, values), labels)[:2]).all()


def test_a_singleton_has_width_zero():
    assert silhouette_widths(cdist(POINTS, POINTS), LABELS)[-1] == 0


def test_undefined_indices_are_absent():
    assert centroid_indices(POINTS, 0 * LABELS) == {}
    assert set(centroid_indices(POINTS, 0 * LABELS + 1)) == {"wss", "bss"}
    tied = centroid_indices(POINTS[[0, 0, 0, 4, 4, 4]] / 7, LABELS[:6])
    assert set(tied) == {"wss", "bss", "davies_bouldin", "silhouette"}
    assert tied["silhouette"] == pytest.approx(1)


def test_a_large_cohort_is_sampled_without_losing_a_small_cluster():
    values, labels = blobs(5000, 0, shares=(0.6, 0.399, 0.001))
    found = centroid_indices(values, labels)
    assert found == centroid_indices(values, labels)
    assert found["silhouette"] == pytest.approx(metrics.silhouette_score(values, labels), abs=0.01)
