"""The maps of a self-organising map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from subphenotype.clinical.parameters import map_nodes
from subphenotype.core.arrays import FloatArray
from subphenotype.core.model import Model
from subphenotype.core.privacy import least_pooled
from subphenotype.report.canvas import FAINT, INK, WIDTH, Chart
from subphenotype.report.charts.forms import most_varied, selection, small_panels
from subphenotype.report.key import MOST_CLUSTERS, Key, colour, ink, shown
from subphenotype.report.lettering import SMALL
from subphenotype.transforms.som import NodeMap

_ANGLES = np.pi / 6 + np.pi / 3 * np.arange(6)
_HEXAGON = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)] / np.sqrt(3)
_MOST_PLANES = 12
_MOST_HEXAGONS = 10_000  # over all component planes
_MOST_OUTLINED = 100  # a larger map is drawn as an image, or it would swell the page
_MOST_NUMBERED = 8  # nodes along a side
_HEIGHT = 2.6


def som_charts(step: NodeMap, model: Model) -> dict[str, Chart]:
    """Occupancy, distances between neighbours, component planes and classes."""
    nodes = map_nodes(model, step)
    patients = nodes["patients"].mask(nodes["patients"] < least_pooled(), 0)
    occupancy = Chart(
        "Patients per node of the map",
        "Darker nodes hold more patients. Look for crowded areas parted by sparse ones.",
    )
    counts = [f"{n:,}" if n else f"<{least_pooled()}" for n in patients]
    _shaded(occupancy, step, patients, counts)

    distances = Chart(
        "Distance between neighbouring nodes",
        "Darker nodes are further from their neighbours. A dark ridge between light areas is a "
        "boundary between groups.",
    )
    _shaded(distances, step, nodes["distance"], [f"{d:.2g}" for d in nodes["distance"]])

    classes = Chart(
        "The cluster of each node",
        "The cluster that a patient takes on each node. Each should be one connected area.",
    )
    classes.key(Key(model.titles), shown(nodes["cluster"]))
    fills = [colour(c) if c <= MOST_CLUSTERS else "white" for c in nodes["cluster"]]
    numbers = [str(c) if c <= MOST_CLUSTERS else "" for c in nodes["cluster"]]
    _whole(classes, step, fills, numbers, [ink(c) for c in nodes["cluster"]])
    return {
        "som_occupancy": occupancy,
        "som_distances": distances,
        "som_components": _planes(step),
        "som_classes": classes,
    }


def _planes(step: NodeMap) -> Chart:
    table = pd.DataFrame(step.nodes.T, [column.title for column in step.schema])
    top = most_varied(table, int(np.clip(_MOST_HEXAGONS // len(step.nodes), 1, _MOST_PLANES)))
    chart = Chart(
        "Each variable across the map",
        "Red nodes are high and blue ones low, on each variable's own range. Variables with the "
        "same pattern go together; compare them with the clusters of the nodes."
        + selection(len(top), len(table), "variables that vary most"),
    )
    items = list(zip(top.index, top.to_numpy(), strict=True))
    for axes, values in small_panels(chart, items, 1.0, across=4, ticks=""):
        _hexagons(axes, step, colormaps["RdBu_r"](0.1 + 0.8 * _relative(values)))
        axes.set_anchor("W")
    return chart


def _relative(values: FloatArray) -> FloatArray:
    return (values - values.min()) / (np.ptp(values) or 1)


def _shaded(chart: Chart, step: NodeMap, values: pd.Series, texts: list[str]) -> None:
    relative = _relative(values.to_numpy())
    inks = ["white" if share > 0.65 else INK for share in relative]
    _whole(chart, step, colormaps["Purples"](0.9 * relative), texts, inks)


def _whole(chart: Chart, step: NodeMap, fills: Any, texts: list[str], inks: Sequence[str]) -> None:
    axes = chart.panel(0.5, WIDTH - 1, _HEIGHT, ticks="")
    _hexagons(axes, step, fills)
    if step.positions.max() < _MOST_NUMBERED:
        for (x, y), text, shade in zip(step.positions, texts, inks, strict=True):
            axes.text(x, y, text, ha="center", va="center", size=SMALL, color=shade)
    chart.advance(_HEIGHT)


def _hexagons(axes: Axes, step: NodeMap, fills: Any) -> None:
    corners = list(step.positions[:, None] + _HEXAGON)
    nodes = PolyCollection(corners, facecolors=fills, edgecolors=FAINT, linewidths=0.5)
    if len(corners) > _MOST_OUTLINED:
        nodes.set(rasterized=True, edgecolor="face")
    axes.add_collection(nodes)
    right, top = step.positions.max(axis=0) + 0.62
    axes.set(xlim=(-0.62, right), ylim=(-0.62, top), aspect="equal")
