"""Each patient's labels in order of time, and the states that they pass through."""

from dataclasses import dataclass

import numpy as np

from subphenotype.clinical.survival.incidence import round_times
from subphenotype.clinical.survival.reading import CENSORED, Survival
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.privacy import LEAST_POOLED

_MOST_SCHEDULED = 6
_LATER_COLUMNS = 4


@dataclass(frozen=True, eq=False)
class Histories:
    """A row per label, by patient and then time. A patient's first is the baseline's, at 0."""

    patient: IntArray
    time: FloatArray
    label: IntArray

    @property
    def first(self) -> BoolArray:
        return np.diff(self.patient, prepend=-1) != 0

    @property
    def last(self) -> BoolArray:
        return np.diff(self.patient, append=-1) != 0

    def take(self, rows: IntArray | BoolArray) -> "Histories":
        return Histories(self.patient[rows], self.time[rows], self.label[rows])

    def at(self, time: float) -> IntArray:
        """Each patient's latest label by ``time``, which is 0 or more."""
        so_far = self.take(self.time <= time)
        return so_far.label[so_far.last]


@dataclass(frozen=True, eq=False)
class Courses:
    """Histories that stop at each patient's ``end``, in the state of their ``exit``.

    A state is a label from 0 to k; or k + c for an event of cause c; or -1, no longer followed.
    """

    histories: Histories
    end: FloatArray
    exit: IntArray

    GONE = -1

    @classmethod
    def of(cls, histories: Histories, k: int, survival: Survival | None) -> "Courses":
        """A patient whose follow-up is unknown is followed until their last visit."""
        patients, end = histories.patient[histories.last], histories.time[histories.last]
        if survival is None:
            return cls(histories, end, np.full(len(end), cls.GONE))
        own = survival.take(patients)
        return cls(
            histories.take(~(histories.time > survival.time[histories.patient])),
            np.where(own.known, own.time, end),
            np.where(own.cause > CENSORED, k + own.cause, cls.GONE),
        )

    def states(self, time: float) -> IntArray:
        """Where each patient is at ``time``. Everyone starts in their baseline cluster."""
        ended = np.where(self.exit == self.GONE, self.end < time, self.end <= time)
        return np.where(ended & (time > 0), self.exit, self.histories.at(time))

    def steps(self) -> tuple[IntArray, IntArray, IntArray]:
        """From each label to the next, or to the exit: the patient's position, from, and to."""
        histories = self.histories
        following = np.roll(histories.label, -1)
        following[histories.last] = self.exit
        return np.cumsum(histories.first) - 1, histories.label, following

    def landmarks(self) -> FloatArray:
        """When to look at everyone: the visits' own schedule if they keep one, else round times."""
        time = self.histories.time
        scheduled, counts = np.unique(time, return_counts=True)
        if len(scheduled) > _MOST_SCHEDULED or counts.min() < LEAST_POOLED:
            return round_times(time[self.histories.last], _LATER_COLUMNS)
        # Events after the last visit get a column too.
        late = self.end[(self.exit != self.GONE) & (self.end > scheduled[-1])]
        closing = round_times(self.end)[-1:]
        return np.union1d(scheduled, closing[closing >= late.min(initial=np.inf)])
