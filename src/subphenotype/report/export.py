"""Figures as PDF and PNG files, which unlike SVG must bring their own letters."""

from collections.abc import Iterable
from functools import cache
from io import BytesIO

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from subphenotype.report.canvas import Chart, styled

DPI = 300
_USUAL = "DejaVu Sans"
_NO_DATE = {"pdf": {"CreationDate": None}}


def exported(chart: Chart, format: str) -> bytes:
    """The figure's file. Letters that the usual font lacks come from any installed font."""
    file = BytesIO()
    with styled():
        for text in _labels(chart):
            if others := dict.fromkeys(filter(None, map(_font_with, _unusual(text.get_text())))):
                text.set_fontfamily([_USUAL, *others])
        chart.savefig(file, format=format, dpi=DPI, metadata=_NO_DATE.get(format))
    return file.getvalue()


def unprintable(charts: Iterable[Chart]) -> str:
    """The letters of these figures that no installed font has."""
    written = "".join(text.get_text() for chart in charts for text in _labels(chart))
    return "".join(letter for letter in _unusual(written) if not _font_with(letter))


def _labels(chart: Chart) -> list[Text]:
    return [*chart.texts, *(text for axes in chart.axes for text in axes.texts)]


def _unusual(text: str) -> list[str]:
    usual = _letters(font_manager.findfont(font_manager.FontProperties(family=[_USUAL])))
    return sorted(letter for letter in set(text) - {"\n"} if ord(letter) not in usual)


@cache
def _font_with(letter: str) -> str | None:
    path = next((path for path in _installed() if ord(letter) in _letters(path)), None)
    return path and _family(path)


@cache
def _installed() -> list[str]:
    """Asked anew, since Matplotlib's own list is as old as its first run. Plain faces lead."""
    styles = ("bold", "italic", "oblique", "light", "thin", "black", "serif", "mono")
    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())
    return sorted(paths, key=lambda path: (sum(word in path.lower() for word in styles), path))


@cache
def _letters(path: str) -> frozenset[int]:
    try:
        font = FT2Font(path)
        return frozenset(font.get_charmap() if font.scalable else ())
    except (OSError, RuntimeError):  # a damaged font, or one of bitmaps
        return frozenset()


@cache
def _family(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return FT2Font(path).family_name
