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
    def instead_of(cls, count: float) -> "Withheld":
        """``<5`` for a small count. Any other is withheld because it would give one away."""
        return cls(f"<{min_cell()}" if is_small(count) else "withheld")
