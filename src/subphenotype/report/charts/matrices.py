"""Patients against patients, in bins."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from subphenotype.clinical.silhouettes import Silhouettes
from subphenotype.core.model import Model
from subphenotype.core.privacy import least_pooled
from subphenotype.report.canvas import LEADING, MUTED, WIDTH, Chart, label_room
from subphenotype.report.charts.forms import sample_note
from subphenotype.report.key import Key, colour, shown
from subphenotype.report.lettering import SMALL, fitted

_SIDE = 2.5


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
