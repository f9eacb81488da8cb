"""Fitting users' text into a figure, as text."""

import unicodedata
from itertools import accumulate

SIZE = 9.0  # points
SMALL = 8.5
_NARROW = frozenset("fijlrtI .,:;'|!()[]/-")
_BROAD = frozenset("mwMW%@=<>…")


def inches(text: str, size: float = SIZE) -> float:
    """About how wide text is in DejaVu Sans, the broadest font that a reader is likely to see."""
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


def _ems(character: str) -> float:
    if character in _NARROW:
        return 0.36
    if character in _BROAD or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.72 if character.isupper() else 0.63
