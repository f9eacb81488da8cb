"""Each patient's labels in order of time, and the states that they pass through."""

from dataclasses import dataclass

import numpy as np

from subphenotype.clinical.survival.incidence import round_times
from subphenotype.clinical.survival.reading import CENSORED, Survival
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.privacy import LEAST_POOLED

_MOST_SCHEDULED = 6
_LATER_COLUMNS = 4
_CLOSING = 0.9  # of the longest follow-up: a final visit is seldom on the very day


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

    def latest(self, time: float) -> "Histories":
        """Each patient's latest row by ``time``, which is 0 or more."""
        so_far = self.take(self.time <= time)
        return so_far.take(so_far.last)


@dataclass(frozen=True, eq=False)
class Courses:
    """Histories that stop at each patient's ``end``, in the state of their ``exit``.

    A state is a label from 0 to k; or k + c for an event of cause c; or one of these:

    - ``NOT_SEEN``: still followed, but with no visit in the period.
    - ``COMPLETED``: followed to the end of the study, with no event.
    - ``GONE``: no longer followed, for any other reason.
    """

    histories: Histories
    end: FloatArray
    exit: IntArray

    GONE, COMPLETED, NOT_SEEN = -1, -2, -3

    @classmethod
    def of(cls, histories: Histories, k: int, survival: Survival | None) -> "Courses":
        """A patient whose follow-up is unknown is followed until their last visit."""
        patients, end = histories.patient[histories.last], histories.time[histories.last]
        cause = np.full(len(end), CENSORED)
        if survival is not None:
            own = survival.take(patients)
            histories = histories.take(~(histories.time > survival.time[histories.patient]))
            end, cause = np.where(own.known, own.time, end), own.cause
        failed = cause > CENSORED
        left = np.where(end >= end_of_study(end[~failed]), cls.COMPLETED, cls.GONE)
        return cls(histories, end, np.where(failed, k + cause, left))

    def states(self, since: float, time: float) -> IntArray:
        """Where each patient is at ``time``: in a cluster only if seen after ``since``."""
        latest = self.histories.latest(time)
        states = np.where(latest.time > since, latest.label, self.NOT_SEEN)
        # Whoever leaves at this very time could still be seen, if anyone is.
        departed = (self.end < time) | ((self.end == time) & (states == self.NOT_SEEN).all())
        ended = np.where(self.exit > 0, self.end <= time, departed)
        return np.where(ended & (time > 0), self.exit, states)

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
        late = self.end[(self.exit > 0) & (self.end > scheduled[-1])]
        closing = round_times(self.end)[-1:]
        return np.union1d(scheduled, closing[closing >= late.min(initial=np.inf)])


def end_of_study(ends: FloatArray) -> float:
    """The follow-up that completes the study, from the ``ends`` of the patients with no event.

    It is the time that most of the longest followed share, or else the start of a final period in
    which a quarter of all leave. If they leave at all times, as when they entered over years, the
    data do not say who completed, and it is infinite.
    """
    if np.sum(ends > 0) < LEAST_POOLED:
        return np.inf
    closing = _CLOSING * np.sort(ends)[-LEAST_POOLED]
    times, counts = np.unique(ends[ends >= closing], return_counts=True)
    if counts.max() >= max(counts.sum() / 2, LEAST_POOLED):
        return float(times[counts.argmax()])
    return float(closing) if counts.sum() >= len(ends) / 4 else np.inf
