"""How ClustALL came to its stratifications, and how they differ."""

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle

from subphenotype.report.canvas import INK, LINE, MUTED, WIDTH, Chart
from subphenotype.report.charts import forms
from subphenotype.report.charts.profiles import outlines
from subphenotype.report.key import Key
from subphenotype.report.lettering import SMALL
from subphenotype.resampling.clustall.selection import Stratifications
from subphenotype.study.study import Study

MAX_COMPARED = 9  # solutions in one figure
WORDS = {"kmeans": "k-means", "pam": "PAM", "gower": "Gower"}
_MAX_BRANCHES = 40
_MAX_VARIABLES = 30
_SIDE = WIDTH - 1.2
_MARKED = "#d55e00"
_CROWDED = 0.12  # cuts that lie closer share a label


def search_charts(found: Stratifications, places: tuple[int, ...] = ()) -> dict[str, Chart]:
    """The three steps. The stratifications at ``places`` are marked 1, 2 and so on."""
    places = places or tuple(found.representatives)
    charts = {"variable_tree": _tree(found, places), "stabilities": _stabilities(found, places)}
    return charts | (
        {"similarities": _similarities(found, places)} if len(found.robust) > 1 else {}
    )


def choice_charts(study: Study) -> dict[str, Chart]:
    """The representatives side by side."""
    if not study.solutions:
        return {}
    return {"embeddings": _maps(study), "signatures": _signatures(study)}


def _tree(found: Stratifications, places: tuple[int, ...]) -> Chart:
    tree, titles = found.ensemble.variables.tree, found.ensemble.variables.titles
    count = min(_MAX_BRANCHES, tree.distinct)
    tops, leaves, sizes, parents = tree.order[:count], *tree.top(count)
    numbered = " A numbered line is the cut behind a stratification of all the variables."
    chart = Chart(
        "The tree of the variables",
        "Variables that join near the left carry much the same information. Each cut through the "
        "tree is a depth, at which every group gives way to its first three principal components."
        + (numbered if places else "")
        + forms.selection(count, len(titles), "highest branches"),
    )
    chart.advance(LINE)
    labels = [
        titles[tops[b]] + (f" and {sizes[b] - 1:,} more" if sizes[b] > 1 else "") for b in leaves
    ]
    axes = forms.rows_panel(chart, labels, "1 \N{MINUS SIGN} |Spearman correlation|", step=0.15)
    for _, y, x, height in forms.joins(tree, leaves, parents):
        axes.plot([x[0], height, height, x[1]], y.repeat(2), c=MUTED, lw=0.9)
    marked = found.table.loc[list(places[:MAX_COMPARED])]
    depths = marked["depth"].where(marked["family"] == 0, 0).to_numpy(int)
    cuts = sorted((tree.heights[d - 2 : d].mean(), at) for at, d in enumerate(depths, 1) if d)
    heights, numbers = np.reshape(cuts, (-1, 2)).T
    for height in np.unique(heights):
        axes.axvline(height, color=_MARKED, linewidth=0.8, linestyle=forms.DASHES[1])
    runs = np.cumsum(np.diff(heights, prepend=0) > _CROWDED)
    for near in (runs == run for run in np.unique(runs)):
        label = ",".join(f"{number:.0f}" for number in numbers[near])
        axes.text(heights[near].mean(), -0.7, label, color=_MARKED, ha="center", size=SMALL)
    axes.set_xlim(0, 1.02)
    return chart


