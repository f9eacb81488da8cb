"""A file with a row per visit, matched to a cohort and put on its clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from subphenotype.clinical.clocks import conversion, counts_finer, ends_together, last_times
from subphenotype.clinical.follow_up.joining import first_rows, lend, owners_of
from subphenotype.clinical.survival.reading import survivals_of
from subphenotype.clinical.survival.ties import tied_times
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.eligibility import placeable
from subphenotype.core.errors import quoted, require
from subphenotype.core.parsing.cells import Cells
from subphenotype.core.parsing.conforming import read_by_schema
from subphenotype.core.parsing.reading import MissingCodes
from subphenotype.core.parsing.source import Source
from subphenotype.core.records.times import Times, read_times
from subphenotype.core.schema import MEASURED
from subphenotype.core.table import Table
from subphenotype.core.units.cohorts import checked, converted
from subphenotype.core.units.conversions import Conversions

FIRST = "first"
_SECONDS_PER_DAY = 86_400
_MOST = 0.75  # of the patients, whose first visits show how the file is laid out
_HALF = 0.5  # of the visits: more do not follow the end of follow-up, even if events are mild
_ROUNDED = 0.01  # two files may give one measurement to different precision


@dataclass(frozen=True, eq=False)
class Visits:
    """Every row of the file, in its order.

    Attributes
    ----------
    table : the features, with those that are ``carried`` taken from the baseline.
    owners : the patient's position in the cohort, or -1.
    time : since the patient's baseline, in the unit of any follow-up; NaN if unknown.
    measured : whether the visit itself has enough features to be assigned.
    clock : what a reader calls ``time``.
    """

    table: Table
    owners: IntArray
    time: FloatArray
    measured: BoolArray
    carried: tuple[str, ...]
    clock: str

    @classmethod
    def read(
        cls,
        source: Source,
        cohort: Table,
        time: str,
        origin: str | None = None,
        covariates: Sequence[str] = (),
        scale: float | None = None,
        convert: object = (),
    ) -> "Visits":
        """``cohort`` has the model's schema; ``covariates`` are other columns that it reads."""
        known = cohort.source
        baseline, time = known.cells(known.whole.columns), source.require(time, "--visit-time")
        owners = owners_of(source, baseline, cohort.id_column)
        codes = MissingCodes.of(known.codes.shared, source).adding(known.codes.own)
        lacking = [
            baseline.require(n, "the model needs it") for n in covariates if not source.find(n)
        ]
        table = _features(lend(baseline, lacking, owners, source), cohort, codes, convert)

        times = _times(source, time, codes)
        start = _baseline_times(table, cohort, owners, source.place(time), times, time, origin)
        elapsed = times.values - np.r_[start, np.nan][owners]
        elapsed = tied_times(elapsed / _SECONDS_PER_DAY if times.stamps else elapsed)
        require((elapsed > 0).any(), f"{source.place(time)} has no visit after the baseline.")
        unit = "days" if times.stamps else time
        scale, unit = _scale(cohort, owners, elapsed, source.place(time), unit, scale)

        carried = np.asarray(np.isnan(table.values[elapsed > 0]).all(axis=0))
        require(
            not carried.all(),
            f"{source.name} has no later value of any feature ({quoted(cohort.schema.names)}). "
            "Give its columns the same names.",
        )
        values = np.where(carried & np.isnan(table.values), cohort.values[owners], table.values)
        return cls(
            table.with_values(values),
            owners,
            tied_times(elapsed * scale),
            measured=placeable(table.select(~carried), "use"),
            carried=tuple(np.array(cohort.schema.names)[carried].tolist()),
            clock=f"Time since baseline ({unit})",
        )


