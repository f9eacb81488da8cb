"""What the user says each column is for. ``--help`` loads this, so it imports no NumPy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from os import PathLike, fspath
from typing import Any

from subphenotype.core.errors import InputError, require
from subphenotype.core.keywords import Keywords


@dataclass(frozen=True, kw_only=True)
class Roles(Keywords):
    """The role of each column of a table.

    A list is a sequence or one comma-separated string, and column names may be globs (``Var*``).
    From Python, ``weights`` and ``where`` may be dicts and ``codebook`` a DataFrame.

    Parameters
    ----------
    id : str, optional
        Column that identifies each patient. Without it, rows are numbered from 1.
    labels : str, optional
        Column of the groups to evaluate, as text or numbers. A blank is a patient with no group.
    features : tuple of str
        Columns to find subgroups in. By default, every usable column that has no other role.
    exclude : tuple of str
        Columns that are not features.
    continuous : tuple of str
        Columns to treat as measurements, however few values they take.
    categorical : tuple of str
        Columns to treat as categories with no order.
    ordinal : tuple of str
        Columns to treat as ordered categories. COL=low<mid<high gives the order of text levels.
    weights : tuple of str
        COL=W makes a feature count as W copies of itself would.
    codebook : str, optional
        File of labels, types, value labels, level orders and missing codes, a row per column.
    encoding : str, optional
        Of every text, SPSS, Stata or SAS file, if not UTF-8 or what the file says: cp1252 for
        Excel's CSV on Western Windows.
    missing_codes : tuple of str
        Values that mean missing, such as -1,-9999. "none" keeps such values as measurements.
    where : tuple of str
        Keep only the rows with COL=VALUE, or in the inclusive range COL=2014:2017.
    group : str, optional
        Column of the subject or family that each row is nested in.
    site : str, optional
        Column of the centre that each patient came from. It is tested as a confounder, and left
        out in turn; it is never a feature.
    outcome : tuple of str
        Outcome column, as COL or COL=EVENT. It is never a feature.
    survival : tuple of str
        Follow-up columns, as TIME:STATUS, where status 0 is censored. They are never features.
    censored : tuple of str
        The status that means no event, if it is not 0: VALUE, or STATUS=VALUE for one of several
        columns. "none" says that every patient had an event.
    treatment : str, optional
        Treatment column, as COL or COL=CONTROL. It is never a feature.
    adjust : tuple of str
        Columns to adjust outcome models for. They do not change the subgroups. Numbers get one
        slope, unless they are declared categorical or ordinal.
    confounders : tuple of str
        Columns that should not explain the subgroups. Each is tested; none changes the subgroups.
    """

    id: str | None = None
    labels: str | None = None
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    continuous: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    ordinal: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()
    codebook: str | None = None
    encoding: str | None = None
    missing_codes: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    group: str | None = None
    site: str | None = None
    outcome: tuple[str, ...] = ()
    survival: tuple[str, ...] = ()
    censored: tuple[str, ...] = ()
    treatment: str | None = None
    adjust: tuple[str, ...] = ()
    confounders: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in fields(Roles):
            value = getattr(self, field.name)
            if field.default == ():
                value = as_texts(value)
            elif isinstance(value, PathLike):
                value = fspath(value)
            elif value is not None and field.name != "codebook":
                require(not isinstance(value, list), f"{field.name} takes one value, not {value}.")
                value = str(value)
            object.__setattr__(self, field.name, value)
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise InputError(
                f"--encoding takes a name such as cp1252, utf-16 or gbk, not {self.encoding!r}."
            ) from None

    @property
    def keywords(self) -> dict[str, Any]:
        """The column roles alone, to pass on as ``read_table(path, **roles.keywords)``."""
        return {field.name: getattr(self, field.name) for field in fields(Roles)}


def as_texts(value: object) -> tuple[str, ...]:
    """Commas split a string here; a name that holds one is rejoined once the columns are known."""
    if value is None:
        return ()
    if isinstance(value, str):
        return tuple(piece.strip() for piece in value.split(",") if piece.strip())
    if isinstance(value, Mapping):
        return tuple(f"{name}={setting}" for name, setting in value.items())
    return tuple(map(str, value)) if isinstance(value, Iterable) else (str(value),)
