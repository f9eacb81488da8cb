"""The patient flow diagram."""

from typing import Any

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon, Rectangle

from subphenotype.report.canvas import FAINT, LINE, MARGIN, MUTED, WIDTH, Chart
from subphenotype.report.key import Key, shown
from subphenotype.report.lettering import SMALL, fitted

_BOX = 2.3  # inches across
_STEM = MARGIN + 0.45
_ASIDE = 1.5  # where the boxes of those left out begin
_ROW = 0.16
_PAD = 0.08
_DROP = 0.2


def flow_chart(flow: pd.DataFrame, sizes: pd.Series | None = None, key: Key | None = None) -> Chart:
    """The table of :func:`flow_table`, down to the ``sizes`` of the clusters."""
    chart = Chart(
        "Patient flow",
        "Each box counts those who remain, and a box to the side those left out since the one "
        "above. Patients excluded before the file was read are not shown.",
    )
    for at, row in enumerate(flow.to_dict("records")):
        if row["left_out"]:
            why = fitted(row["reason"], WIDTH - MARGIN - _ASIDE - 2 * _PAD, SMALL, lines=3)
            _arrow(chart, _DROP + 2 * _PAD + _ROW * (why.count("\n") + 2), aside=True)
            chart.advance(_DROP / 2)
            _box(chart, _ASIDE, WIDTH - MARGIN - _ASIDE, f"{row['left_out']:,} left out", why)
            chart.advance(_DROP / 2)
        elif at:
            _arrow(chart, _DROP)
            chart.advance(_DROP)
        readings = row.get("readings")
        title = f"{row['step'].capitalize()}: {row['patients']:,}"
        width = _BOX + 0.8 if "readings" in row else _BOX
        _box(chart, MARGIN, width, title, "" if pd.isna(readings) else f"{readings:,} readings")
    if key and sizes is not None:
        chart.advance(0.06)
        for cluster in shown(sizes.index):
            chart.badge(_STEM, 0.12, cluster, key)
            title = fitted(key.title(cluster), WIDTH - 2)
            chart.write(_STEM + 0.17, 0.12, f"{title}: {sizes[cluster]:,}")
            chart.advance(LINE + 0.03)
    return chart


def _box(chart: Chart, left: float, width: float, title: str, detail: str) -> None:
    """The boxes of the main line are filled."""
    lines = detail.splitlines()
    height, main = 2 * _PAD + _ROW * (1 + len(lines)), left == MARGIN
    fill, edge = ("#f4f6f8", MUTED) if main else ("white", FAINT)
    chart.draw_shape(Rectangle((left, 0), width, height, linewidth=0.7, fc=fill, ec=edge))
    chart.write(left + _PAD, _PAD + _ROW / 2, title, weight="bold" if main else "normal")
    for at, line in enumerate(lines, 1):
        chart.write(left + _PAD, _PAD + _ROW * (at + 0.5), line, size=SMALL, color=MUTED)
    chart.advance(height)


def _arrow(chart: Chart, length: float, aside: bool = False) -> None:
    style: dict[str, Any] = {"color": MUTED, "linewidth": 0.7}
    head = [(_STEM - 0.03, length - 0.07), (_STEM + 0.03, length - 0.07), (_STEM, length - 0.01)]
    chart.draw_shape(Line2D([_STEM] * 2, [0, length - 0.05], **style))
    chart.draw_shape(Polygon(head, **style))
    if aside:
        chart.draw_shape(Line2D([_STEM, _ASIDE], [length / 2] * 2, **style))
