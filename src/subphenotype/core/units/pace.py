"""Whether new records count time in the training records' unit.

Denser monitoring shortens the intervals between readings, and a longer stay lengthens the record.
Another unit changes both, by the same factor.
"""

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.channels import Channels
from subphenotype.core.errors import InputError
from subphenotype.core.schema import Schema
from subphenotype.core.units.conversions import Conversion
from subphenotype.core.units.mismatch import MIN_PATIENTS

OTHER_CLOCK = "unlike any training patient: the times seem to be in another unit"

_MIN_RATIO = 4.0  # of a cohort's times to the model's; the least between units is weeks to months
_MIN_TOLERANCE = 10.0  # the same for one patient, and for a model that keeps only its steps
_UNITS = {
    7.0: ("days", "weeks"),
    12.0: ("months", "years"),
    24.0: ("hours", "days"),
    30.44: ("days", "months"),
    60.0: ("minutes", "hours"),
    365.25: ("days", "years"),
    1440.0: ("minutes", "days"),
    3600.0: ("seconds", "hours"),
}


def paces(owners: IntArray, times: FloatArray, patients: int) -> FloatArray:
    """(patients, 2): the mean interval between a patient's times, and from first to last.

    Both are NaN for a patient seen at one time.
    """
    known = np.isfinite(times)
    order = np.lexsort((times[known], owners[known]))
    owners, steps = owners[known][order], np.diff(times[known][order])
    later = (np.diff(owners) == 0) & (steps > 0)
    count = np.bincount(owners[1:][later], minlength=patients)
    length = np.where(count, np.bincount(owners[1:][later], steps[later], patients), np.nan)
    return np.c_[length / count, length]


def pace_of(each: FloatArray, window: tuple[float, ...]) -> tuple[float, ...]:
    """A model's ``pace``: the median interval and length, and a ratio that no patient reaches."""
    each = each[~np.isnan(each[:, 0])]
    if len(each) < MIN_PATIENTS:
        return ()
    interval, length = (float(f"{value:.2g}") for value in np.median(each, axis=0))
    widest = np.abs(np.log2(_ratios(each, interval, length, window))).max()
    return interval, length, max(_MIN_TOLERANCE, float(2 ** np.ceil(widest + 1)))


def other_clock(each: FloatArray, schema: Channels) -> BoolArray:
    """Which patients' :func:`paces` are far from any training patient's."""
    if not (pace := schema.pace or _pace_of_steps(schema)) or schema.preparation.stamps:
        return np.zeros(len(each), dtype=bool)
    interval, length, tolerance = pace
    ratios = _ratios(each, interval, length, schema.preparation.window)
    # Steps do not say how brief a training record could be.
    return (ratios > tolerance) | (ratios < (1 / tolerance if schema.pace else 0))


def require_same_pace(
    pace: tuple[float, ...], schema: Schema, kept: frozenset[str], name: str
) -> None:
    """Refuse records whose :func:`pace_of` is a multiple of the model's."""
    assert isinstance(schema, Channels)
    plan, trained = schema.preparation, schema.pace or _pace_of_steps(schema)
    time = plan.time or "time"
    if not (pace and trained) or plan.stamps or time in kept:
        return
    interval, length = trained[:2]
    least = _MIN_RATIO if schema.pace else _MIN_TOLERANCE
    if 1 / least < _ratios(np.array([pace[:2]]), interval, length, plan.window)[0] < least:
        return
    ratio = pace[0] / interval
    factor = min(_UNITS, key=lambda factor: abs(abs(np.log(ratio)) - np.log(factor)))
    theirs, ours = _UNITS[factor] if ratio > 1 else _UNITS[factor][::-1]
    conversion = Conversion.by_factor(factor if ratio > 1 else 1 / factor)
    raise InputError(
        f'{name}, column "{time}": the times seem to be in another unit. A patient\'s readings are '
        f"{pace[0]:g} apart and cover {pace[1]:g}, against {interval:g} and {length:g} in the "
        f"model. If they differ as {theirs} do from {ours}, pass --convert "
        f"{time}={conversion.text}. If the times are right as they are, pass --convert {time}=none."
    )


def _pace_of_steps(schema: Channels) -> tuple[float, ...]:
    steps = np.array(schema.steps)
    if len(steps) < 2:
        return ()
    return float(np.median(np.diff(steps))), float(np.ptp(steps)), 2 * _MIN_TOLERANCE


def _ratios(
    each: FloatArray, interval: float, length: float, window: tuple[float, ...]
) -> FloatArray:
    """The factor by which both interval and length exceed the model's, or fall short; else 1.

    A new file may hold the window alone, where the training records went on for longer.
    """
    used = min(length, window[1] - window[0]) if window else length
    finer = np.fmax(np.minimum(each[:, 0] / interval, each[:, 1] / used), 1)
    coarser = np.fmin(np.maximum(each[:, 0] / interval, each[:, 1] / length), 1)
    return finer * coarser
