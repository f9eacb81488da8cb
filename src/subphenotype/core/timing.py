"""How repeated measures are read. ``--help`` loads this, so it imports no NumPy."""

import math
from dataclasses import dataclass, fields
from os import PathLike, fspath
from typing import Any

from subphenotype.core.errors import InputError, require
from subphenotype.core.keywords import Keywords

NONE = "none"


@dataclass(frozen=True, kw_only=True)
class Timing(Keywords):
    """The options that turn time-stamped records into trajectories.

    From Python, ``limits`` and ``patients`` may be DataFrames.

    Parameters
    ----------
    time : str, optional
        Column of times, which makes the data repeated measures: numbers, used as given, or
        timestamps, counted in hours. For columns such as hr_0, hr_1, it names their unit.
    window : tuple of float
        Times to keep, such as 0:8, which includes 0 but not 8. By default all.
    bin : float, optional
        Width to average readings over, or none for exact times. By default 1 within a window of
        2 to 200 units, and otherwise none.
    origin : str, optional
        Where time starts: a column such as the admission time, a fixed time, or first for each
        patient's first record (the default for timestamps).
    limits : str, optional
        File of plausible values (columns channel, low, high), which take the place of the
        built-in ones for those channels. "none" keeps every value as it is.
    min_complete : int, optional
        Steps with every channel that a patient needs. By default each channel once is enough.
    variable : str, optional
        In an event log, the column that says what was measured.
    value : str, optional
        In an event log, the column of the readings.
    patients : str, optional
        File with a row per patient, of outcomes and covariates, joined on the id.

    Examples
    --------
    >>> Timing(time="hour", window="-2:8").window
    (-2.0, 8.0)
    """

    time: str | None = None
    window: tuple[float, ...] = ()
    bin: float | None = None
    origin: str | None = None
    limits: str | None = None
    min_complete: int | None = None
    variable: str | None = None
    value: str | None = None
    patients: str | None = None

    def __post_init__(self) -> None:
        read: dict[str, Any] = {"window": _window(self.window)}
        for name in ("time", "origin", "variable", "value", "limits", "patients"):
            given = getattr(self, name)
            if given is not None and not hasattr(given, "columns"):
                read[name] = fspath(given) if isinstance(given, PathLike) else str(given)
        if self.bin is not None:
            exact = str(self.bin).casefold() == NONE
            read["bin"] = 0.0 if exact else number("--bin", self.bin)
            require(read["bin"] >= 0, f"--bin takes a width above 0, or none, not {self.bin}.")
        if self.min_complete is not None:
            least = number("--min-complete", self.min_complete)
            require(
                least >= 0 and least.is_integer(),
                f"--min-complete takes a whole number, 0 or more, not {self.min_complete}.",
            )
            read["min_complete"] = int(least)
        require(
            (self.variable is None) == (self.value is None),
            "An event log needs both --variable and --value.",
        )
        for name, value in read.items():
            object.__setattr__(self, name, value)

    @property
    def timing(self) -> dict[str, Any]:
        """Those of these options that are given, to pass on to ``read_trajectories``."""
        options = {field.name: getattr(self, field.name) for field in fields(Timing)}
        given = {name: value for name, value in options.items() if value is not None}
        return {name: value for name, value in given.items() if name != "window" or value}


def number(option: str, value: Any) -> float:
    """An option's value as a finite number."""
    try:
        if not isinstance(value, bool) and math.isfinite(found := float(value)):
            return found
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{option} takes a number, not {value!r}.")


def _window(value: Any) -> tuple[float, ...]:
    if value is None or (isinstance(value, tuple | list | str) and not value):
        return ()
    ends = value.split(":") if isinstance(value, str) else value
    ends = (ends.start, ends.stop) if isinstance(ends, range) else ends
    advice = f"--window takes a start and a later end, such as 0:8, not {value!r}."
    require(isinstance(ends, tuple | list) and len(ends) == 2, advice)
    start, end = (number("Each end of --window", each) for each in ends)
    require(start < end, advice)
    return start, end
