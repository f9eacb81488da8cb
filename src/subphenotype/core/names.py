"""The names that users give to clusters. ``--help`` loads this, so it imports no NumPy."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping

from subphenotype.core.errors import quoted, require

MAX_NAME_LENGTH = 80

# {1: "Inflamed"}, "1=Inflamed,2=Quiet" or ["1=Inflamed", "2=Quiet"].
Naming = Mapping[int, str] | str | Iterable[str]

_BEFORE_A_NUMBER = re.compile(r",(?=\s*-?\d+\s*=)")


def read_names(naming: Naming) -> dict[int, str]:
    """Names by cluster number. An empty name takes a cluster's name away."""
    names: dict[int, str] = {}
    for number, name in _pairs(naming):
        require(
            re.fullmatch(r"\s*-?\d{1,9}\s*", str(number)) and isinstance(name, str),
            f'Give each name as NUMBER=NAME, such as 1=Inflamed, not "{number}={name}".',
        )
        cluster = int(str(number))
        require(cluster >= 1, f"There is no cluster {cluster} to name; they are numbered from 1.")
        require(cluster not in names, f"Cluster {cluster} is given two names. Keep one.")
        names[cluster] = " ".join(str(name).split())
    require_usable(filter(None, names.values()))
    return names


def require_usable(titles: Iterable[str]) -> None:
    """Refuse titles that could not be printed or told apart."""
    given = list(titles)
    require(
        all(title.isprintable() and len(title) <= MAX_NAME_LENGTH for title in given),
        f"A cluster's name must be plain text of at most {MAX_NAME_LENGTH} characters.",
    )
    counts = Counter(title.casefold() for title in given)
    repeated = [title for title in given if counts[title.casefold()] > 1]
    require(not repeated, f"Two clusters would be called {quoted(repeated[:1])}. Rename one.")


def titles_of(names: tuple[str, ...], k: int) -> tuple[str, ...]:
    """Per cluster, its name, or ``Cluster 2`` if it has none."""
    return tuple(name or f"Cluster {at}" for at, name in enumerate(names or ("",) * k, 1))


def input_heading(column: str, taken: Container[str]) -> str:
    """The heading of one of the user's columns, in a table whose own columns are ``taken``."""
    while column in taken:
        column = f"input_{column}"
    return column


def _pairs(naming: Naming) -> list[tuple[object, object]]:
    if isinstance(naming, Mapping):
        return list(naming.items())
    items = naming if isinstance(naming, Iterable) and not isinstance(naming, str) else [naming]
    pieces = [piece for item in items for piece in _BEFORE_A_NUMBER.split(str(item))]
    for piece in pieces:
        require("=" in piece, f'Give each name as NUMBER=NAME, such as 1=Inflamed, not "{piece}".')
    return [piece.partition("=")[::2] for piece in pieces]
