"""Options, each declared once. ``--help`` loads this, so it imports no NumPy.

The command line, the study file's checks, its JSON Schema, the docstrings and the manual's list of
options are all made from these declarations.
"""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from enum import StrEnum
from textwrap import fill
from typing import Any, Self, TypeVar

from subphenotype.core.errors import InputError, Message, listing, suggestion
from subphenotype.core.option_types import OptionType

# The commands that read a cohort to find or judge groups, and those that read any cohort.
READING = ("inspect", "discover", "evaluate")
READING_OR_VALIDATING = (*READING, "validate")
READING_OR_ASSIGNING = (*READING, "validate", "assign")

_Class = TypeVar("_Class", bound=type["Keywords"])


class Group(StrEnum):
    """The headings of ``--help``, in their order."""

    FIGURES = "figures"
    DASK = "running on Dask"
    LABELS = "groups"
    COLUMNS = "columns"
    REPEATED = "repeated measures"
    CONFOUNDS = "confounds"
    OUTCOMES = "outcomes"
    FOLLOW_UP = "follow-up"
    COHORTS = "other cohorts"
    MATRIX = "your own matrix"
    SEARCH = "search"


@dataclass(frozen=True)
class OptionSpec:
    """Everything about an option but its name and default. See :func:`declare`."""

    type: OptionType
    help: Message
    placeholder: str | None
    group: Group | None
    commands: tuple[str, ...]
    per_cohort: bool


def declare(
    type: OptionType,
    help: str,
    placeholder: str | None = None,
    group: Group | None = None,
    commands: tuple[str, ...] = (),
    *,
    default: Any = None,
    per_cohort: bool = True,
) -> Any:
    """The dataclass field of an option.

    Parameters
    ----------
    type : OptionType
        What it accepts, with any limits.
    help : str
        What it does. Mention other options with :func:`~subphenotype.core.errors.option`.
    placeholder : str, optional
        What stands for its value in ``--help``.
    group : Group, optional
        Its heading in ``--help``. Without one, the command line has no such option.
    commands : tuple of str
        The commands that take it.
    default : object
        Its default, or ``dataclasses.MISSING`` if it must be given.
    per_cohort : bool
        For an option of ``validate``, whether a study's further cohort can have its own value.
    """
    metadata = {"option": OptionSpec(type, Message(help), placeholder, group, commands, per_cohort)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Keywords:
    """A dataclass whose fields are options."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if "option" in each.metadata and not (value is None and each.default is None):
                value = each.metadata["option"].type.read(each.name, value)
                object.__setattr__(self, each.name, value)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """As ``cls(**keywords)``, with a helpful error for an unknown keyword."""
        require_known(keywords, [field.name for field in fields(cls)])
        return cls(**keywords)


def declarations(owner: type[Keywords]) -> dict[str, OptionSpec]:
    """A class's options by name, in the order of its fields."""
    return {each.name: each.metadata["option"] for each in fields(owner)}


def defaults(owner: type[Keywords]) -> dict[str, Any]:
    """The default of each option that has one."""
    found = {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(owner)
    }
    return {name: value for name, value in found.items() if value is not MISSING}


def taken_by(command: str, owner: type[Keywords]) -> tuple[str, ...]:
    """The names of a class's options that a command takes."""
    return tuple(name for name, each in declarations(owner).items() if command in each.commands)


def documented(owner: _Class) -> _Class:
    """Add the class's own options to its docstring, as numpydoc's Parameters."""
    lines = ["Parameters", "----------"]
    declared = declarations(owner)
    for name, hint in inspect.get_annotations(owner).items():
        lines.append(
            f"{name} : {hint if isinstance(hint, str) else inspect.formatannotation(hint)}"
        )
        lines.append(fill(declared[name].help, 88, initial_indent="    ", subsequent_indent="    "))
    summary, heading, examples = inspect.cleandoc(owner.__doc__ or "").partition("\n\nExamples\n")
    owner.__doc__ = summary + "\n\n" + "\n".join(lines) + heading + examples
    return owner


def require_known(names: Iterable[str], known: Sequence[str]) -> None:
    """Refuse a name that is none of the ``known`` options, and suggest the nearest."""
    for name in names:
        if name not in known:
            raise InputError(
                f'There is no option "{name}".',
                f"{suggestion(name, known)} The options are {listing(known, len(known))}.".strip(),
                code="unknown_option",
                field=name,
            )
