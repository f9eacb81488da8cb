"""The terminal: plain text out, commands that paste, and Ctrl-C."""

import os
import platform
import re
import shlex
import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from shutil import get_terminal_size
from textwrap import fill
from typing import Any, NoReturn, TextIO

from subphenotype.core.errors import InputError, marked, worded

_MAX_WIDTH = 100
# A cell could otherwise move the cursor or recolour the screen.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

_PLAIN = re.compile(r"--?[\w-]+|[\w.\\/:][\w.\\/:-]*")
# Between double quotes, PowerShell still reads $ and `, and cmd.exe still reads %NAME%.
_EXPANDED = re.compile(r'[$`"\u201c-\u201e]|%.*%')

_RETRY_SECONDS = 0.05


def say(*paragraphs: str) -> None:
    """Print to standard output; on a terminal, long lines are wrapped between words."""
    if not paragraphs:
        return
    lines = "\n".join(worded(text, "command line") for text in paragraphs).split("\n")
    _write(sys.stdout, map(_wrapped, lines) if sys.stdout.isatty() else lines)


def warn(*warnings: str) -> None:
    """Print each warning to standard output, as part of the answer."""
    say(*(f"Warning: {marked(text)}" for text in warnings))


def show_text(text: str) -> None:
    """Print to standard output, with the lines as they are."""
    _write(sys.stdout, text.split("\n"))


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    _write(sys.stdout, ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def complain(text: str) -> None:
    """Print to standard error."""
    _write(sys.stderr, worded(text, "command line").split("\n"))


def _wrapped(line: str) -> str:
    indent = " " * (len(line) - len(line.lstrip()))
    width = max(min(get_terminal_size().columns, _MAX_WIDTH), 20)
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
                f"Cannot print the answer: {error.strerror}.", "Send it to a place that has room."
            ) from error


def command_line(words: Sequence[str]) -> str:
    """The ``words`` quoted for a Unix shell or, on Windows, for cmd.exe and PowerShell alike.

    Where no quoting suits both of those, the command is PowerShell's and says so.
    """
    if platform.system() != "Windows":
        return shlex.join(words)
    if _EXPANDED.search(" ".join(words)):
        return " ".join(map(_for_powershell, words)) + "  # in PowerShell"
    return " ".join(map(_for_both, words))


def _for_both(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", word) + '"'  # \" would be a literal quote


def _for_powershell(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


@contextmanager
def interruptible() -> Iterator[None]:
    """End the block with ``KeyboardInterrupt`` on either signal, so that drafts are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    asked = threading.Event()
    earlier_hook = sys.unraisablehook

    def stop(*_: object) -> NoReturn:
        asked.set()
        raise KeyboardInterrupt

    def ask_again(lost: Any) -> None:
        # An exception raised in a finaliser, or in one of the compiler's callbacks, goes nowhere.
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(_RETRY_SECONDS, interrupt_main).start()
        elif not asked.is_set():
            earlier_hook(lost)

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    sys.unraisablehook = ask_again
    try:
        yield
    except Exception as error:
        if asked.is_set():  # an interrupted import can fail as something else
            raise KeyboardInterrupt from error
        raise
    finally:
        sys.unraisablehook = earlier_hook
        for number, handler in earlier.items():
            signal.signal(number, handler)
