"""The steps from readings to trajectories, each counted (Bhavani and others, 2023)."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.channels import MOST_STEPS, Channels, Preparation, viewing_steps
from subphenotype.core.errors import InputError, require
from subphenotype.core.memory import require_memory
from subphenotype.core.records.limits import UNLIMITED, on_one_scale, within
from subphenotype.core.trajectories import FLOW_COLUMNS, Trajectories

_UNIT_BINS = (2, 200)  # windows of so many units are binned by 1; a week of hours is 168
_ROUNDING = 1e-9  # of a bin, so that 0.3 falls in the fourth bin of 0.1
_MANY_DROPPED = 0.05


@dataclass(frozen=True, eq=False)
class Readings:
    """Single values, each with its patient, time and channel."""

    owners: IntArray
    times: FloatArray
    channels: IntArray
    values: FloatArray

    def take(self, rows: BoolArray) -> "Readings":
        return Readings(self.owners[rows], self.times[rows], self.channels[rows], self.values[rows])

    @property
    def counts(self) -> tuple[int, int]:
        """How many readings there are, and how many patients have one."""
        return len(self.values), int(np.count_nonzero(np.bincount(self.owners)))


def default_bin(window: tuple[float, ...]) -> float | None:
    """1 where that gives a sensible number of steps, and otherwise exact times."""
    return 1.0 if window and _UNIT_BINS[0] <= window[1] - window[0] <= _UNIT_BINS[1] else None


def prepare(ids: np.ndarray, readings: Readings, schema: Channels, name: str) -> Trajectories:
    """Apply the schema's limits, window, bins and inclusion rule. ``name`` is for messages."""
    flow = [("read", len(readings.values), len(ids))]
    if readings.counts[1] < len(ids):  # or the limits would seem to have lost them
        flow.append(("any reading", *readings.counts))
    readings, notes, warnings = _plausible(readings, schema)
    flow.append(("plausible values", *readings.counts))
    readings = _in_window(readings, schema.preparation, name)
    flow.append(("in the window", *readings.counts))
    cohort = Trajectories(ids, *_averaged(readings, schema, len(ids)), schema)
    seen = ~np.isnan(cohort.values)
    step = "averaged per bin" if schema.is_binned else "averaged per time"
    flow.append((step, int(seen.sum()), flow[-1][2]))
    kept = {"every channel at least once": cohort.has_every_channel}
    if least := schema.preparation.min_complete:
        kept[f"at least {least} complete sets"] = cohort.exclusions == ""
    flow += [(rule, int(seen[k[cohort.owners]].sum()), int(k.sum())) for rule, k in kept.items()]
    cohort.flow = pd.DataFrame(flow, columns=FLOW_COLUMNS)
    cohort.notes, cohort.warnings = tuple(notes), tuple(warnings)
    return cohort


def with_steps(schema: Channels, readings: Readings, name: str) -> Channels:
    """The schema with the steps that its window and bin, or else these readings, call for."""
    plan = schema.preparation
    times = _in_window(readings, plan, name).times
    if plan.bin is None:
        return replace(schema, steps=viewing_steps(times))
    first, last = (math.floor(t / plan.bin + _ROUNDING) for t in (times.min(), times.max()))
    start, end = plan.window or (first * plan.bin, (last + 1) * plan.bin)
    count = (end - start) / plan.bin - _ROUNDING
    require(
        count <= MOST_STEPS,
        f"Bins of {plan.bin:g} from {start:g} to {end:g} make {count:,.0f} steps; the limit is "
        f"{MOST_STEPS:,}. Widen --bin, or narrow --window.",
    )
    steps = tuple(np.round(start + plan.bin * np.arange(max(math.ceil(count), 1)), 9).tolist())
    require(
        plan.min_complete <= len(steps),
        f"--min-complete {plan.min_complete} is more than the {len(steps)} steps in the window.",
    )
    return replace(schema, steps=steps, preparation=replace(plan, window=(start, end)))


def _plausible(readings: Readings, schema: Channels) -> tuple[Readings, list[str], list[str]]:
    limits = {name: (low, high) for name, low, high in schema.preparation.limits}
    values, kept = readings.values.copy(), np.ones(len(readings.values), dtype=bool)
    notes: list[str] = []
    warnings: list[str] = []
    for name in filter(limits.get, schema.names):
        low, high = ends = limits.get(name, UNLIMITED)
        rows = np.flatnonzero(readings.channels == schema.names.index(name))
        values[rows] = on_one_scale(name, values[rows], ends)
        kept[rows] = within(values[rows], ends)
        if converted := np.count_nonzero(values[rows] != readings.values[rows]):
            warnings.append(
                f'"{name}" has readings on the other of Celsius and Fahrenheit: {converted:,} of '
                f"{len(rows):,} were converted to lie between {low:g} and {high:g}."
            )
        if dropped := np.count_nonzero(~kept[rows]):
            (warnings if dropped > _MANY_DROPPED * len(rows) else notes).append(
                f'Readings of "{name}" {_beyond(low, high)} were dropped as implausible: '
                f"{dropped:,} of {len(rows):,}."
            )
    return replace(readings, values=values).take(kept), notes, warnings


def _beyond(low: float, high: float) -> str:
    if np.isfinite([low, high]).all():
        return f"outside {low:g} to {high:g}"
    return f"below {low:g}" if np.isfinite(low) else f"above {high:g}"


def _in_window(readings: Readings, plan: Preparation, name: str) -> Readings:
    times = readings.times + _ROUNDING * (plan.bin or 0)
    start, end = plan.window or (-np.inf, np.inf)
    inside = (start <= times) & (times < end)
    if inside.any():
        return readings.take(inside)
    times = readings.times[np.isfinite(readings.times)]
    require(len(times), f"{name} has no usable reading of any channel.")
    raise InputError(
        f"{name} has no reading in the window {start:g}:{end:g}. Its times run from "
        f"{times.min():g} to {times.max():g}{' hours' * plan.stamps}. Check --window and --origin, "
        "and the unit of the times."
    )


def _averaged(
    readings: Readings, schema: Channels, n: int
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Offsets, times and values, with one observation for each patient and bin, or exact time."""
    if width := schema.preparation.bin:
        distinct = np.array(schema.steps)
        at = np.searchsorted(distinct, readings.times + 2 * _ROUNDING * width, side="right") - 1
        at = np.maximum(at, 0)
    else:
        distinct, at = np.unique(readings.times, return_inverse=True)
    keys, row = np.unique(
        readings.owners.astype(np.int64) * len(distinct) + at, return_inverse=True
    )
    cells, size = row * len(schema) + readings.channels, len(keys) * len(schema)
    require_memory(32 * size, "These trajectories", "Choose fewer --features, or a wider --bin.")
    with np.errstate(invalid="ignore"):
        means = np.bincount(cells, readings.values, size) / np.bincount(cells, minlength=size)
    owners, at = np.divmod(keys, len(distinct))
    return owners.searchsorted(np.arange(n + 1)), distinct[at], means.reshape(len(keys), -1)
