"""Figures of a model's parameters, and of ClustALL's search."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import colormaps

from subphenotype.analysis import parameters
from subphenotype.preprocessing.chain import chain_of

from . import reading as read
from .clusters import assert_binned_square, assert_outlines
from .reading import assert_same, cluster_coloured, cluster_named
from .registry import compares, keyed


def by_cell(table):
    return {(row, column): table.at[row, column] for row in table.index for column in table}


def step_with(attribute, source):
    chain = chain_of(source.model)
    return next(step for step in (*chain.mappings, chain.last) if hasattr(step, attribute))


@compares("sizes")
def sizes(figure, source):
    labels = pd.Series(source.model.labels)
    assert_same(read.cluster_bars(figure.axes[0]), labels[labels > 0].value_counts().to_dict())


@compares("assigned")
def assigned(figure, source):
    assert_same(read.cluster_bars(figure.axes[0]), keyed(source.table("clusters"), "cluster", "n"))


@compares("centres")
def centres(figure, source):
    read.assert_heat_map(figure.axes[0], by_cell(parameters.centres(source.model)))


@compares("centre_profiles")
def centre_profiles(figure, source):
    rows, curves = read.row_labels(figure.axes[0]), read.curves(figure.axes[0])
    drawn = {(rows[y], cluster): x for cluster, points in curves.items() for x, y in points}
    assert_same(drawn, by_cell(parameters.centres(source.model)))


@compares("item_probabilities")
def item_probabilities(figure, source):
    table = parameters.item_probabilities(source.model)
    table.index = [f"{item} = {level}" for _, item, level in table.index]
    read.assert_heat_map(figure.axes[0], by_cell(table))


@compares("scree")
def scree(figure, source):
    eigenvalues, axes = step_with("eigenvalues", source).eigenvalues, figure.axes[0]
    shares = pd.Series(100 * eigenvalues / eigenvalues.sum(), range(1, len(eigenvalues) + 1))
    bars = {round(bar.get_center()[0]): bar.get_height() for bar in axes.patches}
    assert_same(bars, shares.to_dict())
    assert_same(dict(axes.lines[0].get_xydata()), shares.cumsum().to_dict())


@compares("loadings")
def loadings(figure, source):
    step = step_with("loadings", source)
    table = pd.DataFrame(step.loadings, step.names, range(1, step.loadings.shape[1] + 1))
    read.assert_heat_map(figure.axes[0], by_cell(table), int)


@compares("persistence")
def persistence(figure, source):
    values = step_with("persistence", source).persistence
    expected = dict(zip(source.model.numbers, values, strict=True))
    assert_same(read.cluster_bars(figure.axes[0]), expected)


@compares("silhouette")
def silhouette(figure, source):
    table, axes = source.result.silhouettes.bands, figure.axes[0]
    rows = read.row_labels(axes)
    steps = [patch.get_data() for patch in axes.patches]
    drawn = {cluster_named(rows[round(each.edges.mean())]): each.values for each in steps}
    assert_same(drawn, {cluster: own["mean"] for cluster, own in table.groupby("cluster")})


@compares("similarity")
def similarity(figure, source):
    table = source.result.silhouettes.matrix
    values = table.iloc[:, -1]
    low, high = values.min(), values.max()
    dark, light = (high, low) if values.name == "similarity" else (low, high)
    assert_binned_square(figure.axes[0], table, (values - light) / (dark - light))
    ends = [label.text for label in read.labels(figure) if label.x > figure.axes[1].bbox.x1]
    read.assert_written(" ".join(ends), dark, light)


@compares("dendrogram")
def dendrogram(figure, source):
    tree, axes = step_with("tree", source).tree, figure.axes[0]
    counts = read.column_labels(axes, below=True)
    joins = [lines.get_segments()[0][0, 1] for lines in axes.collections[::2]]
    assert sorted(joins, reverse=True) == pytest.approx(tree.heights[: len(counts) - 1])
    owners = {
        round(stem[0, 0]): cluster_coloured(colour)
        for lines in axes.collections[1::2]
        for stem, colour in zip(lines.get_segments(), lines.get_colors(), strict=True)
        if stem[0, 1] == 0
    }
    clusters = source.model.numbers[tree.cut(source.model.k) - 1]
    assert np.bincount(clusters).tolist() == np.bincount(source.model.labels).tolist()
    branches = pd.DataFrame({"cluster": clusters, "branch": tree.cut(len(counts))})
    expected = [(c, str(n) if n >= 5 else "<5") for (c, _), n in branches.value_counts().items()]
    assert sorted((owners[at], text) for at, text in counts.items()) == sorted(expected)


@compares("resolution")
def resolution(figure, source):
    table, axes = source.tables["resolution"], figure.axes[0]
    gammas = {at: float(text) for at, text in read.column_labels(axes, below=True).items()}
    sizes = table.groupby(["gamma", "cluster"])["n"].sum().to_dict()
    sizes |= table.groupby(["next_gamma", "next_cluster"])["n"].sum().to_dict()
    total = len(source.frame)
    drawn = {
        (gammas[round(bar.get_center()[0])], cluster): bar.get_height() * total
        for column in axes.containers
        for cluster, bar in enumerate(sorted(column, key=lambda bar: bar.get_y()), 1)
    }
    assert_same(drawn, sizes)
    corners = [band.get_paths()[0].vertices for band in axes.collections]
    widths = [np.ptp(each[each[:, 0] == each[0, 0], 1]) * total for each in corners]
    assert widths == pytest.approx(table.loc[table["n"] >= 5, "n"].tolist())


def at_nodes(axes, step):
    """Each node's fill and text, found by the node's position."""
    (hexagons,) = axes.collections
    centres = np.array([path.vertices[:6].mean(axis=0) for path in hexagons.get_paths()])
    assert centres == pytest.approx(step.positions, abs=1e-9)
    texts = {text.get_position(): text.get_text() for text in axes.texts}
    return hexagons.get_facecolors(), [texts.get(tuple(place)) for place in step.positions]


@compares("som_occupancy", "som_distances", "som_classes")
def som_nodes(figure, source):
    step = step_with("occupancy", source)
    nodes = parameters.map_nodes(source.model, step).itertuples()
    for node, fill, text in zip(nodes, *at_nodes(figure.axes[0], step), strict=True):
        if source.name == "som_occupancy":
            read.assert_count(text, node.patients)
        elif source.name == "som_distances":
            read.assert_written(text, node.distance)
        else:
            assert cluster_coloured(fill) == int(text) == node.cluster


@compares("som_components")
def som_components(figure, source):
    step = step_with("occupancy", source)
    nodes = pd.DataFrame(step.nodes, columns=[column.title for column in step.schema])
    scale = colormaps["RdBu_r"](np.arange(256))
    for axes in figure.axes:
        fills, _ = at_nodes(axes, step)
        redness = [np.abs(scale - fill).sum(axis=1).argmin() for fill in fills]
        assert np.corrcoef(redness, nodes[read.title(axes)])[0, 1] > 0.999


@compares("embeddings")
def embeddings(figure, source):
    study = source.result
    views = {s.name: view for s, view in zip(study.solutions, study.maps, strict=True)}
    for axes in figure.axes:
        assert_outlines(axes, views[read.title(axes)])


@compares("signatures")
def signatures(figure, source):
    numbers = {s.name: at for at, s in enumerate(source.result.solutions, 1)}
    chosen = source.tables["signature"][["solution", "variable"]]
    table = chosen.merge(source.tables["variables"], on=["solution", "variable"])
    table["number"] = table["solution"].map(numbers)
    read.assert_heat_map(figure.axes[0], keyed(table, ["title", "number"], "effect_size"), int)


@compares("variable_tree")
def variable_tree(figure, source):
    """Below the top join are the two groups of the table; the joins are at the tree's heights."""
    axes, tree = figure.axes[0], source.result.stratifications.ensemble.variables.tree
    joins = [line.get_xydata() for line in axes.lines if len(line.get_xydata()) == 4]
    assert sorted((join[1, 0] for join in joins), reverse=True) == pytest.approx(tree.heights)
    branches = {row: {name} for row, name in read.row_labels(axes).items()}
    for join in sorted(joins, key=lambda join: join[1, 0])[:-1]:
        a, b = join[1:3, 1]
        branches[(a + b) / 2] = branches.pop(a) | branches.pop(b)
    groups = source.tables["variable_groups"].query("family == 0 and depth == 2")
    expected = {frozenset(own) for _, own in groups.groupby("group")["variable"]}
    assert set(map(frozenset, branches.values())) == expected


