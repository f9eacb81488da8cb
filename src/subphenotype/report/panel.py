"""Axes that are cheap to make and to draw, and whose numbers never run together.

Matplotlib builds five artists for each tick, and four ticks even for hidden axes; that was half
the time of a report. Here a visible axis has one tick, which is stamped at each place.
"""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.backend_bases import RendererBase

from subphenotype.report.lettering import SMALL, inches

_TICK = 0.06  # inches from an axis to its numbers
_SPACE = 0.04  # inches between two numbers


class _Stamped(Axis):
    def set_clip_path(self, path: Any, transform: Any = None) -> None:
        Artist.set_clip_path(self, path, transform)

    def draw(self, renderer: RendererBase) -> None:
        if not self.get_visible():
            return
        tick = self.majorTicks[0]
        for place, text in self.numbers():
            tick.update_position(place)
            tick.label1.set_text(text)
            tick.draw(renderer)
        self.label.draw(renderer)

    def numbers(self) -> list[tuple[float, str]]:
        """The ticks in view, with every so many left unnumbered if they are crowded."""
        places = np.asarray(self.get_majorticklocs(), dtype=float)
        texts = np.array(self.get_major_formatter().format_ticks(list(places)), dtype=object)
        across = isinstance(self, XAxis)
        low, high = self.get_transform().transform(self.get_view_interval())
        shares = (self.get_transform().transform(places) - low) / (high - low)
        seen = np.abs(shares - 0.5) <= 0.5 + 1e-9
        places, texts = places[seen], texts[seen]
        at = shares[seen] * self.axes.bbox.size[1 - across] / self.axes.figure.dpi
        reach = np.array([inches(t, SMALL) if across else SMALL / 72 for t in texts]) / 2
        for step in range(1, len(at) + 1):
            gaps = np.abs(np.diff(at[::step])) - reach[::step][1:] - reach[::step][:-1]
            if (gaps >= _SPACE).all():
                texts[np.arange(len(at)) % step > 0] = ""
                break
        return list(zip(places, texts, strict=True))


class _StampedX(_Stamped, XAxis):
    pass


class _StampedY(_Stamped, YAxis):
    pass


class Panel(Axes):
    """Matplotlib's axes, without minor ticks.

    ``room`` is the inches that the numbers up its side may take; wider ones narrow the panel.
    """

    yaxis: _StampedY
    room = math.inf
    _made = False

    def __init__(self, *given: Any, **named: Any) -> None:
        super().__init__(*given, **named)
        self._made = True

    def _init_axis(self) -> None:  # the hook of Matplotlib's own projections
        self.xaxis, self.yaxis = _StampedX(self, clear=False), _StampedY(self, clear=False)

    def draw(self, renderer: RendererBase) -> None:
        place = self.get_position(original=True)
        if self.yaxis.get_visible():
            widest = max((inches(text, SMALL) for _, text in self.yaxis.numbers()), default=0)
            shift = max(widest + _TICK - self.room, 0) * self.figure.dpi / self.figure.bbox.width
            self.set_position((place.x0 + shift, place.y0, place.width - shift, place.height))
        super().draw(renderer)
        self.set_position(place)

    # New axes call these two with their defaults, and each call would build the ticks.
    def grid(self, *given: Any, **named: Any) -> None:
        if self._made:
            super().grid(*given, **named)

    def tick_params(self, *given: Any, **named: Any) -> None:
        if self._made:
            super().tick_params(*given, **named)
