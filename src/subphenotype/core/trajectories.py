"""Patients measured repeatedly, each at their own times."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.channels import Channels, Preparation, viewing_steps
from subphenotype.core.data import Data
from subphenotype.core.dispatch import upward
from subphenotype.core.errors import InputError, listing, require
from subphenotype.core.schema import Column, Schema
from subphenotype.core.summary import summarise
from subphenotype.core.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FLOW_COLUMNS = ("step", "readings", "patients")


class Trajectories(Data):
    """Observations in long form: patient ``i`` has rows ``offsets[i]`` to ``offsets[i + 1]``.

    Make them with :func:`subphenotype.read_trajectories`, :meth:`from_array` or :meth:`from_long`.

    Attributes
    ----------
    times : (observations,) rising within each patient; the start of the bin, if binned.
    values : (observations, channels), NaN where a channel was not measured. No row is all NaN.
    exclusions : per patient, why the inclusion rule leaves them unassigned, or "".
    patients : outcomes and covariates, a row per patient in the same order, if any were given.
    flow : the readings and patients left after each step of preparation.
    memo : the last DTW matrix that a method made of them, which every subset shares.
    seen_until : the span that :meth:`until` cut them to, if it did.
    left_out, notes, warnings, id_column : as for a :class:`Table`.

    Examples
    --------
    >>> Trajectories.from_array(np.ones((3, 8, 2)), channels=["hr", "sbp"]).binned.shape
    (3, 8, 2)
    """

    exclusions: np.ndarray
    patients: Table | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    id_column: str | None = None
    groups: IntArray | None = None
    seen_until: float | None = None

    def __init__(
        self,
        ids: np.ndarray,
        offsets: IntArray,
        times: FloatArray,
        values: FloatArray,
        schema: Channels,
    ) -> None:
        self.ids, self.offsets, self.schema = ids, offsets, schema
        self.times, self.values = _frozen(times), _frozen(values)
        self.left_out: dict[str, str] = {}
        self.memo: dict[object, FloatArray] = {}
        self.exclusions = self._excluded()
        kept = int((~np.isnan(values))[self.exclusions[self.owners] == ""].sum())
        rows = [("given", int((~np.isnan(values)).sum()), len(ids))]
        rows.append(("included", kept, int((self.exclusions == "").sum())))
        self.flow = pd.DataFrame(rows, columns=FLOW_COLUMNS)

    @classmethod
    def from_long(
        cls,
        ids: np.ndarray,
        owners: IntArray,
        times: FloatArray,
        values: FloatArray,
        schema: Channels,
    ) -> Self:
        """From observations in any order, whose ``owners`` are positions in ``ids``."""
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        rows = rows[np.lexsort((times[rows], owners[rows]))]
        offsets = np.r_[0, np.cumsum(np.bincount(owners[rows], minlength=len(ids)))]
        return cls(ids, offsets, times[rows], values[rows], schema)

    @classmethod
    def from_array(
        cls,
        values: ArrayLike,
        times: ArrayLike | None = None,
        channels: Sequence[str] | None = None,
    ) -> Self:
        """From (patients, steps, channels) or (patients, steps) values, with NaN for gaps.

        ``times`` is (steps,), by default 0, 1, ..., or (patients, steps) for irregular visits.
        """
        dense = _dense(values)
        n, steps, width = dense.shape
        names = [f"x{j + 1}" for j in range(width)] if channels is None else [*map(str, channels)]
        require(len(names) == len(set(names)) == width, f"channels needs {width} distinct names.")
        at = np.arange(steps, dtype=float) if times is None else np.array(times, float)
        require(at.shape in ((steps,), (n, steps)), f"times needs {steps} values, one per step.")
        seen = ~np.isnan(dense).all(axis=2)
        every = np.broadcast_to(at, (n, steps))[seen]
        require(np.isfinite(every).all(), "Every observation needs a finite time.")
        columns = tuple(map(Column, names))
        schema = Channels(columns, steps=viewing_steps(every))
        if at.ndim == 1:
            require((np.diff(at) > 0).all(), "times must rise from step to step.")
            gaps = np.diff(at) if steps > 1 else np.ones(1)
            plan = Preparation(window=(at[0].item(), (at[-1] + gaps[-1]).item()))
            if np.allclose(gaps, gaps[0]):
                plan = replace(plan, bin=gaps[0].item())
            schema = Channels(columns, steps=tuple(at.tolist()), preparation=plan)
        return cls.from_long(np.arange(1, n + 1), np.nonzero(seen)[0], every, dense[seen], schema)

    @classmethod
    def from_values(cls, values: FloatArray, schema: Channels) -> Self:
        """Patients who hold their row of (patients, channels) ``values`` at every step."""
        n, steps = len(values), len(schema.steps)
        plan = replace(schema.preparation, min_complete=0)
        rows = np.repeat(values, steps, axis=0)
        offsets, times = np.arange(n + 1) * steps, np.tile(schema.steps, n)
        made = cls(np.arange(1, n + 1), offsets, times, rows, replace(schema, preparation=plan))
        made.schema, made.patients = schema, Table.from_values(values[:, :0])
        return made

    @classmethod
    def conform(cls, data: Any, schema: Channels) -> "Trajectories":
        """Prepare new patients as the training patients were, learning nothing from them."""
        if isinstance(data, Trajectories) and data.schema == schema:
            return data
        return upward("conform_records")(data, schema)

    @property
    def lengths(self) -> IntArray:
        """Observations per patient."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> IntArray:
        """Each observation's patient, by position."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def step_times(self) -> FloatArray:
        """The times of the dense view: the bins, or a grid laid over exact times."""
        return np.array(self.schema.steps)

    @property
    def binned(self) -> FloatArray:
        """(patients, steps, channels) means at the nearest step, NaN where there is no reading."""
        steps = len(self.schema.steps)
        cells = self.owners * steps + self.schema.step_of(self.times)
        means = means_by(cells, self.values, len(self) * steps)
        return means.reshape(len(self), steps, len(self.schema))

    @property
    def filled(self) -> FloatArray:
        """:attr:`binned`, with readings carried forward and then backward."""
        dense = self.binned
        offsets = np.arange(len(self) + 1) * dense.shape[1]
        return carried(dense.reshape(-1, dense.shape[2]), offsets).reshape(dense.shape)

    @property
    def sequences(self) -> tuple[FloatArray, IntArray]:
        """Filled values and their offsets: every step if binned, else each patient's own times."""
        if not self.schema.is_binned:
            return carried(self.values, self.offsets), self.offsets
        offsets = np.arange(len(self) + 1) * len(self.schema.steps)
        return self.filled.reshape(-1, len(self.schema)), offsets

    @property
    def extremes(self) -> tuple[FloatArray, FloatArray]:
        """Each patient's lowest and highest value per channel."""
        low, high = np.full((2, len(self), len(self.schema)), np.nan)
        seen = self.lengths > 0
        low[seen] = np.fmin.reduceat(self.values, self.offsets[:-1][seen])
        high[seen] = np.fmax.reduceat(self.values, self.offsets[:-1][seen])
        return low, high

    @property
    def has_every_channel(self) -> BoolArray:
        """Whether each patient has a reading of every channel."""
        return np.isnan(self.extremes[0]).sum(axis=1) == 0

    def with_values(self, values: FloatArray, schema: Schema | None = None) -> Self:
        """The same observations with other values, under the columns of ``schema``."""
        changed = copy(self)
        changed.values = _frozen(values)
        if schema is not None:
            changed.schema = replace(self.schema, columns=schema.columns)
        return changed

    def take(self, rows: IntArray | BoolArray) -> Self:
        lengths = self.lengths[rows]
        offsets = np.r_[0, np.cumsum(lengths)]
        kept = np.repeat(self.offsets[:-1][rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        part = self.with_values(self.values[kept])
        part.ids, part.offsets, part.times = self.ids[rows], offsets, _frozen(self.times[kept])
        part.exclusions = self.exclusions[rows]
        part.groups = None if self.groups is None else self.groups[rows]
        part.patients = None if self.patients is None else self.patients.take(rows)
        return part

    def select(self, channels: IntArray) -> Self:
        """The channels at these positions. Whoever was left out still is."""
        values = self.values[:, channels]
        part = self.with_values(values, Schema(tuple(self.schema.columns[j] for j in channels)))
        seen = ~np.isnan(values).all(axis=1)
        part.values, part.times = _frozen(values[seen]), _frozen(self.times[seen])
        part.offsets = np.r_[0, np.cumsum(np.bincount(self.owners[seen], minlength=len(self)))]
        return part

    def until(self, span: float) -> Self:
        """What was known ``span`` after the window opened, or after each patient's first record.

        The inclusion rule is applied anew, to these observations alone.
        """
        require(span > 0, f"until must be a time above 0, not {span!r}.")
        plan, schema, owners = self.schema.preparation, self.schema, self.owners
        start = plan.window[0] if plan.window else -np.inf
        # A bin counts once it has closed, so that no later reading is seen.
        lag = (plan.bin or 0.0) * (1 - 1e-9)
        if np.isfinite(start):
            steps = tuple(step for step in schema.steps if step + lag < start + span)
            require(steps or not lag, f"until must be one bin ({plan.bin}) or more.")
            least = min(plan.min_complete, len(steps)) if lag else plan.min_complete
            plan = replace(plan, min_complete=least)
            schema = replace(schema, steps=steps or schema.steps[:1], preparation=plan)
        starts = start if np.isfinite(start) else self.times[self.offsets[owners]]
        seen = self.times + lag < starts + span
        early = self.with_values(self.values[seen])
        early.offsets = np.r_[0, np.cumsum(np.bincount(owners[seen], minlength=len(self)))]
        early.times, early.schema, early.seen_until = _frozen(self.times[seen]), schema, span
        early.exclusions = np.where(self.lengths > 0, early._excluded(), self.exclusions)
        return early

    def _excluded(self) -> np.ndarray:
        """The inclusion rule: every channel at least once, and enough complete sets."""
        seen, owners, n = ~np.isnan(self.values), self.owners, len(self)
        reasons = np.full(n, "", dtype=object)
        least = self.schema.preparation.min_complete
        complete = np.bincount(owners[seen.all(axis=1)], minlength=n)
        few = complete < least
        reasons[few] = [f"too few complete sets: {c} of {least} needed" for c in complete[few]]
        never = np.column_stack([np.bincount(owners[s], minlength=n) == 0 for s in seen.T])
        names, lacking = np.array(self.schema.names), never.any(axis=1)
        reasons[lacking] = [f"no reading of {listing(names[row])}" for row in never[lacking]]
        reasons[self.lengths == 0] = "no usable reading" + " in the window" * bool(
            self.schema.preparation.window
        )
        return reasons

    @property
    def frame(self) -> pd.DataFrame:
        """The observations as a long table."""
        keys = {
            self.id_column or "id": self.ids[self.owners],
            self.schema.preparation.time or "time": self.times,
        }
        return pd.DataFrame(keys | dict(zip(self.schema.names, self.values.T, strict=True)))

    @property
    def summary(self) -> pd.DataFrame:
        """A row per column: its role, range, and count of observations that lack it."""
        summary = summarise(self.schema, self.values, self.left_out, {})
        return summary.assign(missing=summary["missing"].astype("Int64")[: len(self.schema)])

    def headline(self) -> str:
        """The cohort's size and make-up in plain words."""
        steps = self.schema.steps
        text = f"{len(self):,} patients, {len(self.schema):,} channels, "
        if self.schema.is_binned:
            text += f"{len(steps):,} steps from {steps[0]:g} to {steps[-1]:g}"
        else:
            text += f"{len(self.times):,} observations at their own times"
        excluded = int((self.exclusions != "").sum())
        return f"{text}; {excluded:,} patients have too few readings." if excluded else f"{text}."

    def plot(self) -> "dict[str, Figure]":
        """Matplotlib figures of the cohort's course and of how much was measured, by name."""
        return upward("plot")(self)

    def __repr__(self) -> str:
        tables = (table.to_string(index=False) for table in (self.summary, self.flow))
        return "\n\n".join([f"Trajectories of {self.headline()}", *tables])

    def _repr_html_(self) -> str:
        tables = (table.to_html(index=False) for table in (self.summary, self.flow))
        return "".join([f"<p>Trajectories of {escape(self.headline())}</p>", *tables])


def means_by(cells: IntArray, values: FloatArray, size: int) -> FloatArray:
    """(size, channels) means of the observed ``values`` in each cell; NaN where there is none."""
    means = np.full((size, values.shape[1]), np.nan)
    for column, out in zip(values.T, means.T, strict=True):
        seen = ~np.isnan(column)
        counts = np.bincount(cells[seen], minlength=size)
        np.divide(np.bincount(cells[seen], column[seen], size), counts, out=out, where=counts > 0)
    return means


def carried(values: FloatArray, offsets: IntArray) -> FloatArray:
    """Each patient's gaps filled with their last reading, or else with their next."""
    if not np.isnan(values).any():
        return values
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return pd.DataFrame(values).groupby(owners).ffill().groupby(owners).bfill().to_numpy(float)


def _dense(values: ArrayLike) -> FloatArray:
    try:
        dense = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError("Trajectories need an array of numbers, padded with NaN.") from error
    dense = dense[:, :, None] if dense.ndim == 2 else dense
    require(
        dense.ndim == 3 and dense.size,
        f"Trajectories need a patients x steps x channels array, not the shape {dense.shape}.",
    )
    require(not np.isinf(dense).any(), "The array holds infinite values. Use NaN for a gap.")
    return dense


def _frozen(values: FloatArray) -> FloatArray:
    view = np.ascontiguousarray(values, dtype=float).view()
    view.flags.writeable = False
    return view
