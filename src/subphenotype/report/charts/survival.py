"""Survival and cumulative incidence by cluster, over the numbers at risk."""

import pandas as pd
from matplotlib.axes import Axes

from subphenotype.clinical.survival.incidence import IncidenceCurves
from subphenotype.core.privacy import least_pooled
from subphenotype.report.canvas import LINE, MARGIN, MUTED, Chart
from subphenotype.report.charts.forms import RIGHT
from subphenotype.report.key import Key, colour, shown
from subphenotype.report.lettering import SMALL, fitted

_LEFT = 0.75
_HEIGHT = 2.2


def survival_chart(curves: IncidenceCurves, key: Key) -> Chart:
    """Kaplan-Meier curves, or with competing risks a panel of incidence per cause."""
    table, single = curves.table, len(curves.titles) == 1
    chart = Chart(
        f"{'Survival' if single else 'Cumulative incidence'} by cluster: {curves.status_column}",
        (
            "Kaplan-Meier estimates of the share of patients still free of the event"
            if single
            else "Aalen-Johansen estimates of the share of patients who have had each event, "
            "allowing for the others"
        )
        + ", with 95% confidence bands. Curves that cross mean that no one hazard ratio describes "
        "the difference. Steps are drawn at regular times, not at patients' own, and a curve ends "
        f"when fewer than {least_pooled()} are at risk.",
    )
    clusters = shown(table["cluster"])
    chart.key(key, clusters)
    height, end = _HEIGHT if single else 0.75 * _HEIGHT, max(table["time"], default=0) or 1
    for cause, title in curves.titles.items():
        event = f"{curves.status_column} = {title}"
        chart.write(_LEFT, 0.05, fitted(f"Event: {event}", RIGHT - _LEFT))
        chart.advance(LINE)
        axes = chart.panel(_LEFT, RIGHT - _LEFT, height)
        chart.y_label("Event-free (%)" if single else "Incidence (%)", height)
        _draw(axes, table[table["cause"] == cause], single)
        axes.set(xticks=curves.ticks, xlim=(0, end))
        chart.advance(height + 0.3)
    chart.advance(-0.3)
    chart.x_label(fitted(f"Follow-up ({curves.time_column})", RIGHT - _LEFT), (_LEFT + RIGHT) / 2)

    chart.write(MARGIN, LINE / 2, "At risk", color=MUTED)
    chart.advance(LINE)
    counts = table[table["time"].isin(curves.ticks)].drop_duplicates(["cluster", "time"])
    for cluster in clusters:
        chart.badge(MARGIN + 0.1, LINE / 2, cluster, key)
        for row in counts[counts["cluster"] == cluster].itertuples():
            x = _LEFT + (RIGHT - _LEFT) * row.time / end
            chart.write(x, LINE / 2, f"{row.at_risk:,}", ha="center", size=SMALL)
        chart.advance(LINE + 0.02)
    return chart


def _draw(axes: Axes, rows: pd.DataFrame, falling: bool) -> None:
    for cluster in shown(rows["cluster"]):
        own = rows[rows["cluster"] == cluster].dropna(subset="estimate")
        shares = own[["estimate", "lower", "upper"]].to_numpy(dtype=float).T
        line, low, high = 100 * (1 - shares if falling else shares)
        axes.fill_between(
            own["time"], low, high, step="post", color=colour(cluster), alpha=0.16, lw=0
        )
        axes.step(own["time"], line, where="post", color=colour(cluster))
    axes.set_ylim(0, 102 if falling else min(axes.get_ylim()[1], 102))
