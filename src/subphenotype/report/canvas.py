"""A captioned figure of light axes, laid out in inches from its top.

Matplotlib builds five artists for each tick, and four ticks even for hidden axes; that is half
the time of a report. Here a visible axis has one tick, which is drawn at each place in turn.

Matplotlib's layout engines draw a figure twice and its ticks are costly, so panels are placed
by arithmetic and categories are labelled with plain text.
"""

import gc
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from io import StringIO
from typing import Any

import numpy as np
from matplotlib import rcParams, style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation

from subphenotype.report.key import Key, colour, ink
from subphenotype.report.lettering import SIZE, SMALL, fitted, inches

_TICK = 0.06  # inches from an axis to its numbers
_SPACE = 0.04  # inches between two numbers

WIDTH = 5.0  # at which a phone shows a figure whole, with letters of 9 pixels or more
MARGIN = 0.08
LINE = 0.2
LEADING = 0.15  # of the lines of one label
INK, MUTED, FAINT = "#1f2933", "#5f6b76", "#d9dee3"

_Y_LABEL = 0.21  # inches that a label up the figure's side takes
_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, 'DejaVu Sans', sans-serif"
_STYLE = {
    "font.size": SIZE,
    "text.color": INK,
    "text.hinting": "none",
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.titley": 1.0,  # a fixed place spares a search for one
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # TrueType, as journals ask
    "svg.fonttype": "none",
    "svg.hashsalt": "subphenotype",
}
_TICKS: dict[str, Any] = {
    **{"labelsize": SMALL, "colors": MUTED, "length": 2.5, "width": 0.6, "pad": 2},
    **{"tick2On": False, "label2On": False},
}


class Panel(Axes):
    """Matplotlib's axes, without minor ticks.

    ``room`` is the inches that the numbers up its side may take; wider ones narrow the panel.
    """

    room = math.inf
    _made = False

    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__(*given, **named)
        self._made = True

    def clear(self) -> None:
        for spine in self.spines.values():
            spine.axis = None  # or placing a spine would build its axis's ticks
        super().clear()
        for spine in self.spines.values():  # with no ticks, nothing else takes it to the edge
            spine.set_position(("outward", 0))

    def draw(self, renderer: RendererBase) -> None:
        if not self.get_visible():
            return
        place = self.get_position(original=True)
        if self.yaxis.get_visible():
            widest = max((inches(text, SMALL) for _, text in _numbers(self.yaxis)), default=0)
            shift = max(widest + _TICK - self.room, 0) * self.figure.dpi / self.figure.bbox.width
            self.set_position((place.x0 + shift, place.y0, place.width - shift, place.height))
        numbered = [axis for axis in (self.xaxis, self.yaxis) if axis.get_visible() and self.axison]
        for axis in numbered:
            axis.set_visible(False)
        try:
            super().draw(renderer)
            for axis in numbered:
                _draw_numbers(axis, renderer)
        finally:
            for axis in numbered:
                axis.set_visible(True)
            self.set_position(place)

    # New axes call these two with their defaults, and each call would build the ticks.
    def grid(self, *given: Any, **named: Any) -> None:
        if self._made:
            super().grid(*given, **named)
        else:  # so would setting the clip path, which comes next
            for axis in (self.xaxis, self.yaxis):
                axis.majorTicks, axis.minorTicks = [], []

    def tick_params(self, *given: Any, **named: Any) -> None:
        if self._made:
            super().tick_params(*given, **named)


def _draw_numbers(axis: Axis, renderer: RendererBase) -> None:
    tick = axis.get_major_ticks(1)[0]
    for place, text in _numbers(axis):
        tick.update_position(place)
        tick.label1.set_text(text)
        tick.draw(renderer)
    axis.label.draw(renderer)


