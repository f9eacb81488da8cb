"""Patients against patients in bins: their distances, and how firmly a consensus agrees."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from subphenotype.analysis.silhouettes import Silhouettes
from subphenotype.core.privacy import least_pooled
from subphenotype.model.base import Model
from subphenotype.report.canvas import (
    FAINT,
    INK,
    LEADING,
    LINE,
    MARGIN,
    MUTED,
    WIDTH,
    Chart,
    label_room,
)
from subphenotype.report.charts import forms
from subphenotype.report.charts.forms import DASHES, sample_note
from subphenotype.report.key import Key, colour, shown
from subphenotype.report.lettering import SMALL, fitted
from subphenotype.resampling.consensus.analysis import ConsensusAnalysis
from subphenotype.resampling.consensus.votes import AMBIGUOUS

_SIDE = 2.5

_HEIGHT = 2.1
_MAX_CURVES = 8
_SIDES = ["cluster", "bin", "other_cluster", "other_bin"]
_GREYS = (INK, "#8793a0")


def similarity_charts(model: Model, silhouettes: Silhouettes) -> dict[str, Chart]:
    """The distances or similarities that were clustered, ordered by cluster."""
    table = silhouettes.matrix
    if table.empty:
        return {}
    kind = str(table.columns[-1])
    chart = Chart(
        f"The {kind} matrix, ordered by cluster",
        "Patients run along both sides, by cluster and from the most to the least typical, in "
        f"bins of at least {least_pooled()}. Dark means alike. Clear clusters are even, dark "
        "squares along the diagonal; a smooth fade across their edges suggests a continuum."
        + sample_note(silhouettes.most_patients, model.sizes.sum()),
    )
    low, high = table[kind].min(), table[kind].max()
    dark, light = (high, low) if kind == "similarity" else (low, high)
    shades = (table[kind] - light) / ((dark - light) or 1)
    binned_square(chart, table, shades, Key(model.titles), (f"{dark:.3g}", f"{light:.3g}"))
    return {"similarity": chart}


def binned_square(
    chart: Chart,
    table: pd.DataFrame,
    shades: pd.Series,
    key: Key,
    ends: Sequence[str] = ("always", "never"),
) -> None:
    """A row of ``table`` per pair of bins, shaded from 0 to 1; ``ends`` name dark and light."""
    bins = table.drop_duplicates("bin")
    owners = bins["cluster"].to_numpy()
    n, clusters = len(owners), shown(owners)
    square = table.assign(shade=shades).pivot(index="bin", columns="other_bin", values="shade")
    square = square.loc[bins["bin"], bins["bin"]].to_numpy()
    left = max(label_room(map(key.title, clusters), most=1.5), (WIDTH - _SIDE) / 2 - 0.3)
    axes = chart.panel(left, _SIDE, _SIDE, ticks="")
    shading = {"cmap": "Greys", "vmin": 0, "vmax": 1.15, "aspect": "auto"}
    axes.imshow(square, extent=(0, n, n, 0), interpolation="none", **shading)  # type: ignore[arg-type]
    strip, last = -n / 45, -1.0
    for cluster in clusters:
        start, end = np.flatnonzero(owners == cluster)[[0, -1]] + [0, 1]
        axes.vlines(strip, start, end, color=colour(cluster), linewidth=5)
        axes.hlines(strip, start, end, color=colour(cluster), linewidth=5)
        middle = _SIDE * ((start + end) / 2 - 2 * strip) / (n - 2 * strip)
        last = max(middle, last + LEADING)
        chart.write(left - 0.05, last, fitted(key.title(cluster), left - 0.1), ha="right")
    axes.set(xlim=(2 * strip, n), ylim=(n, 2 * strip))

    scale = chart.panel(left + _SIDE + 0.15, 0.1, _SIDE / 2, ticks="")
    scale.imshow(np.linspace(1, 0, 50)[:, None], interpolation="none", **shading)  # type: ignore[arg-type]
    for below, text in zip((0.05, _SIDE / 2 - 0.05), ends, strict=True):
        chart.write(left + _SIDE + 0.3, below, text, size=SMALL, color=MUTED)
    chart.advance(max(_SIDE, last + 0.1))


def consensus_charts(
    analysis: ConsensusAnalysis,
    k: int | None = None,
    key: Key | None = None,
    matched: dict[int, int] | None = None,
) -> dict[str, Chart]:
    """The curves over k; and the matrix at ``k``, or at every k. ``matched`` renumbers clusters."""
    charts = {"consensus_cdf": _cdf(analysis)}
    if len(analysis.models) > 1:
        charts["consensus_area"] = _areas(analysis.table)
    for each in analysis.models if k is None else [k]:
        if len(table := analysis.heat_map(each)):
            charts[f"consensus_matrix_{each}"] = chart = Chart(
                f"The consensus matrix at k = {each}",
                "How often two patients share a cluster, among the runs that hold both. Patients "
                "run along both sides, by cluster and from the most to the least settled, in bins "
                f"of at least {least_pooled()}. Look for solid squares on a white ground.",
            )
            if matched:
                table[_SIDES[::2]] = table[_SIDES[::2]].map(matched.get)
                table = table.sort_values(_SIDES)
            binned_square(chart, table, table["probability"], key or Key())
    return charts


def _cdf(analysis: ConsensusAnalysis) -> Chart:
    curves = list(analysis.cdf.groupby("k"))
    chart = Chart(
        "How the consensus of pairs is distributed",
        "Where runs agree, a pair is always together or never, and the curve is flat. Its rise "
        "across the shaded band is the proportion of ambiguous pairs."
        + forms.selection(_MAX_CURVES, len(curves), "smallest values of k"),
    )
    width = forms.RIGHT - 1.6
    axes = chart.panel(0.6, width, _HEIGHT)
    legend = chart.panel(0.75 + width, 0.4, LINE * _MAX_CURVES, ticks="")
    axes.axvspan(*AMBIGUOUS, color=FAINT, alpha=0.4, linewidth=0)
    for at, (k, curve) in enumerate(curves[:_MAX_CURVES]):
        style = {"linestyle": DASHES[at % len(DASHES)], "color": _GREYS[at // len(DASHES)]}
        axes.plot(np.r_[0, curve["consensus"]], np.r_[0, curve["cdf"]], clip_on=False, **style)
        legend.plot([0, 1], [at + 0.5] * 2, **style)
        chart.write(1.15 + width + MARGIN, LINE * (at + 0.5), f"k = {k}", size=SMALL)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    legend.set_ylim(_MAX_CURVES, 0)
    chart.y_label("Share of pairs at or below", _HEIGHT)
    chart.advance(_HEIGHT)
    chart.x_label("Consensus", 0.6 + width / 2)
    return chart


def _areas(table: pd.DataFrame) -> Chart:
    chart = Chart(
        "Consensus at each number of clusters",
        "The area under each curve grows with k whatever the data, so its relative change nearly "
        "always favours 2 or 3. Few ambiguous pairs are the better sign of a repeatable division.",
    )
    panels = [
        ("Area under the curve", "area"),
        ("Relative change in area", "area_change"),
        ("Ambiguous pairs ↓", "pac"),
    ]
    for axes, name in forms.small_panels(chart, panels, 1.15, inset=0.42):
        axes.plot(table["k"], table[name], "o-", color=INK, markersize=3.5, clip_on=False)
        axes.set_ylim(bottom=min(0, table[name].min()))
        axes.locator_params("x", integer=True, nbins=7)
    chart.x_label("Number of clusters")
    return chart
