"""Whether a cohort's measurements and times are in the training cohort's units.

A cohort that is older or sicker moves within the training range, or a little past it. One in
another unit leaves that range, and a single factor brings it back.

Denser monitoring shortens the intervals between readings, and a longer stay lengthens the record.
Another unit changes both, by the same factor.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.errors import InputError, Message, option
from subphenotype.data.channels import Channels
from subphenotype.data.schema import Column, Schema
from subphenotype.data.units.codings import Coding, is_recoded, recoding_message
from subphenotype.data.units.conversions import Conversion, advice, likely_conversions
from subphenotype.data.units.ranges import MIN_PATIENTS, explaining, is_far, is_usual, nonzero

_MAX_FAR = 0.25  # of the patients
# The shares outside the usual values, which hold all but 2% of a training cohort and all but 10%
# of its highest tenth: for a unit that the column's name suggests, and for any other.
_MAX_UNUSUAL_IF_LIKELY, _MAX_UNUSUAL = 0.15, 0.25
_MAX_REMAINING = 1 / 3  # of those patients, after the conversion
_MIN_SPREAD = 1 / 3  # of the training IQR: dividing a shifted cohort squeezes it
_MIN_FACTOR = 5.0  # for a unit that the column's name does not suggest
_COLUMNS_SHOWN = 8

OTHER_CLOCK = "unlike any training patient: the times seem to be in another unit"

_MIN_RATIO = 4.0  # of a cohort's times to the model's; the least between units is weeks to months
_MIN_TOLERANCE = 10.0  # the same for one patient, and for a model that keeps only its steps
_TIME_UNITS = {
    7.0: ("days", "weeks"),
    12.0: ("months", "years"),
    24.0: ("hours", "days"),
    30.44: ("days", "months"),
    60.0: ("minutes", "hours"),
    365.25: ("days", "years"),
    1440.0: ("minutes", "days"),
    3600.0: ("seconds", "hours"),
}


@dataclass(frozen=True)
class Mismatch:
    """``unlike`` of a column's ``observed`` values are unlike training, perhaps for this cause."""

    column: Column
    unlike: int
    observed: int
    median: float
    conversion: Conversion | None

    def message(self, name: str, keyword: str) -> Message:
        """``name`` is the cohort's, and ``keyword`` that of the option which converts it."""
        column, ends = self.column, self.column.usual or self.column.span
        problem = (
            f'{name}, column "{column.name}": {self.unlike:,} of {self.observed:,} patients are '
            f"unlike the training patients. Their median is {self.median:.3g}, where the usual "
            f"values were {ends[0]:.3g} to {ends[-1]:.3g}."
        )
        if self.conversion:
            problem += f" The values seem to be {self.conversion.meaning}."
        if not (self.conversion and self.conversion.source):
            # A ratio of medians mixes the unit with the case mix, so it is no factor to apply.
            remedy = (
                "Look up both units, and pass the factor between them as "
                f"{advice(keyword, column.name, 'xFACTOR')} or with / to divide."
            )
        elif self.unlike < self.observed / 2:
            whole = advice(keyword, column.name, self.conversion.text)
            remedy = f"Convert those rows in the file; {whole} converts every row."
        else:
            remedy = f"If so, pass {advice(keyword, column.name, self.conversion.text)}."
        return Message(problem, remedy, code="other_unit", column=column.name)


def require_alike(
    values: FloatArray,
    schema: Schema,
    kept: frozenset[str],
    name: str,
    keyword: str = "convert",
    codings: Mapping[str, Coding] | None = None,
) -> None:
    """Refuse (patients, features) ``values`` with a column in another unit or coding."""
    found = []
    for own, column in zip(values.T, schema, strict=True):
        if column.name in kept:
            continue
        if unlike := mismatch(own, column):
            found.append(unlike.message(name, keyword))
        elif codings and column.name in codings and is_recoded(codings[column.name], column):
            found.append(recoding_message(codings[column.name], column, name, keyword))
    if not found:
        return
    lines: list[str] = [*found[:_COLUMNS_SHOWN]]
    if len(found) > _COLUMNS_SHOWN:
        lines.append(f"So are {len(found) - _COLUMNS_SHOWN:,} more columns.")
    insist = option(keyword, f"{found[0].column}=none" if len(found) == 1 else "none")
    raise InputError(
        Message("\n").join(lines)
        + f"\nIf the values are right as they are, {insist} places the patients all the same.",
        code=found[0].code,
        column=found[0].column,
    )