def _numbers(axis: Axis) -> list[tuple[float, str]]:
    """The ticks in view, with every so many left unnumbered if they are crowded."""
    places = np.asarray(axis.get_majorticklocs(), dtype=float)
    texts = np.array(axis.get_major_formatter().format_ticks(list(places)), dtype=object)
    across = isinstance(axis, XAxis)
    low, high = axis.get_transform().transform(axis.get_view_interval())
    shares = (axis.get_transform().transform(places) - low) / (high - low)
    seen = np.abs(shares - 0.5) <= 0.5 + 1e-9
    places, texts = places[seen], texts[seen]
    at = shares[seen] * axis.axes.bbox.size[1 - across] / axis.axes.figure.dpi
    reach = np.array([inches(t, SMALL) if across else SMALL / 72 for t in texts]) / 2
    for step in range(1, len(at) + 1):
        spaces = np.abs(np.diff(at[::step])) - reach[::step][1:] - reach[::step][:-1]
        if (spaces >= _SPACE).all():
            texts[np.arange(len(at)) % step > 0] = ""
            break
    return list(zip(places, texts, strict=True))


@contextmanager
def styled() -> Iterator[None]:
    """The report's style, whatever the user's own; theirs comes back afterwards."""
    if rcParams["svg.hashsalt"] == _STYLE["svg.hashsalt"]:  # already in force
        yield
        return
    collecting = gc.isenabled()
    gc.disable()  # artists are many and all stay alive; sweeping them took a third of the time
    try:
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            # A browser supplies the glyphs of an SVG, and the report names those that a PDF lacks.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
            yield
    finally:
        if collecting:
            gc.enable()


class Chart(Figure):
    """A figure with a ``heading``, and a ``caption`` that says what to look for.

    It grows downwards: each part is placed at ``depth``, and then :meth:`advance` moves on.
    """

    def __init__(self, heading: str, caption: str) -> None:
        super().__init__(figsize=(WIDTH, MARGIN))
        self.heading, self.caption, self.depth = heading, caption, MARGIN
        self._boxes: list[tuple[Axes, float, float, float, float]] = []

    def advance(self, height: float) -> None:
        """Lengthen the figure, keeping what is on it in place."""
        self.depth += height
        total = self.depth + MARGIN
        self.set_size_inches(WIDTH, total)
        for axes, left, top, width, tall in self._boxes:
            axes.set_position((left / WIDTH, 1 - (top + tall) / total, width / WIDTH, tall / total))

    def panel(self, left: float, width: float, height: float, ticks: str = "xy") -> Panel:
        """Axes at the current depth, with numbers along the sides named in ``ticks``."""
        axes = Panel(self, (0, 0, 1, 1))
        axes.room = left - _Y_LABEL
        self.add_axes(axes)
        self._boxes.append((axes, left, self.depth, width, height))
        axes.spines[["top", "right"]].set_visible(False)
        sides = (("x", axes.xaxis, "bottom", width / 0.6), ("y", axes.yaxis, "left", height / 0.4))
        for name, axis, spine, room in sides:
            axis.set_visible(name in ticks)
            axes.spines[spine].set_visible(name in ticks)
            if name in ticks:
                axis.set_major_locator(MaxNLocator(max(int(room), 3), steps=[1, 2, 5, 10]))
                axis.set_major_formatter(lambda value, _: brief(value))
                axis.set_tick_params(**_TICKS)
                axis.set_label_coords(0, 0)  # spares a search, as axes.titley does
        return axes

    def write(self, x: float, below: float, text: str, **style: Any) -> None:
        """Text that is already :func:`fitted`, ``below`` inches under the current depth.

        Each line is anchored alone, or an SVG would place it by its width in Matplotlib's font.
        """
        place, lines = {"va": "center", "rotation_mode": "anchor", **style}, text.split("\n")
        first = -(len(lines) - 1) * {"top": 0, "center": 0.5}.get(place["va"], 1)
        for at, line in enumerate(lines):
            shift = LEADING * (first + at)
            right, down = (shift, 0) if style.get("rotation") == 90 else (0, shift)
            corner = self._from_corner(x + right, self.depth + below + down)
            self.text(0, 1, line, transform=corner, **place)

    def draw_shape(self, shape: Artist) -> None:
        """A line or patch given in inches from the left edge, and down from the current depth."""
        downwards = Affine2D().scale(1, -1).translate(0, -self.depth) + self.dpi_scale_trans
        top = ScaledTranslation(0, 1, self.transFigure)  # type: ignore[arg-type]
        shape.set_transform(downwards + top)
        self.add_artist(shape)

    def badge(self, x: float, below: float, cluster: int, key: Key) -> None:
        """A cluster's number on a disc of its colour."""
        self.write(x, below, key.mark(cluster), **badge_style(cluster))

    def key(self, key: Key, clusters: Iterable[int]) -> None:
        """A line or more that names the clusters."""
        x = MARGIN
        for cluster in clusters:
            title = fitted(key.title(cluster), WIDTH - 0.5)
            if x + 0.25 + inches(title) > WIDTH:
                self.advance(LINE + 0.04)
                x = MARGIN
            self.badge(x + 0.1, LINE / 2, cluster, key)
            self.write(x + 0.25, LINE / 2, title)
            x += 0.42 + inches(title)
        self.advance(LINE + 0.1)

    def row_labels(self, labels: Sequence[str], right: float, step: float) -> None:
        """Labels that end at ``right``, one every ``step`` inches, wrapped if that has room."""
        for row, label in enumerate(labels):
            text = fitted(label, right - 0.1, lines=max(int(step / LEADING), 1))
            self.write(right - 0.07, (row + 0.5) * step, text, ha="right")

    def x_label(self, text: str, centre: float = WIDTH / 2) -> None:
        """A label under the numbers of the panels just above."""
        self.write(centre, 0.31, text, ha="center", color=MUTED)
        self.advance(0.4)

    def y_label(self, text: str, height: float) -> None:
        """A label beside the panels of this ``height`` that start at the current depth."""
        self.write(0.12, height / 2, text, ha="center", rotation=90, color=MUTED)

    def svg(self, name: str) -> str:
        """The figure with its text as text, and ids that start with ``name``."""
        file = StringIO()
        with styled():
            blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            self.savefig(file, format="svg", dpi=150, metadata=blank)
        root, body = file.getvalue().partition("<svg")[2].split(">", 1)
        body = re.sub(r"<[^>]+>", lambda tag: _tidied(tag[0], name), body)
        label = escape(self.heading)
        return f'<svg{root} role="img" aria-label="{label}" font-family="{_FONTS}">{body}'

    def _repr_html_(self) -> str:
        caption = f"<b>{escape(self.heading)}.</b> {escape(self.caption)}"
        return f"<figure>{self.svg(f'f{id(self)}')}<figcaption>{caption}</figcaption></figure>"

    def _from_corner(self, x: float, depth: float) -> Any:
        return self.transFigure + ScaledTranslation(x, -depth, self.dpi_scale_trans)


