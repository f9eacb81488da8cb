"""How often the patient who fails first has the higher risk (Harrell and others, 1982)."""

import numpy as np

from subphenotype.clinical.survival.tally import tied
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.kernels.pairs import count_lower


def concordance(
    time: FloatArray, event: BoolArray, risk: FloatArray, *, start: FloatArray | None = None
) -> float:
    """Harrell's C, or NaN if no two patients can be compared. Tied risks count a half.

    Events at one time are not compared with each other, and precede censoring at that time.
    With ``start``, each row is at risk in (start, time].
    """
    ranks = np.unique(tied(risk), return_inverse=True)[1]
    moments = np.unique(time[event])
    # Event j is placed at 2j + 1; other ends lie between the events, or just after their tie.
    place = 2 * np.searchsorted(moments, time, side="right") - event
    counts = _against_later(place, ranks, place[event], ranks[event])
    if start is not None:
        entry = 2 * np.searchsorted(moments, start, side="right")
        counts -= _against_later(entry, ranks, place[event], ranks[event])
    lower, equal, pairs = counts
    return float((lower + equal / 2) / pairs) if pairs else np.nan


def _against_later(place: IntArray, ranks: IntArray, events: IntArray, own: IntArray) -> IntArray:
    """Over pairs of an event and a row placed after it: lower ranks, equal ranks, and all."""
    order, turn = np.argsort(-place), np.argsort(-events)
    later = np.searchsorted(-place[order], -events[turn])
    lower, not_higher = (count_lower(ranks[order], later, own[turn] + up) for up in (0, 1))
    return np.array([lower, not_higher - lower, later.sum()])