@compares("stabilities")
def stabilities(figure, source):
    axes, plain = figure.axes[0], source.tables["plain_methods"].assign(distance="plain")
    rows, table = read.row_labels(axes), pd.concat([source.tables["candidates"], plain])
    names = table["distance"] + ", " + table["clusterer"]
    everyone, marked = (marks.get_offsets() for marks in axes.collections)
    drawn = [(rows[round(y)].lower().replace("-", ""), x) for x, y in everyone]
    assert sorted(drawn) == sorted(zip(names, table["stability"], strict=True))
    assert sorted(marked[:, 0]) == sorted(table.dropna(subset="solution")["stability"])


@compares("similarities")
def similarities(figure, source):
    stable = source.tables["candidates"].dropna(subset="group").sort_values("group", kind="stable")
    places, axes = {name: at for at, name in enumerate(stable["name"])}, figure.axes[0]
    pairs, square = source.tables["similarities"], np.asarray(axes.images[0].get_array())
    drawn = square[pairs["stratification"].map(places), pairs["other"].map(places)]
    assert drawn == pytest.approx(pairs["jaccard"].to_numpy())
    for text in axes.texts:
        solution = source.result.solutions[int(text.get_text()) - 1]
        assert stable["solution"].iloc[text.get_position()[0]] == solution.name