def label_room(labels: Iterable[str], most: float = WIDTH / 2) -> float:
    """Where panels can start if these labels stand to their left."""
    return min(max(map(inches, labels), default=0) + 0.15, most)


def row_step(labels: Iterable[str], right: float, least: float) -> float:
    """The height of a row in which labels that end at ``right`` fit, on three lines at most."""
    lines = max((fitted(label, right - 0.1, lines=3).count("\n") for label in labels), default=0)
    return max(least, (lines + 1) * LEADING + 0.04 if lines else 0)


def badge_style(cluster: int) -> dict[str, Any]:
    """How to write a cluster's number on a disc of its colour."""
    disc = {"boxstyle": "circle,pad=0.22", "facecolor": colour(cluster), "edgecolor": "white"}
    return {"ha": "center", "va": "center", "size": SMALL, "color": ink(cluster), "bbox": disc}


def brief(value: float) -> str:
    """A number for an axis."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(value) < 1e12:
            return brief(value / size) + suffix
    if 1e-14 < abs(value) < 1e-3:
        return np.format_float_scientific(value, 4, trim="-", exp_digits=1).replace(
            "-", "\N{MINUS SIGN}"
        )
    return f"{value if abs(value) > 1e-14 else 0:,.6g}".replace("-", "\N{MINUS SIGN}")


def _tidied(tag: str, name: str) -> str:
    """A tag with ids of its own, the page's font, and no more digits than a screen can show."""
    if tag.startswith("<g id="):
        return re.sub(r' id="[^"]*"', "", tag)
    if tag.startswith("<text"):
        tag = re.sub(r"font: ([^;\"]*?)([\d.]+px)[^;\"]*", r"font-size: \2", tag)
        tag = re.sub(r"font-family: [^;\"]*;? ?", "", tag)
    if tag.startswith("<path"):
        tag = re.sub(r"(\d\.\d\d)\d+", r"\1", tag).replace(" \n", " ")
    return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{name}-", tag)
