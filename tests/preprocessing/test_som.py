from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score

import subphenotype as sub

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(300) % 3
BLOBS = RANDOM.normal(size=(300, 4)) + 12 * np.eye(4)[TRUTH]


def test_neighbours_on_the_grid_are_neighbours_in_the_data():
    sheet = np.random.default_rng(1).random((1000, 2)) * [1.5, 1]
    fitted = sub.SOM("5x7").learn(sub.Table.from_values(sheet), 0)
    assert np.corrcoef(pdist(fitted.positions), pdist(fitted.nodes))[0, 1] > 0.95
    assert fitted.occupancy.sum() == 1000


@pytest.mark.parametrize(
    "clusterer", [sub.KMeans(3), sub.PAM(3), sub.GaussianMixture(3, "EEI"), sub.HDBSCAN(3)]
)
def test_a_patient_takes_the_class_of_the_best_node_and_the_distance_to_it(clusterer):
    cohort = sub.Table.from_values(BLOBS)
    model = sub.Pipeline([sub.SOM()], clusterer).fit(cohort)
    to_nodes = cdist(BLOBS, model.rule.mappings[-1].nodes)
    assert adjusted_rand_score(TRUTH, model.labels) > 0.95
    np.testing.assert_allclose(model.assign(cohort).table["distance"], to_nodes.min(axis=1))
    nodes = to_nodes.argmin(axis=1)
    assert len(set(zip(nodes, model.labels, strict=True))) == len(set(nodes))
    assert not model.rule.embeds_patients
    assert model.assign(cohort.take(np.arange(0))).table.empty


@pytest.mark.parametrize("grid", ["1x2", "5x5", "20x20"])
def test_no_node_comes_near_a_lone_patient(grid):
    values = np.vstack([BLOBS[:40], np.full(4, 1000.0)])
    nodes = sub.SOM(grid).learn(sub.Table.from_values(values), 0).nodes
    assert nodes.max() < 1000 / 4
    assert cdist(nodes, values).min() > 0.01


@pytest.mark.parametrize("grid", ["5", "1x1", "100x100", 5])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(sub.InputError, match="5x5"):
        sub.SOM(grid)


def test_nodes_or_rows_of_the_wrong_width_are_refused():
    fitted = sub.SOM().learn(sub.Table.from_values(BLOBS), 0)
    with pytest.raises(sub.InputError):
        replace(fitted, grid="4x4")
    with pytest.raises(sub.InputError):
        fitted.apply(sub.Table.from_values(BLOBS[:, :3]))
