"""When labels that were built from a window of time became known, on the clock of follow-up."""

from subphenotype.core.parsing.spelling import name_words
from subphenotype.core.trajectories import Trajectories

_HOURS = {
    **dict.fromkeys(["second", "sec"], 1 / 3600),
    **dict.fromkeys(["minute", "min"], 1 / 60),
    **dict.fromkeys(["hour", "hr"], 1.0),
    "day": 24.0,
    **dict.fromkeys(["week", "wk"], 24 * 7.0),
    "month": 24 * 365.25 / 12,
    **dict.fromkeys(["year", "yr"], 24 * 365.25),
}


def landmark_of(records: Trajectories, follow_up: str) -> tuple[float, str]:
    """The end of the window in the unit of column ``follow_up``, and what that assumes.

    Only the columns' names tell their units, so the assumption is for the user to see.
    """
    plan = records.schema.preparation
    end = plan.window[1] if plan.window else records.times.max() + (plan.bin or 0)
    ours, theirs = "hour" if plan.stamps else _unit(plan.time or ""), _unit(follow_up)
    landmark, reading = end, "the unit of the records' times"
    if ours and theirs:
        landmark, reading = end * _HOURS[ours] / _HOURS[theirs], f"{theirs}s"
    return float(f"{landmark:.12g}"), (
        f"The clusters are known only at time {end:g}{f' ({ours}s)' * bool(ours)}, when the "
        f'{"window ends" if plan.window else "records end"}. Taking "{follow_up}" to be in '
        f"{reading} and to start with the records, patients whose follow-up ends before "
        f"{landmark:.4g} are left out of its analysis. If that is wrong, give --landmark."
    )


def _unit(name: str) -> str:
    units = {word.removesuffix("s") for word in name_words(name).split()} & _HOURS.keys()
    return units.pop() if len(units) == 1 else ""
