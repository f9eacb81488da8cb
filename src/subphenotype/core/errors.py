"""Errors that the user can fix. The command line prints them and exits with status 2."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class SubphenotypeError(ValueError):
    """The message names the place, the cause and the way out."""


class InputError(SubphenotypeError):
    """A file, column or setting cannot be used as given."""


class FitError(SubphenotypeError):
    """A method found no valid solution on these patients."""


class SchedulerError(SubphenotypeError):
    """A Dask cluster could not be reached, or was lost."""


def require(condition: object, message: str) -> None:
    """Raise an :class:`InputError` unless ``condition`` holds."""
    if not condition:
        raise InputError(message)


@contextmanager
def prefixed(place: str) -> Iterator[None]:
    """Start the message of any :class:`InputError` in the block with its ``place``."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{error}") from error


def listing(items: Iterable[object], most: int = 6) -> str:
    """Join items for a message: ``a, b and 4 more``."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return ", ".join(words)


def quoted(names: Iterable[object], most: int = 6) -> str:
    """As :func:`listing`, with each name in quotes."""
    return listing((f'"{name}"' for name in names), most)


def suggestion(name: str, known: Iterable[str]) -> str:
    """`` Did you mean "x"?`` when a known name is close, else nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""
