"""How repeated measures are read. ``--help`` loads this, so it imports no NumPy."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from msgspec import Meta

from subphenotype.core.errors import option, require
from subphenotype.core.keywords import (
    READING,
    READING_OR_ASSIGNING,
    Group,
    Keywords,
    declare,
    documented,
)
from subphenotype.core.option_types import (
    FILE_OR_FRAME,
    TEXT,
    TEXT_OR_NUMBER,
    OptionType,
    number,
    refusal,
)

NONE = "none"


def _window(name: str, value: Any) -> tuple[float, ...]:
    if value is None or (isinstance(value, tuple | list | str) and not value):
        return ()
    ends = value.split(":") if isinstance(value, str) else value
    ends = (ends.start, ends.stop) if isinstance(ends, range) else ends
    if isinstance(ends, tuple | list) and len(ends) == 2:
        start, end = (number(f"Each end of {option(name)}", each) for each in ends)
        if start < end:
            return start, end
    raise refusal(name, _WINDOW.wanted, value)


def _width(name: str, value: Any) -> float:
    width = 0.0 if str(value).casefold() == NONE else number(option(name), value)
    if width < 0:
        raise refusal(name, _WIDTH.wanted, value)
    return width


def _count(name: str, value: Any) -> int:
    count = number(option(name), value)
    if count < 0 or not count.is_integer():
        raise refusal(name, _COUNT.wanted, value)
    return int(count)


_WINDOW: OptionType = OptionType(
    _window,
    str | Annotated[list[float], Meta(max_length=2)],
    "a start and a later end, such as 0:8",
)
_WIDTH: OptionType = OptionType(
    _width, Annotated[float, Meta(ge=0)] | str, "a width above 0, or none"
)
_COUNT: OptionType = OptionType(_count, Annotated[int, Meta(ge=0)], "a whole number, 0 or more")


@documented
@dataclass(frozen=True, kw_only=True)
class Timing(Keywords):
    """The options that turn time-stamped records into trajectories.

    From Python, ``limits`` and ``patients`` may be DataFrames.

    Examples
    --------
    >>> Timing(time="hour", window="-2:8").window
    (-2.0, 8.0)
    """

    time: str | None = declare(
        TEXT,
        "Column of times, which makes the data repeated measures: numbers, used as given, or "
        "timestamps, counted in hours. For columns such as hr_0, hr_1, it names their unit.",
        "COL",
        Group.REPEATED,
        READING,
    )
    window: tuple[float, ...] = declare(
        _WINDOW,
        "Times to keep, such as 0:8, which includes 0 but not 8. By default all.",
        "START:END",
        Group.REPEATED,
        READING,
        default=(),
    )
    bin: float | None = declare(
        _WIDTH,
        "Width to average readings over, or none for exact times. By default 1 within a window "
        "of 2 to 200 units, and otherwise none.",
        "WIDTH",
        Group.REPEATED,
        READING,
    )
    origin: str | None = declare(
        TEXT_OR_NUMBER,
        "Where time starts: a column such as the admission time, a fixed time, or first for "
        "each patient's first record (the default for timestamps).",
        "ORIGIN",
        Group.REPEATED,
        READING,
    )
    limits: str | None = declare(
        FILE_OR_FRAME,
        "File of plausible values (columns channel, low, high), which take the place of the "
        'built-in ones for those channels. "none" keeps every value as it is.',
        "FILE",
        Group.REPEATED,
        READING,
    )
    min_complete: int | None = declare(
        _COUNT,
        "Steps with every channel that a patient needs. By default each channel once is enough.",
        "N",
        Group.REPEATED,
        READING,
    )
    variable: str | None = declare(
        TEXT,
        "In an event log, the column that says what was measured.",
        "COL",
        Group.REPEATED,
        READING,
    )
    value: str | None = declare(
        TEXT, "In an event log, the column of the readings.", "COL", Group.REPEATED, READING
    )
    patients: str | None = declare(
        FILE_OR_FRAME,
        "File with a row per patient, of outcomes and covariates, joined on the id.",
        "FILE",
        Group.REPEATED,
        READING_OR_ASSIGNING,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            (self.variable is None) == (self.value is None),
            f"An event log needs both {option('variable')} and {option('value')}.",
            code="missing_option",
            field="variable" if self.variable is None else "value",
        )

    @property
    def timing(self) -> dict[str, Any]:
        """Those of these options that are given, to pass on to ``read_trajectories``."""
        options = {field.name: getattr(self, field.name) for field in fields(Timing)}
        given = {name: value for name, value in options.items() if value is not None}
        return {name: value for name, value in given.items() if name != "window" or value}
