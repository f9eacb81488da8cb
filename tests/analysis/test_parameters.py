import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

import subphenotype as sub
from subphenotype.analysis import parameters
from subphenotype.analysis.silhouettes import silhouettes_of
from subphenotype.data.cohort import Cohort


@pytest.fixture(scope="module")
def frame():
    cohort = sub.datasets.with_subgroups(n=300, p=4, separation=14, shares=(0.2, 0.5, 0.3))
    return cohort.frame


def z_scores(frame):
    return (frame - frame.mean()) / frame.std()


@pytest.mark.parametrize("name", ["kmeans", "gmm"])
def test_centres_are_the_means_of_the_clusters_under_their_final_numbers(frame, name):
    model = sub.method(name, k=3).fit(frame)
    means = z_scores(frame).groupby(model.labels).mean().T
    pd.testing.assert_frame_equal(parameters.centres(model), means, atol=1e-3)


def test_the_centre_of_a_tiny_cluster_is_withheld(frame):
    model = sub.method("kmeans", k=4).fit(pd.concat([frame, frame[:2] + 60], ignore_index=True))
    assert model.sizes[-1] == 2
    assert parameters.centres(model).columns.tolist() == [1, 2, 3]


def test_item_probabilities_are_the_shares_of_each_answer_in_clear_classes():
    cohort = sub.Table(sub.datasets.latent_classes(p=12, levels=3, shares=(0.2, 0.5, 0.3)).frame)
    model = sub.method("lca", k=3).fit(cohort)
    table = parameters.item_probabilities(model)
    shares = pd.crosstab(cohort.frame.iloc[:, 5], model.labels, normalize="columns")
    assert table.loc[5].index.get_level_values("level").tolist() == shares.index.tolist()
    assert table.loc[5].to_numpy() == pytest.approx(shares.to_numpy(), abs=0.01)


def test_the_nodes_of_a_cluster_hold_its_patients(frame):
    model = sub.method("som-gmm", k=3).fit(frame)
    nodes = parameters.map_nodes(model, model.rule.mappings[-1])
    assert nodes.groupby("cluster")["patients"].sum().loc[1:].tolist() == model.sizes.tolist()


def test_silhouette_bands_average_to_scikit_learns_widths(frame):
    model = sub.method("kmeans", k=3).fit(frame)
    bands = silhouettes_of(model, Cohort.of_table(sub.Table(frame))).bands
    widths = silhouette_samples(z_scores(frame), model.labels)
    for cluster, own in bands.groupby("cluster"):
        expected = widths[model.labels == cluster].mean()
        assert np.average(own["mean"], weights=own["n"]) == pytest.approx(expected, abs=1e-5)
