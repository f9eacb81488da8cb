"""Axes that are cheap to make and to draw, and whose numbers never run together.

Matplotlib builds five artists for each tick, and four ticks even for hidden axes; that is half
the time of a report. Here a visible axis has one tick, which is drawn at each place in turn.
"""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import RendererBase

from subphenotype.report.lettering import SMALL, inches

_TICK = 0.06  # inches from an axis to its numbers
_SPACE = 0.04  # inches between two numbers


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
        gaps = np.abs(np.diff(at[::step])) - reach[::step][1:] - reach[::step][:-1]
        if (gaps >= _SPACE).all():
            texts[np.arange(len(at)) % step > 0] = ""
            break
    return list(zip(places, texts, strict=True))