def _stabilities(found: Stratifications, places: tuple[int, ...]) -> Chart:
    least = found.thresholds
    chart = Chart(
        "The stability of every stratification",
        "A dot is a stratification: one per depth, or for the plain methods one per number of "
        f"clusters. Those past the dashed line at {least.least_stability:g} are kept, unless they "
        f"are hollow, which marks a cluster under {least.least_share:.0%} of the patients."
        + (" The representatives are orange." if places else ""),
    )
    table = pd.concat([found.table, found.plain.assign(distance="plain")], ignore_index=True)
    words = table[["distance", "clusterer"]].replace(WORDS)
    rows, labels = pd.factorize(words["distance"].str.capitalize() + ", " + words["clusterer"])
    axes = forms.rows_panel(chart, list(labels), "Mean Jaccard index over the bootstraps", 0.36)
    y = rows + np.random.default_rng(0).uniform(-0.28, 0.28, len(rows))
    x, small = table["stability"].to_numpy(), table["smallest_share"] < least.least_share
    fills = np.where(small, "none", forms.NEUTRAL).tolist()
    axes.scatter(x, y, s=12, facecolors=fills, edgecolors=forms.NEUTRAL, lw=0.5, clip_on=False)
    axes.scatter(x[[*places]], y[[*places]], s=40, c=_MARKED, edgecolors="white", clip_on=False)
    forms.threshold(axes, least.least_stability)
    axes.set_xlim(min(x.min() - 0.03, 0.5), 1)
    return chart


def _similarities(found: Stratifications, places: tuple[int, ...]) -> Chart:
    least, groups = found.thresholds, found.table["group"][found.robust].to_numpy(int)
    chart = Chart(
        "How alike the stable stratifications are",
        f"The {len(groups):,} stable stratifications run along both sides, shaded by the Jaccard "
        "index of the pairs of patients that they put together. A frame holds a group of "
        f"{least.least_group} or more, all at least {least.least_similarity:g} alike; its number "
        "sits on its representative. Dark ground between frames means variants of one division.",
    )
    order = np.argsort(groups, kind="stable")
    axes = chart.panel(0.25, _SIDE, _SIDE, ticks="")
    shades = axes.imshow(found.similarity[order][:, order], cmap="Purples", vmin=0, vmax=1)
    shades.set_interpolation("none")
    for number, place in enumerate(places, 1):
        own = np.flatnonzero(groups[order] == found.table["group"][place])
        corner, at = (own[0] - 0.5,) * 2, np.flatnonzero(found.robust[order] == place)[0]
        axes.add_patch(Rectangle(corner, len(own), len(own), fill=False, ec=_MARKED, clip_on=False))
        disc = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": _MARKED}
        axes.text(at, at, str(number), ha="center", va="center", size=SMALL, c=INK, bbox=disc)
    scale = chart.panel(_SIDE + 0.8, 0.12, _SIDE / 2, ticks="y")
    scale.imshow(np.linspace(1, 0, 64)[:, None], cmap="Purples", extent=(0, 1, 0, 1), aspect="auto")
    chart.advance(_SIDE)
    return chart


def _maps(study: Study) -> Chart:
    items = [(s.name, (s, view)) for s, view in zip(study.solutions, study.maps, strict=True)]
    chart = Chart(
        "Each stratification in its own embedding",
        "The axes are the embedding's first two principal components, and the areas hold the "
        "densest half and most of each cluster. Colours and numbers are each stratification's own."
        + forms.selection(MAX_COMPARED, len(items), "stratifications"),
    )
    height = 1.3 if len(items) > 2 else 2.0
    for axes, (solution, view) in forms.small_panels(chart, items[:MAX_COMPARED], height, ticks=""):
        outlines(axes, view, Key.of(solution.partition))
    return chart


def _signatures(study: Study) -> Chart:
    columns = {}
    for number, solution in enumerate(study.solutions[:MAX_COMPARED], 1):
        assert solution.profile is not None
        effects = solution.profile.variables.set_index("variable")["effect_size"]
        columns[number] = effects.reindex(
            solution.analyses["signature"].tables()["signature"]["variable"]
        )
    table = pd.DataFrame(columns).dropna(how="all")
    table = table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index]
    chart = Chart(
        "The signature of each stratification",
        "A column is a stratification, and a filled cell a variable of its minimal signature, with "
        "how strongly it alone follows the clusters (0 to 1). Stratifications that fill different "
        "rows tell different stories, or lean on variables that stand in for each other."
        + forms.selection(_MAX_VARIABLES, len(table), "strongest variables"),
    )
    titles = {column.name: column.title for column in study.cohort.schema}
    forms.heat_map(chart, table.head(_MAX_VARIABLES).rename(index=titles), 1.0, None, signed=False)
    return chart
