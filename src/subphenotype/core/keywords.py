"""Settings that are made from a user's keywords. ``--help`` loads this, so it imports no NumPy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from subphenotype.core.errors import InputError, listing, suggestion


@dataclass(frozen=True)
class Keywords:
    """A dataclass whose fields are options."""

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """As ``cls(**keywords)``, with a helpful error for an unknown keyword."""
        require_known(keywords, [field.name for field in fields(cls)])
        return cls(**keywords)


def require_known(names: Iterable[str], known: Sequence[str]) -> None:
    """Refuse a name that is none of the ``known`` options, and suggest the nearest."""
    for name in names:
        if name not in known:
            raise InputError(
                f'There is no option "{name}".{suggestion(name, known)} '
                f"The options are {listing(known, most=len(known))}."
            )
