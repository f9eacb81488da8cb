"""How later visits are read. ``--help`` loads this, so it imports no NumPy."""

from dataclasses import dataclass, fields
from os import PathLike, fspath

from subphenotype.core.errors import require
from subphenotype.core.keywords import Keywords
from subphenotype.core.roles import as_texts
from subphenotype.core.timing import number

MOST_TIMES = 9


@dataclass(frozen=True, kw_only=True)
class Visiting(Keywords):
    """The options of follow-up.

    Parameters
    ----------
    visits : str, optional
        File with a row per visit: the id, the time, and the features that were measured again.
        The columns of --survival may be in this file instead.
    visit_time : str, optional
        Column of the visits' times since baseline; or of their dates, which are counted in days.
    visit_scale : float, optional
        How many units of --survival make one of --visit-time, such as 7 for days and weeks. By
        default the columns' names say, as week and survival_days do; or else it is 1.
    visit_origin : str, optional
        If those times do not count from baseline: the column of DATA that holds the baseline's
        date or time, or first for each patient's first visit.
    visit_convert : tuple of str
        Puts a column of the visits in the model's unit: COL=/88.4, COL=x10, COL=F-to-C or
        COL=C-to-F. COL=none, or none for all, places them however unlike training the values are.
    visit_strata : tuple of str
        Baseline columns by which to show transitions. A measurement is cut at its median, or at
        COL=VALUE.
    visit_grid : tuple of float
        Times for the columns of the Sankey diagram. By default the visits' own, if they keep to
        a schedule, and otherwise round times.
    """

    visits: str | None = None
    visit_time: str | None = None
    visit_scale: float | None = None
    visit_origin: str | None = None
    visit_convert: tuple[str, ...] = ()
    visit_strata: tuple[str, ...] = ()
    visit_grid: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require(
            isinstance(self.visits, str | PathLike | None),
            "visits takes a file's path. For a DataFrame, use follow_up(model, visits, time).",
        )
        read = {
            "visits": fspath(self.visits) if self.visits else None,
            "visit_scale": scale_of(self.visit_scale),
            "visit_convert": as_texts(self.visit_convert),
            "visit_strata": as_texts(self.visit_strata),
            "visit_grid": grid_of(self.visit_grid),
        }
        for name, value in read.items():
            object.__setattr__(self, name, value)
        require(self.visit_time or not self.visits, "--visits needs --visit-time COL.")
        for name in () if self.visits else VISITING:
            require(not getattr(self, name), f"--{name.replace('_', '-')} needs --visits FILE.")


VISITING = tuple(field.name for field in fields(Visiting))


def scale_of(given: object) -> float | None:
    """The number that ``--visit-scale`` gives."""
    scale = None if given is None else number("--visit-scale", given)
    require(scale is None or scale > 0, "--visit-scale takes a number above 0, such as 7.")
    return scale


def grid_of(given: object) -> tuple[float, ...]:
    """The times after baseline that ``--visit-grid`` gives, in order."""
    times = sorted({number("--visit-grid", text) for text in as_texts(given)} - {0})
    require(
        len(times) <= MOST_TIMES and all(time > 0 for time in times),
        f"--visit-grid takes up to {MOST_TIMES} times after baseline, such as 7,28,90.",
    )
    return tuple(times)
