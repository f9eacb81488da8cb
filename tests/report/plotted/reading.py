"""What a reader sees in a figure. A label is paired with a mark by position on the page alone."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.colors import to_hex

from subphenotype.report.key import COLOURS

NAMES = {1: "Zeta", 2: "Alpha", 3: "Mu"}  # in neither alphabetical order


class Label(NamedTuple):
    x: float
    y: float
    text: str
    ha: str
    va: str


def cluster_named(label):
    """The cluster that a label such as "Zeta", "Cluster 2 (n = 40)" or "3" names."""
    named = [cluster for cluster, name in NAMES.items() if label.startswith(name)]
    return named[0] if named else int(re.match(r"(?:Cluster |Group )?(\d+)", label)[1])


def cluster_coloured(colour):
    return COLOURS.index(to_hex(colour)) + 1


def numbers_in(text):
    plain = text.replace("\N{MINUS SIGN}", "-").replace(",", "").replace("∞", "inf")
    return re.findall(r"-?(?:\d+\.?\d*|inf)", plain)


def assert_written(text, *values):
    """The numbers in a text are these values, to the digits that it shows."""
    known = [value for value in values if not np.isnan(value)]
    for written, value in zip(numbers_in(text), known, strict=True):
        rounding = 0.5001 * 10.0 ** -len(written.partition(".")[2])
        assert float(written) == pytest.approx(value, abs=rounding), (text, values)


def assert_count(text, n):
    assert text == f"{n:,.0f}" or (text == "<5" and not n >= 5), (text, n)


def assert_same(drawn, expected):
    """Two mappings from labels to numbers are equal, and not empty. Missing values are no marks."""
    drawn, expected = (
        {key: np.asarray(v, float) for key, v in each.items() if not np.isnan(np.array(v)).all()}
        for each in (drawn, expected)
    )
    assert drawn
    assert set(drawn) == set(expected)
    for key, values in drawn.items():
        assert values == pytest.approx(expected[key], nan_ok=True, rel=1e-6, abs=1e-9), key


def labels(figure):
    """The text outside the panels, from top to bottom and left to right."""
    found = [
        Label(*t.get_transform().transform(t.get_position()), t.get_text(), t.get_ha(), t.get_va())
        for t in figure.texts
    ]
    return sorted(found, key=lambda label: (-round(label.y, 3), label.x))


def row_labels(axes, side="left"):
    """The labels beside a panel, by the row that they are level with."""
    box, rows = axes.bbox, {}
    for label in labels(axes.figure):
        beside = label.ha == "right" and label.x <= box.x0 if side == "left" else label.x > box.x1
        if beside and box.y0 < label.y < box.y1:
            row = round(_data(axes, label)[1])
            rows[row] = f"{rows.get(row, '')} {label.text}".strip()
    return rows


def column_labels(axes, below=False):
    """The nearest line of centred labels over or under a panel, by column."""
    box = axes.bbox
    near = [
        label
        for label in labels(axes.figure)
        if label.ha == "center" and box.x0 < label.x < box.x1
        if (label.y < box.y0 if below else label.y > box.y1)
    ]
    level = near[0 if below else -1].y
    return {round(_data(axes, x)[0]): x.text for x in near if x.y == pytest.approx(level)}


def title(axes):
    """The heading of a small panel."""
    box, inch = axes.bbox, axes.figure.dpi
    above = [
        label
        for label in labels(axes.figure)
        if label.va == "bottom" and label.x <= box.x0 + 1 and 0 < label.y - box.y1 < inch / 2
    ]
    left = max(label.x for label in above)
    return " ".join(label.text for label in above if label.x == left)


def bars(axes):
    """Each row's bar."""
    rows = row_labels(axes)
    return {rows[round(bar.get_center()[1])]: bar.get_width() for bar in axes.patches}


