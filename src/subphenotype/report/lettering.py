"""Fitting users' text into a figure, as text."""

from functools import cache
from itertools import accumulate

from matplotlib.font_manager import FontProperties, findfont, get_font

SIZE = 9.0  # points
SMALL = 8.5
_FONT = "DejaVu Sans"  # comes with Matplotlib, so a layout is the same on every machine
_MEASURING_SIZE = 100  # points


def inches(text: str, size: float = SIZE) -> float:
    """The width of text in DejaVu Sans, the broadest font that a reader is likely to see."""
    return sum(map(_ems, text)) * size / 72


def fitted(text: object, room: float, size: float = SIZE, lines: int = 1) -> str:
    """Text wrapped and cut to ``room`` inches, and escaped so that it is never read as maths.

    The cut is in the middle, since units and suffixes are what tell long names apart.

    Examples
    --------
    >>> print(fitted("rh_bankssts_thickness", 1.2, lines=2))
    rh_bankssts_
    thickness
    """
    rest = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    rows: list[str] = []
    while len(rows) < lines - 1 and inches(rest, size) > room:
        count = max(_fitting(rest, room, size), 1)
        # At a space, else after a mark such as the _ of column names, else anywhere.
        space = rest.rfind(" ", 0, count + 1)
        mark = max(rest.rfind(mark, 0, count) for mark in "_/-") + 1
        cut = next((at for at in (space, mark) if at > count // 2), count)
        rows.append(rest[:cut])
        rest = rest[cut:].lstrip()
    if inches(rest, size) > room:
        left = room - inches("…", size)
        head, tail = _fitting(rest, 0.6 * left, size), _fitting(rest[::-1], 0.4 * left, size)
        rest = f"{rest[:head].rstrip()}…{rest[len(rest) - tail :].lstrip()}"
    return "\n".join([*rows, rest]).replace("$", r"\$")


def _fitting(text: str, room: float, size: float) -> int:
    return sum(ems * size / 72 <= room for ems in accumulate(map(_ems, text)))


@cache
def _ems(character: str) -> float:
    """The font's advance for a character. One that it lacks, such as Chinese, gets a full em."""
    font = get_font(findfont(FontProperties(family=[_FONT], style="normal", weight="normal")))
    if not font.get_char_index(ord(character)):
        return 1.0
    font.set_size(_MEASURING_SIZE, 72)
    advance = font.load_char(ord(character)).linearHoriAdvance / 2**16  # 16.16 fixed point
    return advance / _MEASURING_SIZE
