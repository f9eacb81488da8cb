"""How firmly a consensus's runs agree."""

import numpy as np
import pandas as pd

from subphenotype.core.privacy import least_pooled
from subphenotype.report.canvas import FAINT, INK, LINE, MARGIN, Chart
from subphenotype.report.charts import forms
from subphenotype.report.charts.forms import DASHES
from subphenotype.report.charts.matrices import binned_square
from subphenotype.report.key import Key
from subphenotype.report.lettering import SMALL
from subphenotype.robustness.consensus.votes import AMBIGUOUS
from subphenotype.robustness.consensus_analysis import ConsensusAnalysis

_HEIGHT = 2.1
_MOST_CURVES = 8
_SIDES = ["cluster", "bin", "other_cluster", "other_bin"]
_GREYS = (INK, "#8793a0")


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
        + forms.selection(_MOST_CURVES, len(curves), "smallest values of k"),
    )
    width = forms.RIGHT - 1.6
    axes = chart.panel(0.6, width, _HEIGHT)
    legend = chart.panel(0.75 + width, 0.4, LINE * _MOST_CURVES, ticks="")
    axes.axvspan(*AMBIGUOUS, color=FAINT, alpha=0.4, linewidth=0)
    for at, (k, curve) in enumerate(curves[:_MOST_CURVES]):
        style = {"linestyle": DASHES[at % len(DASHES)], "color": _GREYS[at // len(DASHES)]}
        axes.plot(np.r_[0, curve["consensus"]], np.r_[0, curve["cdf"]], clip_on=False, **style)
        legend.plot([0, 1], [at + 0.5] * 2, **style)
        chart.write(1.15 + width + MARGIN, LINE * (at + 0.5), f"k = {k}", size=SMALL)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    legend.set_ylim(_MOST_CURVES, 0)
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
