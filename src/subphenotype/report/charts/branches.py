"""How clusters divide: down a tree, or as the resolution rises."""

from collections.abc import Sequence

import numpy as np

from subphenotype.cluster.members import Members
from subphenotype.core.model import Model
from subphenotype.core.privacy import least_pooled
from subphenotype.report.canvas import MUTED, Chart
from subphenotype.report.charts import forms
from subphenotype.report.key import Key, colour, shown
from subphenotype.report.lettering import SMALL
from subphenotype.robustness.resolution import flows, gamma_of

_BRANCHES = 16
_HEIGHT = 2.2
_MOST_GAMMAS = 12
_MOST_CLUSTERS = 30
_SPACING = 0.2  # of the patients: the room between a column's clusters, in all


def dendrogram_charts(rule: Members, model: Model) -> dict[str, Chart]:
    """The top of the tree, where the branches pool patients."""
    tree = rule.tree
    if tree is None or not 1 < model.k <= _BRANCHES:
        return {}
    count = min(_BRANCHES, tree.distinct)
    leaves, sizes, parents = tree.top(count)
    clusters = model.numbers[tree.cut(model.k)[tree.order[:count]] - 1]

    chart = Chart(
        "The top of the tree",
        f"The {count} highest branches, each with its number of patients. Long bare stems above "
        "the coloured clusters mean that they are far apart; even steps suggest a continuum.",
    )
    chart.key(Key(model.titles), shown(clusters))
    axes = chart.panel(0.7, forms.RIGHT - 0.7, _HEIGHT, ticks="y")
    for pair, x, y, height in forms.joins(tree, leaves, parents):
        above_the_cut = pair[1] < model.k
        axes.hlines(height, *x, color=MUTED if above_the_cut else colour(clusters[pair[1]]))
        axes.vlines(x, y, height, color=[colour(c) if c else MUTED for c in clusters[pair]])
        clusters[pair[0]] *= not above_the_cut
    axes.set(xlim=(-0.5, count - 0.5), ylim=(0, 1.03 * tree.heights[0]))
    chart.y_label("Distance at the merge", _HEIGHT)
    chart.advance(_HEIGHT)
    for at, size in enumerate(sizes[leaves]):
        text = f"{size}" if size >= least_pooled() else f"<{least_pooled()}"
        across = 0.7 + (forms.RIGHT - 0.7) * (at + 0.5) / count
        chart.write(across, 0.1, text, ha="center", size=SMALL, color=MUTED)
    chart.advance(0.2)
    return {"dendrogram": chart}


def resolution_charts(sweep: Sequence[Model], chosen: Model | None) -> dict[str, Chart]:
    """The clusters at each gamma, and the patients that flow between them."""
    drawn = sweep[:_MOST_GAMMAS]
    if not drawn:
        return {}
    coloured = [bool(chosen and model.method == chosen.method) for model in drawn]
    chart = Chart(
        "The clusters at each resolution",
        "A column is one gamma's clusters, largest on top, and the bands are the patients who "
        "pass from one to the next. Trust the clusters that cross several columns unchanged."
        + " The coloured column is the solution in this report." * any(coloured)
        + forms.selection(len(drawn), len(sweep), "lowest resolutions"),
    )
    axes = chart.panel(0.75, forms.RIGHT - 0.75, _HEIGHT, ticks="")
    tops = []
    for at, model in enumerate(drawn):
        sizes = model.sizes / model.sizes.sum()
        tops.append(np.cumsum(sizes) - sizes + _SPACING * np.arange(model.k) / max(model.k - 1, 1))
        largest = np.arange(min(model.k, _MOST_CLUSTERS))
        fills = [colour(c + 1) if coloured[at] else forms.NEUTRAL for c in largest.tolist()]
        axes.bar(at, sizes[largest], 0.16, tops[at][largest], color=fills)
    bend = (1 - np.cos(np.linspace(0, np.pi, 12))) / 2
    for at in range(len(drawn) - 1):
        leaving, arriving = tops[at].copy(), tops[at + 1].copy()
        table = flows(drawn[at : at + 2])[["cluster", "next_cluster", "n"]]
        for a, b, n in table.to_numpy() - [1, 1, 0]:
            share = n / drawn[at].sizes.sum()
            if n >= least_pooled() and 0 <= min(a, b) <= max(a, b) < _MOST_CLUSTERS:
                edge = leaving[a] + bend * (arriving[b] - leaving[a])
                across = np.linspace(at + 0.08, at + 0.92, len(bend))
                axes.fill_between(across, edge, edge + share, color=MUTED, alpha=0.25, linewidth=0)
                leaving[a], arriving[b] = leaving[a] + share, arriving[b] + share
    axes.set(xlim=(-0.5, len(drawn) - 0.5), ylim=(1 + _SPACING, 0))
    chart.advance(_HEIGHT + 0.05)
    chart.row_labels(["gamma", "clusters"], 0.75, 0.18)
    for at, model in enumerate(drawn):
        middle = 0.75 + (forms.RIGHT - 0.75) * (at + 0.5) / len(drawn)
        chart.write(middle, 0.09, f"{gamma_of(model):g}", ha="center")
        chart.write(middle, 0.27, f"{model.k:,}", ha="center")
    chart.advance(0.36)
    return {"resolution": chart}