def mismatch(values: FloatArray, column: Column) -> Mismatch | None:
    """What speaks against these patients' values being in the training unit, if anything."""
    if not column.span:
        return None
    seen = values[~np.isnan(values)]
    far = seen[is_far(seen, column)]
    if len(far) >= max(MIN_PATIENTS, _MAX_FAR * len(seen)):
        unlike = seen if len(far) > len(seen) / 2 else far
        whole = _by_one_factor(seen, column)
        median = float(np.median(unlike))
        cause = explaining(median, column) or _factor(median, column)
        return whole or Mismatch(column, len(far), len(seen), median, cause)
    return _by_one_factor(seen, column)


def _by_one_factor(seen: FloatArray, column: Column) -> Mismatch | None:
    """Many values are unusual, and a conversion gives them the training cohort's distribution."""
    values = nonzero(seen)
    unusual = int(np.count_nonzero(~is_usual(values, column)))
    if not column.usual or not _exceeds(unusual, len(values), _MAX_UNUSUAL_IF_LIKELY):
        return None
    median = float(np.median(values))
    other = _factor(median, column) if _exceeds(unusual, len(values), _MAX_UNUSUAL) else None
    for conversion in filter(None, (*likely_conversions(column), other)):
        converted = conversion.apply(values)
        lower, middle, upper = np.quantile(converted, [0.25, 0.5, 0.75])
        if (
            _is_central(middle, column)
            and upper - lower >= _MIN_SPREAD * (column.usual[3] - column.usual[1])
            and np.count_nonzero(~is_usual(converted, column)) <= unusual * _MAX_REMAINING
        ):
            return Mismatch(column, unusual, len(values), median, conversion)
    return None


def _exceeds(count: int, patients: int, share: float) -> bool:
    """Whether ``count`` is more than that ``share`` by two binomial standard errors."""
    most = share * patients + 2 * math.sqrt(share * (1 - share) * patients)
    return count >= max(MIN_PATIENTS, most)


def _factor(median: float, column: Column) -> Conversion | None:
    """A large ratio of the medians: a power of ten, if one will do."""
    if (column.usual or column.span)[0] < 0:  # about 0, any shift is a large ratio
        return None
    middle = column.usual[2] if column.usual else sum(column.span) / 2
    if median * middle <= 0 or 1 / _MIN_FACTOR < (ratio := median / middle) < _MIN_FACTOR:
        return None
    power = 10.0 ** round(math.log10(ratio))
    factor = max(ratio, 1 / ratio)
    factor = (
        max(power, 1 / power) if _is_central(median / power, column) else float(f"{factor:.2g}")
    )
    return Conversion.by_factor(factor if ratio > 1 else 1 / factor)


def _is_central(value: float, column: Column) -> bool:
    """Between the quartiles, but for rounding."""
    low, high = column.usual[1::2] or column.span
    return bool(low <= value <= high or np.isclose(value, [low, high], rtol=0.005, atol=0).any())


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
    factor = min(_TIME_UNITS, key=lambda factor: abs(abs(np.log(ratio)) - np.log(factor)))
    theirs, ours = _TIME_UNITS[factor] if ratio > 1 else _TIME_UNITS[factor][::-1]
    conversion = Conversion.by_factor(factor if ratio > 1 else 1 / factor)
    raise InputError(
        f'{name}, column "{time}": the times seem to be in another unit. A patient\'s readings are '
        f"{pace[0]:g} apart and cover {pace[1]:g}, against {interval:g} and {length:g} in the "
        "model.",
        f"If they differ as {theirs} do from {ours}, pass "
        f"{advice('convert', time, conversion.text)}. If the times are right as they are, pass "
        f"{advice('convert', time, 'none')}.",
        code="other_unit",
        column=time,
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
