"""The clusters against their confounders, and found again without them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from subphenotype.analysis.confounding.confounds import FOLLOWS, Confounds
from subphenotype.analysis.confounding.matching import BALANCED, Matching
from subphenotype.analysis.confounding.subjects import Subjects
from subphenotype.report.canvas import FAINT, INK, MUTED, Chart
from subphenotype.report.charts.forms import (
    MAX_ROWS,
    NEUTRAL,
    bars,
    rows_panel,
    selection,
    threshold,
)
from subphenotype.report.charts.profiles import units_chart
from subphenotype.report.key import Key, colour, shown

_MAX_PANELS = 6
_ALERT = "#9a3412"

_RING = (
    " A ring is the agreement among the others when that site is left out: a low one means that "
    "the solution hangs on it."
)


def confound_charts(found: Confounds) -> dict[str, Chart]:
    """Effect sizes, then the confounders that differ most, then the refits by level."""
    key, charts = Key.of(found.partition), {}
    tests = found.tests.dropna(subset="effect_size").sort_values("effect_size", ascending=False)
    if len(tests) > 1:
        charts["confounders"] = _effects(tests)
    if found.measurements:
        heading = "Measured confounders by cluster"
        charts["confounder_values"] = units_chart(found.measurements, key, heading)
    categorical = tests["variable"][tests["variable"].isin(found.levels["variable"])]
    for at, name in enumerate(categorical.head(_MAX_PANELS), 1):
        own = found.levels[found.levels["variable"] == name]
        charts[f"confounder_{at}"] = _composition(name, own, key)
        refits = found.strata[found.strata["variable"] == name] if len(found.strata) else ()
        if len(refits):
            charts[f"reclustering_{at}"] = _refits(name, refits)
    return charts


def _effects(tests: pd.DataFrame) -> Chart:
    top = tests.head(MAX_ROWS)
    chart = Chart(
        "How closely the clusters follow each confounder",
        "0 means unrelated, and 1 that the confounder and the clusters are the same thing. Past "
        f"the dashed line at {FOLLOWS}, a confounder is flagged unless chance could explain it."
        + selection(len(top), len(tests), "closest"),
    )
    colours = [_ALERT if finding else NEUTRAL for finding in top["finding"]]
    axes = bars(chart, top.set_index("variable")["effect_size"], "Effect size", colours)
    threshold(axes, FOLLOWS)
    axes.set_xlim(0, 1)
    return chart


def _composition(name: str, levels: pd.DataFrame, key: Key) -> Chart:
    levels = levels.assign(n=pd.to_numeric(levels["n"], errors="coerce"))  # some are withheld
    counts = levels.pivot(index="level", columns="cluster", values="n")
    counts = counts.loc[levels["level"].unique()]
    top = counts[counts.sum(axis=1).rank(method="first", ascending=False) <= MAX_ROWS]
    chart = Chart(
        f"The clusters within each level of {name}",
        "If this column had nothing to do with the clusters, every bar would be divided alike."
        + selection(len(top), len(counts), "largest levels"),
    )
    clusters, sizes = shown(top.columns), top.sum(axis=1, skipna=False)
    chart.key(key, clusters)
    shares = levels.pivot(index="level", columns="cluster", values="share")
    shares = 100 * shares.loc[top.index, clusters].fillna(0)
    labels = [_level_label(level, n, shares.loc[level].any()) for level, n in sizes.items()]
    axes = rows_panel(chart, labels, "Share of the level (%)", step=0.2)
    for cluster, end in shares.cumsum(axis=1).items():
        width, tint = shares[cluster], colour(cluster)
        axes.barh(range(len(top)), width, 0.75, end - width, color=tint, edgecolor="white", lw=0.5)
    axes.set_xlim(0, 100)
    return chart


def _level_label(level: str, n: float, is_drawn: bool) -> str:
    if not pd.isna(n):
        return f"{level} (n = {n:,.0f})"
    return f"{level} ({'rounded' if is_drawn else 'too few to show'})"


def _refits(name: str, refits: pd.DataFrame) -> Chart:
    table = refits.pivot(index="level", columns="fitted", values="ari")
    table = table.loc[refits["level"].unique()]
    chart = Chart(
        f"The clusters found again, by {name}",
        "A dot is the agreement when that level is clustered alone: low values mean that the "
        "clusters are not found within it, or that it is too small to tell."
        + (_RING if "without" in table else "")
        + selection(min(len(table), 2 * MAX_ROWS), len(table), "levels"),
    )
    table = table.head(2 * MAX_ROWS).reindex(columns=["within", "without"])
    _dots(chart, table["within"], table["without"], "Adjusted Rand index (1 is no change)", 1)
    return chart


def matching_charts(matching: Matching) -> dict[str, Chart]:
    """Each covariate's imbalance before and after matching."""
    table = matching.balance.set_index("variable").replace(np.inf, np.nan).head(MAX_ROWS)
    if not matching.enough:
        return {}
    chart = Chart(
        "Balance before and after matching",
        "The largest difference between two clusters, before matching (ring) and after (dot). "
        f"Left of the dashed line at {BALANCED}, a covariate counts as balanced.",
    )
    most = max(1.05 * np.nan_to_num(table.max(axis=None)), 0.5)
    axes = _dots(chart, table["smd_after"], table["smd_before"], "Standardised difference", most)
    threshold(axes, BALANCED)
    return {"balance": chart}


def _dots(chart: Chart, dots: pd.Series, rings: pd.Series, label: str, most: float) -> Axes:
    axes, rows = rows_panel(chart, list(map(str, dots.index)), label, step=0.2), range(len(dots))
    least = min(0, np.nan_to_num(pd.concat([dots, rings]).min()))
    axes.hlines(rows, least, most, color=FAINT, linewidth=0.5)
    axes.plot(rings.to_numpy(float), rows, "o", mfc="white", mec=MUTED, clip_on=False)
    axes.plot(dots.to_numpy(float), rows, "o", color=INK, markersize=4.5, clip_on=False)
    axes.set_xlim(least, most)
    return axes


def subject_charts(subjects: Subjects) -> dict[str, Chart]:
    """The spread over subjects of each cluster's share; none if there are too few subjects."""
    table, key = subjects.summary.set_index("cluster").dropna(), Key.of(subjects.partition)
    if table.empty:
        return {}
    chart = Chart(
        "Each cluster's share of a subject's rows",
        "A dot is the median subject, and its line spans the middle half of the subjects. Short "
        "lines mean that every subject has much the same mixture.",
    )
    clusters = shown(table.index)
    table, colours = 100 * table.loc[clusters], [colour(cluster) for cluster in clusters]
    axes = rows_panel(chart, [key.title(c) for c in clusters], "Share of the subject's rows (%)")
    rows = range(len(clusters))
    axes.hlines(rows, table["q1"], table["q3"], color=colours, linewidth=2.2)
    axes.scatter(
        table["median"], rows, s=44, c=colours, edgecolors="white", zorder=3, clip_on=False
    )
    axes.set_xlim(0, 100)
    return {"subject_shares": chart}
