"""A study's further cohorts, as they are given. ``--help`` loads this, so it imports no NumPy."""

import re
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import PurePath
from typing import Any

from subphenotype.core.errors import require
from subphenotype.core.option_types import OptionType, as_texts, refusal

# Each cohort's own settings, by its name.
Cohorts = dict[str, dict[str, Any]]

_NAME = re.compile(r"\w[\w-]{0,59}")


def read_cohorts(kind: str, given: Any) -> Cohorts:
    """From files, from one cohort's settings, from a list of those, or from settings by name.

    A cohort without a ``name`` is called after its file.

    Examples
    --------
    >>> read_cohorts("validation", "north.csv.gz,south.csv")
    {'north': {'data': 'north.csv.gz'}, 'south': {'data': 'south.csv'}}
    """
    if isinstance(given, Mapping):
        by_name = all(isinstance(own, Mapping) for own in given.values()) and "where" not in given
        given = [{"name": name, **own} for name, own in given.items()] if by_name else [given]
    elif given is None or isinstance(given, str):
        given = as_texts(given)
    cohorts: Cohorts = {}
    for item in given if isinstance(given, list | tuple) else [given]:
        own = {"data": fspath(item)} if isinstance(item, str | PathLike) else item
        if not isinstance(own, Mapping):
            raise refusal(kind, COHORTS.wanted, own)
        stem = re.sub(r"\W+", "-", PurePath(str(own.get("data", ""))).name.partition(".")[0])
        name = own.get("name", stem.strip("-")[:60] or "cohort")
        require(
            isinstance(name, str) and _NAME.fullmatch(name),
            f"A cohort's name becomes a folder's, so use letters, digits, _ and -; not {name!r}.",
            code="bad_value",
            field=kind,
        )
        require(
            name.casefold() not in map(str.casefold, cohorts),
            f'Two {kind} cohorts are called "{name}".',
            f"Name each, as in [{kind}.north].",
            code="bad_value",
            field=kind,
        )
        cohorts[name] = {key: value for key, value in own.items() if key != "name"}
    return cohorts


COHORTS: OptionType = OptionType(
    read_cohorts,
    dict[str, Any] | list[str | dict[str, Any]] | str,
    "files or tables of settings",
    is_list=True,
)
