"""How the clusters fare when they are found again."""

import numpy as np

from subphenotype.core.privacy import least_pooled
from subphenotype.report.canvas import Chart
from subphenotype.report.charts.forms import NEUTRAL, bars, rows_panel, selection, threshold
from subphenotype.report.charts.matrices import binned_square
from subphenotype.report.key import Key, colour, shown
from subphenotype.report.wording import STABLE
from subphenotype.robustness.sensitivity import Sensitivity
from subphenotype.robustness.stability import Stability

_MOST_LEFT_OUT = 12


def stability_charts(stability: Stability, key: Key, matrix: bool = True) -> dict[str, Chart]:
    """Recovery per cluster, and the ``matrix`` of co-assignment, if they could be measured."""
    if stability.reason:
        return {}
    charts = {"stability": _recovery(stability, key)}
    if matrix and len(stability.coassignment):
        charts["coassignment"] = _coassignment(stability, key)
    return charts


def _recovery(stability: Stability, key: Key) -> Chart:
    chart = Chart(
        "How well each cluster comes back",
        "A dot is the mean overlap between a cluster and its match in a refit (Jaccard index; "
        "for the whole partition, adjusted Rand index). The line runs to the worst 5% of refits. "
        f"A cluster counts as stable from the dashed line at {STABLE}.",
    )
    clusters = shown(stability.clusters["cluster"])
    table = stability.clusters.set_index("cluster").loc[clusters]
    labels = [*map(key.title, clusters), "Whole partition"]
    axes = rows_panel(chart, labels, "Agreement with refits (1 is perfect)")
    means, lows = [*table["jaccard"], stability.ari], [*table["jaccard_low"], stability.ari_low]
    rows, colours = np.arange(len(labels)), [*map(colour, clusters), NEUTRAL]
    threshold(axes, STABLE)
    axes.hlines(rows, lows, means, color=colours, linewidth=2.2)
    axes.scatter(means, rows, s=44, c=colours, edgecolors="white", zorder=3, clip_on=False)
    axes.set_xlim(min(0, stability.ari_low), 1)
    return chart


def _coassignment(stability: Stability, key: Key) -> Chart:
    chart = Chart(
        "How often patients stay together",
        "Patients run along both sides, by cluster and from the most to the least settled, in "
        f"bins of at least {least_pooled()}. Dark squares on a white ground mean firm clusters; "
        "shading outside the squares shows which clusters trade patients.",
    )
    table = stability.coassignment
    binned_square(chart, table, table["probability"], key)
    return chart


def sensitivity_charts(sensitivity: Sensitivity) -> dict[str, Chart]:
    """Agreement after leaving out each of the most influential variables."""
    table = sensitivity.table.dropna(subset="ari")
    if table.empty:
        return {}
    agreement = table.head(_MOST_LEFT_OUT).set_index("left_out")["ari"]
    schema = getattr(sensitivity.reference.data, "schema", ())
    chart = Chart(
        "Does one variable carry the clusters?",
        "Agreement with the solution when a variable is left out and the clusters are found "
        "again. A short bar means that the clusters hang on that variable."
        + selection(len(agreement), len(table), "variables that matter most"),
    )
    titled = agreement.rename({column.name: column.title for column in schema})
    axes = bars(chart, titled, "Adjusted Rand index (1 is no change)")
    axes.set_xlim(min(0, agreement.min()), 1)
    return {"sensitivity": chart}