def cluster_bars(axes):
    rows = row_labels(axes)
    for bar in axes.patches:
        named = cluster_named(rows[round(bar.get_center()[1])])
        assert cluster_coloured(bar.get_facecolor()) == named
    return {cluster_named(label): width for label, width in bars(axes).items()}


def stacks(axes):
    """The parts of stacked bars by row and colour, which must follow on without overlap."""
    rows, ends, parts = row_labels(axes), {}, {}
    for bar in axes.patches:
        label = rows[round(bar.get_center()[1])]
        if bar.get_width() > 0:
            assert bar.get_x() == pytest.approx(ends.get(label, 0), abs=1e-9)
            ends[label] = bar.get_x() + bar.get_width()
            parts[label, to_hex(bar.get_facecolor())] = bar.get_width()
    return parts


def dots(axes, hollow=False):
    """Where each row's dot is, or its ring."""
    rows, points = row_labels(axes), []
    for line in axes.lines:
        if line.get_marker() == "o" and (to_hex(line.get_mfc()) == "#ffffff") == hollow:
            points += list(line.get_xydata())
    for marks in axes.collections:
        if isinstance(marks, PathCollection) and (len(marks.get_facecolor()) == 0) == hollow:
            points += list(np.ma.filled(marks.get_offsets(), np.nan))
    return {rows[round(y)]: x for x, y in points if not np.isnan(x + y)}


def spans(axes):
    """The ends of each row's horizontal line; of several, the one drawn on top."""
    rows = row_labels(axes)
    lines = [line.get_xydata() for line in axes.lines if line.get_linestyle() == "-"]
    lines += [
        s for c in axes.collections if isinstance(c, LineCollection) for s in c.get_segments()
    ]
    level = [line for line in lines if len(line) == 2 and line[0, 1] == line[1, 1]]
    return {rows[round(line[0, 1])]: line[:, 0] for line in level}


def cells(axes):
    """A heat map's shade and text, by the labels of row and column."""
    rows, columns, shades = row_labels(axes), column_labels(axes), axes.images[0].get_array()
    places = {text.get_position(): text.get_text() for text in axes.texts}
    assert len(places) == shades.size
    return {
        (rows[y], columns[x]): (np.ma.filled(shades, np.nan)[y, x], text)
        for (x, y), text in places.items()
    }


def assert_heat_map(axes, expected, column=cluster_named, scale=1):
    """Each cell shows its value. Shades may stop at a darkest one, the same for all cells."""
    drawn = {(row, column(head)): cell for (row, head), cell in cells(axes).items()}
    darkest = np.nanmax([abs(shade) for shade, _ in drawn.values()])
    for key, (shade, text) in drawn.items():
        value = expected.get(key, np.nan)
        if not (np.isnan(value) and text == "<5"):
            assert_written(text, scale * value)
        assert shade == pytest.approx(np.clip(value, -darkest, darkest), nan_ok=True), key
    assert {key[1] for key in drawn} == {key[1] for key in expected}


def curves(axes, dashed=False):
    """The points of each cluster's line, known by its colour."""
    return {
        cluster_coloured(line.get_color()): line.get_xydata()
        for line in axes.lines
        if to_hex(line.get_color()) in COLOURS and line.is_dashed() == dashed
    }


def assert_band(axes, x, low, high, cluster=None):
    """The corners of a shaded band, or of a cluster's, are these ends and no others."""
    (band,) = (
        band
        for band in axes.collections
        if isinstance(band, PolyCollection)
        if cluster is None or cluster_coloured(band.get_facecolor()[0]) == cluster
    )
    ends = np.r_[np.c_[x, low], np.c_[x, high]].astype(float)
    drawn = {tuple(p) for path in band.get_paths() for p in path.vertices.round(7)}
    assert drawn == {tuple(p) for p in ends[~np.isnan(ends).any(axis=1)].round(7)}


def _data(axes, label):
    return axes.transData.inverted().transform((label.x, label.y))
