import numpy as np
import pytest

import subphenotype as sub
from subphenotype.cluster.louvain import FullGraph
from subphenotype.metrics.agreement import Contingency, adjusted_rand

ROWS = np.random.default_rng(0).normal(size=(30, 6))


def by_definition(weights, labels, gamma):
    same, total = labels[:, None] == labels, 0.0
    for sign in (1, -1):
        part = np.maximum(sign * weights, 0)
        null = np.outer(part.sum(0), part.sum(0)) / (part.sum() or 1)
        total += sign * (part - gamma * null)[same].sum()
    return total / np.abs(weights).sum()


@pytest.mark.parametrize(("gamma", "q"), [(0.8, 0.35895814), (1, 0.34919393), (1.5, 0.32478341)])
def test_partition_and_modularity_equal_bctpys(gamma, q):
    # The best of 30 of bct.community_louvain(W, gamma, B="negative_sym"), W = corrcoef less I.
    expected = list(map(int, "231131133123231332123111133231"))
    for data in (sub.Table.from_values(ROWS), sub.Pairwise(np.corrcoef(ROWS), "similarity")):
        best = max(
            (sub.Louvain(gamma).fit(data, s) for s in range(5)),
            key=lambda m: m.metrics["modularity"],
        )
        assert adjusted_rand(best.labels, expected) == 1
        assert best.metrics["modularity"] == pytest.approx(q, abs=1e-6)


@pytest.mark.parametrize(("n", "gamma"), [(25, 1.0), (40, 3.0), (400, 30.0)])
def test_no_single_move_improves_the_result(n, gamma):
    weights = np.triu(np.random.default_rng(n).integers(-1, 3, (n, n)), 1).astype(float)
    weights += weights.T
    graph = FullGraph.of(weights.astype(np.float32), gamma)
    labels = graph.communities(0)
    reached = by_definition(weights, labels, gamma)
    assert graph.modularity(labels) == pytest.approx(reached, abs=1e-5)
    for node in range(5):
        for other in range(1, min(labels.max(), 20) + 2):
            moved = np.where(np.arange(n) == node, other, labels)
            assert by_definition(weights, moved, gamma) <= reached + 1e-7


@pytest.mark.parametrize("consensus", [False, True])
@pytest.mark.parametrize(("weight", "k"), [(0.0, 20), (0.5, 1), (-0.5, 20)])
def test_it_ends_on_no_edges_ties_and_only_negative_weights(weight, k, consensus):
    method = sub.Consensus(sub.Louvain(), "network", 5, 1) if consensus else sub.Louvain()
    model = method.fit(sub.Pairwise(np.where(np.eye(20), 1, weight), "similarity"))
    assert model.k == k
    assert np.isfinite(model.metrics["modularity"])


def test_the_named_method_takes_a_matrix_as_it_takes_features():
    method, matrix = sub.method("louvain"), sub.Pairwise(np.corrcoef(ROWS), "similarity")
    assert adjusted_rand(method.fit(matrix).labels, method.fit(ROWS).labels) == 1


def test_the_neighbour_graph_has_newmans_modularity():
    # Three far groups of 10, each a clique: Q = 3 * (1/3 - 1/9).
    points = ROWS + 50 * np.eye(3, 6).repeat(10, axis=0)
    model = sub.Louvain(distance="euclidean", neighbours=9).fit(sub.Table.from_values(points))
    assert model.sizes.tolist() == [10, 10, 10]
    assert model.metrics["modularity"] == pytest.approx(2 / 3)


def test_columns_are_scaled_only_if_their_units_differ():
    table = sub.Table.from_values(ROWS)
    mixed = table.with_values(ROWS * [1, 1, 100, 1, 0.01, 1])
    for data, scaling in ((table, "none"), (mixed, "z")):
        expected = sub.method("louvain", scaling=scaling).fit(data)
        assert sub.method("louvain").fit(data).metrics == expected.metrics


def test_a_sweep_maps_every_patient_from_one_gamma_to_the_next():
    cohort = sub.datasets.with_subgroups(120, 20, k=3, separation=10)
    found = sub.explore(
        sub.method("louvain", repeats=10), cohort.frame, gamma=[200, 1, 0.9], repeats=0
    )
    table = found.tables()["resolution"]
    assert table.groupby("gamma")["n"].sum().to_dict() == {0.9: 120, 1: 120}
    assert table.query("gamma == 0.9")["n"].tolist() == [40, 40, 40]
    assert table["next_k"].max() > 3
    assert "resolution" in found.plot()


@pytest.mark.reference
def test_the_guides_example(data_folder):
    table = sub.read_table(data_folder / "toolbox_sample.csv.gz", features="f*")
    model = sub.method("louvain").fit(table)
    counts = Contingency.of(table.source_column("true_label").astype(int), model.labels).counts
    assert (model.k, counts.max(axis=1).sum()) == (3, 197)
    assert model.metrics["modularity"] == pytest.approx(0.24853, abs=5e-6)


@pytest.mark.parametrize("kind", ["distance", "similarity"])
@pytest.mark.parametrize("method", [sub.Louvain(), sub.method("louvain")])
def test_a_matrix_of_zeros_is_refused_as_such(method, kind):
    with pytest.raises(sub.FitError, match="Every value in the matrix is 0"):
        method.fit(sub.Pairwise(np.zeros((20, 20)), kind))
