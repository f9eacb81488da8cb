"""The candidates' metrics over the settings that were tried."""

from itertools import cycle
from numbers import Real

import pandas as pd
from matplotlib.axes import Axes

from subphenotype.core.model import Model
from subphenotype.report.canvas import INK, LINE, MARGIN, MUTED, WIDTH, Chart
from subphenotype.report.charts.branches import resolution_charts
from subphenotype.report.charts.forms import selection, small_panels
from subphenotype.report.lettering import SMALL, fitted, inches
from subphenotype.report.wording import METRICS, settings_text
from subphenotype.robustness.explore import Exploration
from subphenotype.robustness.resolution import resolution_sweep

_MOST_METHODS = 3
# Shapes and greys, since colours stand for clusters. Each marker has its glyph for the key.
_MARKS = (("o", "●"), ("s", "■"), ("^", "▲"), ("D", "◆"), ("v", "▼"), ("*", "★"))
_SHADES = (INK, "#7b8794")


def candidate_charts(exploration: Exploration, chosen: Model | None = None) -> dict[str, Chart]:
    """Curves of whichever metrics the candidates have, and the elbow apart.

    A figure in which the ``chosen`` model has no place is left out.
    """
    table = exploration.table.assign(
        chosen=[bool(chosen and c.method == chosen.method) for c in exploration.candidates]
    )
    table = table[[c.model is not None for c in exploration.candidates]]
    ring = " The ring marks the solution in this report." if table["chosen"].any() else ""
    figures = {
        "candidates": (
            [name for name in METRICS if name != "wss"],
            "The candidates compared",
            "Arrows show which way is better. Look for a clear best value on which the measures "
            "agree; a curve that keeps improving suggests a continuum. Compare values only "
            "within a method.",
        ),
        "elbow": (
            ["wss"],
            "The elbow",
            "The spread left within clusters always falls as clusters are added. Look for a sharp "
            "bend, after which more clusters gain little; a smooth curve favours no number.",
        ),
    }
    charts = {}
    for name, (metrics, heading, caption) in figures.items():
        methods = [
            (str(method), rows, present)
            for method, rows in table.groupby("method", sort=False)
            if (present := [m for m in metrics if m in rows and rows[m].notna().mean() > 0.5])
        ]
        methods.sort(key=lambda entry: not entry[1]["chosen"].any())
        if methods and (not ring or methods[0][1]["chosen"].any()):
            which = selection(_MOST_METHODS, len(methods), "methods that come first")
            charts[name] = chart = Chart(heading, caption + ring + which)
            for method, rows, present in methods[:_MOST_METHODS]:
                settings = [exploration.candidates[at].method.settings for at in rows.index]
                asked = pd.DataFrame(settings, rows.index, dtype=object)
                _curves(chart, method, rows, present[: 6 if len(methods) == 1 else 3], asked)
    return charts | resolution_charts(resolution_sweep(exploration.candidates, chosen), chosen)


def _curves(
    chart: Chart, method: str, rows: pd.DataFrame, metrics: list[str], asked: pd.DataFrame
) -> None:
    varied = [name for name in asked if asked[name].nunique(dropna=False) > 1]
    numeric = [name for name in varied if all(isinstance(v, Real) for v in asked[name])]
    # A method that finds k itself is drawn against the setting that was searched.
    x = "k" if "k" in varied or not numeric else numeric[0]
    rows = rows.assign(x=(rows if x == "k" else asked)[x].astype(float))
    others = [name for name in varied if name != x]
    names = [settings_text(asked.loc[at, others].to_dict()) or "default" for at in rows.index]
    lines = list(rows.groupby(pd.Series(names, rows.index), sort=False))[: len(_MARKS) * 2]
    _key(chart, method, [str(name) for name, _ in lines] if others else [])
    titled = [(f"{METRICS[m].title} {METRICS[m].arrow}", m) for m in metrics]
    across = 2 if len(metrics) == 4 else 3
    for axes, metric in small_panels(chart, titled, 1.15, across=across, inset=0.48):
        for at, (_, line) in enumerate(lines):
            _line(axes, line.sort_values("x"), metric, at)
        low, high = axes.get_ylim()
        least = max(4 * 10.0 ** -METRICS[metric].places, abs(high) / 2000)
        if high - low < least:  # rounding error is not to fill the panel, nor its digits the margin
            axes.set_ylim((low + high - least) / 2, (low + high + least) / 2)
        if (rows["x"] % 1 == 0).all():
            axes.locator_params("x", integer=True, nbins=7 if rows["x"].max() < 10 else 4)
    chart.x_label("Number of clusters" if x == "k" else fitted(x, 3))


def _line(axes: Axes, line: pd.DataFrame, metric: str, at: int) -> None:
    marker, shade = _MARKS[at % len(_MARKS)][0], _shade(at)
    axes.plot(line["x"], line[metric], marker=marker, color=shade, markersize=3.5, linewidth=1)
    chosen = line[line["chosen"]]
    if len(chosen):
        axes.plot(chosen["x"], chosen[metric], "o", markersize=10, mfc="none", mec="#b3261e")
    axes.margins(0.1)


def _shade(at: int) -> str:
    return _SHADES[(at + at // len(_MARKS)) % len(_SHADES)]


def _key(chart: Chart, method: str, names: list[str]) -> None:
    title = fitted(method, WIDTH / 2)
    chart.advance(0.08)
    chart.write(MARGIN, LINE / 2, title, weight="bold")
    x = MARGIN + 1.2 * inches(title) + 0.2
    for at, (name, (_, glyph)) in enumerate(zip(names, cycle(_MARKS))):
        text = fitted(name, WIDTH - 0.5, SMALL)
        if x + 0.15 + inches(text, SMALL) > WIDTH:
            chart.advance(LINE)
            x = MARGIN
        chart.write(x, LINE / 2, glyph, size=SMALL, color=_shade(at))
        chart.write(x + 0.14, LINE / 2, text, size=SMALL, color=MUTED)
        x += 0.3 + inches(text, SMALL)
    chart.advance(LINE)