def _scale(
    cohort: Table, owners: IntArray, elapsed: FloatArray, place: str, unit: str, given: float | None
) -> tuple[float, str]:
    """What puts the visits on the clock of follow-up, and the name of that clock."""
    scales = {}
    for survival in survivals_of(cohort).values():
        column, end = survival.time_column, survival.time
        scale = given or conversion(unit, column)
        late = np.mean((elapsed > end[owners])[(elapsed > 0) & (owners >= 0)]) > _HALF
        last = last_times(owners, elapsed, len(cohort))
        require(
            scale
            or not (late or counts_finer(end, last) or ends_together(end, last, unit, column)),
            f'{place} does not seem to count in the unit of "{column}". Say how many of those '
            "make one of its own with --visit-scale: 1 if the two are the same.",
        )
        scales[scale or 1.0] = column
    require(
        len(scales) < 2,
        f"With --visits, {quoted(scales.values())} must count in one unit. Convert one of them.",
    )
    scale, column = next(iter(scales.items()), (given or 1.0, f"{unit} x {given}"))
    return scale, unit if scale == 1 else column


def _features(source: Source, cohort: Table, codes: MissingCodes, convert: object) -> Table:
    blank = np.full(len(source), np.nan)
    absent = {name: blank for name in cohort.schema.names if not source.find(name)}
    source = replace(source, columns=source.columns | absent)
    schema, option = cohort.schema, "--visit-convert"
    conversions = Conversions.of(convert, schema, option)
    reading = read_by_schema(source, conversions.in_given_units(schema), codes, identify=False)
    id = source.require(str(cohort.id_column), "--id")
    reading.identify(id, id)
    table = converted(Table.from_reading(reading.checked()), schema, conversions)
    table.extrapolated |= cohort.extrapolated
    return checked(table, schema, source.name, option)


def _times(source: Source, name: str, codes: MissingCodes) -> Times:
    gaps = codes.apply(Cells.read(source, name), name).is_gap
    times, values = read_times(source.take(np.flatnonzero(~gaps)), name), np.full(len(gaps), np.nan)
    values[~gaps] = times.values
    return replace(times, values=values)


def _baseline_times(
    visits: Table,
    cohort: Table,
    owners: IntArray,
    place: str,
    times: Times,
    name: str,
    origin: str | None,
) -> FloatArray:
    """When each patient's baseline was, on the visits' clock. Nothing doubtful is assumed."""
    first = first_rows(owners, times.values, len(cohort))
    require((first >= 0).any(), f"{place} is blank for every patient.")
    entry, known = np.r_[times.values, np.nan][first], cohort.source
    if origin == FIRST:
        return entry
    column = known.whole.require(origin, "--visit-origin") if origin else known.whole.find(name)
    own = _times(known.cells([column]), column, known.codes) if column else None
    alike = own is not None and own.stamps == times.stamps
    require(alike or not origin, f'{place} and "{origin}" must both be dates, or both be numbers.')
    # A baseline column of the same name may be the length of follow-up instead.
    if own and alike and (origin or np.mean((own.values <= entry)[first >= 0]) > _MOST):
        start = own.values
    elif _repeats(visits, cohort, first) and (times.stamps or _late(entry)):
        start = entry
    else:
        start = np.full(len(cohort), np.nan if times.stamps else 0.0)
    # Numbers such as ages leave it open whether --survival is on their clock.
    doubtful = not times.stamps and cohort.source.roles.survival and _late(start)
    require(
        origin or not (doubtful or np.isnan(start).all()),
        f"{place} does not count from the baseline. Say when that was with --visit-origin: a "
        f"column of {known.whole.name}, or {FIRST} for each patient's first visit. Any --survival "
        "time must count from the same moment.",
    )
    return start


def _repeats(visits: Table, cohort: Table, first: IntArray) -> bool:
    """Whether the first visits are the baseline over again, measurement for measurement."""
    then, now = cohort.values[first >= 0], visits.values[first[first >= 0]]
    both = ~np.isnan(then + now)
    same = (np.isclose(then, now, rtol=_ROUNDED) | ~both).all(axis=1)
    return bool(np.mean(same & both[:, cohort.schema.of_kind(MEASURED)].any(axis=1)) > _MOST)


def _late(start: FloatArray) -> bool:
    return bool(np.mean(start[~np.isnan(start)] > 0) > _MOST)
