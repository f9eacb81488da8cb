"""How later visits are read. ``--help`` loads this, so it imports no NumPy."""

from dataclasses import dataclass, fields, replace
from os import PathLike, fspath
from typing import Annotated, Any

from msgspec import Meta

from subphenotype.core.errors import option, require
from subphenotype.core.keywords import Group, Keywords, declare, documented
from subphenotype.core.option_types import FILE, PAIRS, TEXT, TEXTS, OptionType, as_texts, number

MOST_TIMES = 9


def scale_of(given: object) -> float | None:
    """The number that ``visit_scale`` gives."""
    subject = option("visit_scale")
    scale = None if given is None else number(subject, given)
    require(scale is None or scale > 0, f"{subject} takes {_SCALE.wanted}.", code="bad_value")
    return scale


def grid_of(given: object) -> tuple[float, ...]:
    """The times after baseline that ``visit_grid`` gives, in order."""
    subject = option("visit_grid")
    times = sorted({number(subject, text) for text in as_texts(given)} - {0})
    require(
        len(times) <= MOST_TIMES and all(time > 0 for time in times),
        f"{subject} takes {_GRID.wanted}.",
        code="bad_value",
    )
    return tuple(times)


def _visits(name: str, value: Any) -> str | None:
    require(
        isinstance(value, str | PathLike),
        f"{option(name)} takes a file's path.",
        "For a DataFrame, use follow_up(model, visits, time).",
        code="bad_value",
    )
    return fspath(value) or None


_VISITS = replace(FILE, read=_visits)
_SCALE: OptionType = OptionType(
    lambda _, value: scale_of(value), Annotated[float, Meta(gt=0)], "a number above 0, such as 7"
)
_GRID: OptionType = OptionType(
    lambda _, value: grid_of(value),
    list[float] | float | str,
    f"up to {MOST_TIMES} times after baseline, such as 7,28,90",
    is_list=True,
)
_FOLLOWING = ("discover", "validate")


@documented
@dataclass(frozen=True, kw_only=True)
class Visiting(Keywords):
    """The options of follow-up."""

    visits: str | None = declare(
        _VISITS,
        "File with a row per visit: the id, the time, and the features that were measured "
        f"again. The columns of {option('survival')} may be in this file instead.",
        "FILE",
        Group.FOLLOW_UP,
        _FOLLOWING,
    )
    visit_time: str | None = declare(
        TEXT,
        "Column of the visits' times since baseline; or of their dates, which are counted in days.",
        "COL",
        Group.FOLLOW_UP,
        _FOLLOWING,
    )
    visit_scale: float | None = declare(
        _SCALE,
        f"How many units of {option('survival')} make one of {option('visit_time')}, such as 7 "
        "for days and weeks. By default the columns' names say, as week and survival_days do; "
        "or else it is 1.",
        "RATIO",
        Group.FOLLOW_UP,
        _FOLLOWING,
    )
    visit_origin: str | None = declare(
        TEXT,
        "If those times do not count from baseline: the column of DATA that holds the "
        "baseline's date or time, or first for each patient's first visit.",
        "COL",
        Group.FOLLOW_UP,
        _FOLLOWING,
    )
    visit_convert: tuple[str, ...] = declare(
        PAIRS,
        "Puts a column of the visits in the model's unit: COL=/88.4, COL=x10, COL=F-to-C or "
        "COL=C-to-F. COL=none, or none for all, places them however unlike training the values "
        "are.",
        "COL=HOW",
        Group.FOLLOW_UP,
        _FOLLOWING,
        default=(),
    )
    visit_strata: tuple[str, ...] = declare(
        TEXTS,
        "Baseline columns by which to show transitions. A measurement is cut at its median, or "
        "at COL=VALUE.",
        "COLS",
        Group.FOLLOW_UP,
        _FOLLOWING,
        default=(),
    )
    visit_grid: tuple[float, ...] = declare(
        _GRID,
        "Times for the columns of the Sankey diagram. By default the visits' own, if they keep "
        "to a schedule, and otherwise round times.",
        "TIMES",
        Group.FOLLOW_UP,
        _FOLLOWING,
        default=(),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.visit_time or not self.visits,
            f"{option('visits')} needs {option('visit_time', 'COL')}.",
            code="missing_option",
            field="visit_time",
        )
        for name in () if self.visits else VISITING:
            require(
                not getattr(self, name),
                f"{option(name)} needs {option('visits', 'FILE')}.",
                code="missing_option",
                field="visits",
            )


VISITING = tuple(field.name for field in fields(Visiting))
