"""What may be shown to someone who must not see any one patient.

``--help`` loads this, so it imports no NumPy.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

# A summary of fewer patients than this comes close to giving their values away. Five is the
# usual smallest cell in published health statistics.
MIN_POOLED = 5
RARE = "(rare levels)"

_SIGNS = {"<": "<", "under ": "<", "over ": ">", "about ": "\N{ALMOST EQUAL TO}"}
_min_cell: ContextVar[int] = ContextVar("min_cell", default=MIN_POOLED)


def min_cell() -> int:
    """The smallest count of patients that may be shared, in the study at hand."""
    return _min_cell.get()


def least_pooled() -> int:
    """The fewest patients behind a shared mean, quantile or curve. It is never under five."""
    return max(min_cell(), MIN_POOLED)


@contextmanager
def with_min_cell(count: int) -> Iterator[None]:
    """Set :func:`min_cell` for the length of a block."""
    token = _min_cell.set(count)
    try:
        yield
    finally:
        _min_cell.reset(token)


def is_small(count: Any) -> Any:
    """Whether a count, or each of an array of them, is of some patients but too few to share."""
    return (count > 0) & (count < min_cell())


@dataclass(frozen=True)
class Withheld:
    """What a page prints in place of a count, whichever number format it asks for."""

    words: str

    def __str__(self) -> str:
        return self.words

    def __format__(self, spec: str) -> str:
        return self.words

    @classmethod
    def instead_of(cls, count: float, near: float | None = None) -> "Withheld":
        """``<5`` for a small count, a bound for one a few from the number ``near``, or else the
        count rounded.

        Examples
        --------
        >>> print(Withheld.instead_of(2), Withheld.instead_of(28, 30), Withheld.instead_of(28))
        <5 over 25 about 30
        """
        least = min_cell()
        if count < least:
            return cls(f"<{least}")
        if near is not None and is_small(abs(near - count)):
            return cls(
                f"over {near - least:,.0f}" if count < near else f"under {near + least:,.0f}"
            )
        return cls(f"about {int(count / least + 0.5) * least:,}")

    @classmethod
    def if_small(cls, count: int) -> Any:
        """``<5`` for a small count; any other as it is."""
        return cls.instead_of(count) if is_small(count) else count


def n_equals(count: int | Withheld) -> str:
    """A number of patients for a heading: ``n = 35``, ``n < 5`` or ``n > 55``."""
    text = f"{count:,}"
    for words, sign in _SIGNS.items():
        if text.startswith(words):
            return f"n {sign} {text.removeprefix(words)}"
    return f"n = {text}"
