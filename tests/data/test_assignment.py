import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist, jensenshannon

import subphenotype as sub

TRAINING = pd.DataFrame(
    {
        "id": [f"p{i}" for i in range(100)],
        "age": np.r_[np.linspace(20, 40, 75), np.linspace(70, 80, 25)],
        "bili": np.tile(np.linspace(1, 2, 25), 4),
    }
)
NEW = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d", "e"],
        "age": [30, 52.4, 120.5, 75, np.nan],
        "bili": [1.5, 1.5, 0.25, 2.5, np.nan],
    }
)


@pytest.fixture(scope="module")
def model():
    return sub.method("kmeans", scaling="none").fit(sub.Table(TRAINING, id="id"))


def test_fit_follows_the_margin_and_the_training_distances(model):
    table = model.assign(NEW).table  # the centres are at ages 30 and 75
    assert table["fit"][:4].tolist() == ["good", "novel", "poor", "good"]
    assert table["distance"][:2].tolist() == pytest.approx([0, 22.4], abs=1e-9)
    assert table["percentile"][:3].tolist() == [0, 100, 100]
    assert model.assign(TRAINING).summary["poor"][0] == pytest.approx(0.05, abs=0.011)


def test_values_outside_the_training_range_are_counted_and_named(model):
    assignment = model.assign(NEW)
    assert assignment.table["outside"].tolist() == [0, 0, 2, 1, 0]
    assert assignment.table["outside_features"].tolist() == ["", "", "age, bili", "bili", ""]
    assert assignment.outside[["feature", "below", "above"]].to_numpy().tolist() == [
        ["age", 0, 1],
        ["bili", 1, 1],
    ]
    assert assignment.clusters["outside"].tolist() == [0, 1]


def test_the_range_is_that_of_the_patients_fitted_not_of_the_table_read():
    cohort = sub.Table(TRAINING, id="id")
    young = sub.method("kmeans").fit(cohort.take(np.arange(75)))
    assert young.assign(cohort).table["outside"].tolist() == [0] * 75 + [1] * 25


def test_the_summary_has_the_shares_and_the_divergence_of_occupancy(model):
    expected = {"n": 5, "n_assigned": 4, "good": 0.5, "uncertain": 0, "poor": 0.25, "novel": 0.25}
    expected |= {"outside": 0.5, "cluster_divergence": jensenshannon([2, 2], [75, 25], 2) ** 2}
    assert model.assign(NEW).summary.iloc[0].to_dict() == pytest.approx(expected)


def test_noise_counts_in_occupancy():
    line = sub.Table.from_values(np.array([[0.0, 1, 5, 7, 12]]).T)
    assignment = sub.HDBSCAN(2).fit(line).assign(np.array([[0.5], [30], [40], [50]]))
    assert assignment.clusters[["cluster", "share", "training_share"]].to_numpy().tolist() == [
        [0, 0.75, 0.2],
        [1, 0.25, 0.4],
        [2, 0, 0.4],
    ]
    divergence = jensenshannon([3, 1, 0], [1, 2, 2], 2) ** 2
    assert assignment.summary["cluster_divergence"][0] == pytest.approx(divergence)
    assert assignment.table["membership"][1:].tolist() == [0, 0, 0]
    assert assignment.table["outlier_score"].is_monotonic_increasing


def test_a_map_gives_the_best_node_and_the_divergence_of_node_occupancy():
    values = sub.datasets.with_subgroups(n=300).frame.to_numpy()
    model = sub.method("som-gmm", scaling="none").fit(sub.Table.from_values(values[:200]))
    best = cdist(values, model.rule.mappings[-1].nodes).argmin(axis=1)
    assignment = model.assign(values[200:])
    assert assignment.table["node"].tolist() == (best[200:] + 1).tolist()
    counts = [np.bincount(part, minlength=25) for part in (best[:200], best[200:])]
    assert assignment.summary["node_divergence"][0] == pytest.approx(jensenshannon(*counts, 2) ** 2)
    assert assignment.nodes["n"].tolist() == counts[1].tolist()


def test_kept_columns_come_back_unchanged_even_if_their_names_are_taken(model):
    given = NEW.assign(cluster=list("vwxyz"), ward="007").set_axis([9, 9, 3, 2, 1])
    kept, plain = model.assign(given, keep_columns=True), model.assign(given)
    back = kept.table.drop(columns="cluster").rename(columns={"input_cluster": "cluster"})
    assert_frame_equal(back[given.columns], given)
    assert kept.labels.tolist() == plain.labels.tolist()
    assert_frame_equal(kept.clusters, plain.clusters)


def test_a_table_gives_back_its_other_columns_too(model):
    table = sub.Table(TRAINING.assign(ward=["east", "west"] * 50), id="id", exclude="ward")
    kept = model.assign(table.take(np.array([3, 0])), keep_columns=True).table
    assert kept[["id", "ward"]].to_numpy().tolist() == [["p3", "west"], ["p0", "east"]]
    assert kept["age"].tolist() == TRAINING["age"][[3, 0]].tolist()
