"""What reaches the terminal. It is all plain text, so a user's words are never markup."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from shutil import get_terminal_size
from textwrap import fill
from typing import TextIO

from subphenotype.core.errors import InputError, worded

_WIDEST = 100
# A cell could otherwise move the cursor or recolour the screen.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(*paragraphs: str) -> None:
    """Print to standard output; on a terminal, long lines are wrapped between words."""
    lines = "\n".join(worded(text, "command line") for text in paragraphs).split("\n")
    _write(sys.stdout, map(_wrapped, lines) if sys.stdout.isatty() else lines)


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    _write(sys.stdout, ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def complain(text: str) -> None:
    """Print to standard error."""
    _write(sys.stderr, text.split("\n"))


def _wrapped(line: str) -> str:
    indent = " " * (len(line) - len(line.lstrip()))
    width = max(min(get_terminal_size().columns, _WIDEST), 20)
    return fill(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _write(stream: TextIO, lines: Iterator[str] | list[str]) -> None:
    text = _CONTROL.sub(" ", "\n".join(lines))
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        with suppress(OSError):  # or Python would try again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A closed pipe means that its reader has seen enough, as head does; the work goes on.
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise InputError(
                f"Cannot print the answer: {error.strerror}. Send it to a place that has room."
            ) from error
