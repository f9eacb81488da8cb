"""Settings that are made from a user's keywords. ``--help`` loads this, so it imports no NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from subphenotype.core.errors import listing, require, suggestion


@dataclass(frozen=True)
class Keywords:
    """A dataclass whose fields are options."""

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """As ``cls(**keywords)``, with a helpful error for an unknown keyword."""
        known = [field.name for field in fields(cls)]
        for name in keywords:
            require(
                name in known,
                f'There is no option "{name}".{suggestion(name, known)} '
                f"The options are {listing(known, most=len(known))}.",
            )
        return cls(**keywords)
