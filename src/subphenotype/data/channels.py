"""What is measured over time, and arithmetic on observations in long form."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import option, require
from subphenotype.core.stored import Stored
from subphenotype.data.schema import Schema

MAX_STEPS = 5_000
# Exact times are viewed at every distinct time if there are this few, else on a coarser grid.
_EXACT_STEPS = 50
_GRID_STEPS = 12


@dataclass(frozen=True)
class Preparation(Stored):
    """The steps from raw records to trajectories. A model repeats them on new patients.

    Attributes
    ----------
    time, variable, value, origin : the columns that were read, and where time is counted from.
    window : the times kept, from the first up to but not including the second; empty keeps all.
    bin : the width over which readings are averaged; ``None`` keeps exact times.
    limits : (channel, lowest, highest) plausible values.
    min_complete : how many times with every channel a patient needs. Each needs every channel once.
    stamps : whether the times were timestamps, which are counted in hours.
    """

    time: str | None = None
    variable: str | None = None
    value: str | None = None
    origin: str | None = None
    window: tuple[float, ...] = ()
    bin: float | None = None
    limits: tuple[tuple[str, float, float], ...] = ()
    min_complete: int = 0
    stamps: bool = False

    def check(self) -> None:
        require(
            not self.window or (len(self.window) == 2 and self.window[0] < self.window[1]),
            f"The window is a start and a later end, as in {option('window', '0:8')}.",
        )
        require(
            self.bin is None or 0 < self.bin < np.inf, f"{option('bin')} must be a width above 0."
        )
        require(self.min_complete >= 0, f"{option('min_complete')} must be 0 or more.")

    @property
    def lag(self) -> float:
        """How long after its start a bin is known: once it has closed, but for rounding."""
        return (self.bin or 0.0) * (1 - 1e-9)


@dataclass(frozen=True)
class Channels(Schema):
    """The schema of trajectories: a column per channel, and the ``steps`` of their dense view.

    Attributes
    ----------
    pace : in the raw records, the median interval between a patient's times and the median length
        of a record; then a round factor by which no patient's both differ from these.
    """

    steps: tuple[float, ...] = (0.0,)
    preparation: Preparation = field(default_factory=Preparation)
    pace: tuple[float, ...] = field(default=(), compare=False)

    def check(self) -> None:
        require(
            0 < len(self.steps) <= MAX_STEPS and all(a < b for a, b in pairwise(self.steps)),
            f"Trajectories have 1 to {MAX_STEPS:,} steps, at rising times.",
        )
        require(len(self.pace) in (0, 3) and all(x > 0 for x in self.pace), "The pace is damaged.")

    @property
    def is_binned(self) -> bool:
        """Whether every observation lies on a step."""
        return self.preparation.bin is not None

    def step_of(self, times: FloatArray) -> IntArray:
        """The position of the step nearest to each time."""
        steps = np.array(self.steps)
        return np.searchsorted((steps[1:] + steps[:-1]) / 2, times, side="right")

    def until(self, span: float) -> Self:
        """The schema of what is known ``span`` after the window opened."""
        require(span > 0, f"until must be a time above 0, not {span!r}.")
        plan = self.preparation
        if not plan.window or not np.isfinite(plan.window[0]):
            return self
        steps = tuple(step for step in self.steps if step + plan.lag < plan.window[0] + span)
        if self.is_binned:
            require(steps, f"until must be one bin ({plan.bin:g}) or more.")
            plan = replace(plan, min_complete=min(plan.min_complete, len(steps)))
        return replace(self, steps=steps or self.steps[:1], preparation=plan)


def viewing_steps(times: FloatArray) -> tuple[float, ...]:
    """Times at which to draw and average observations that keep their exact times."""
    distinct = np.unique(times)
    if len(distinct) <= _EXACT_STEPS:
        return tuple(distinct.tolist()) or (0.0,)
    low, high = np.quantile(times, [0.005, 0.995])
    low, high = (low, high) if low < high else distinct[[0, -1]]
    rough = (high - low) / _GRID_STEPS
    round_widths = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 2.5, 5, 10])
    width = round_widths[np.abs(np.log(round_widths / rough)).argmin()]
    return tuple((np.arange(round(low / width), round(high / width) + 1) * width).tolist())


def offsets_of(owners: IntArray, n: int) -> IntArray:
    """Where each of ``n`` patients' observations start, and where the last one's end."""
    return np.r_[0, np.cumsum(np.bincount(owners, minlength=n))]


def means_by(cells: IntArray, values: FloatArray, size: int) -> FloatArray:
    """(size, channels) means of the observed ``values`` in each cell; NaN where there is none."""
    means = np.full((size, values.shape[1]), np.nan)
    for column, out in zip(values.T, means.T, strict=True):
        seen = ~np.isnan(column)
        counts = np.bincount(cells[seen], minlength=size)
        np.divide(np.bincount(cells[seen], column[seen], size), counts, out=out, where=counts > 0)
    return means


def carried(values: FloatArray, offsets: IntArray) -> FloatArray:
    """Each patient's missing values filled with their last reading, or else with their next."""
    if not np.isnan(values).any():
        return values
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return pd.DataFrame(values).groupby(owners).ffill().groupby(owners).bfill().to_numpy(float)
