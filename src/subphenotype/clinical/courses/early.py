"""How soon a patient's cluster is known."""

import math

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray, sample_rows
from subphenotype.core.model import Model
from subphenotype.core.trajectories import Trajectories

MOST_SPANS = 12
MOST_PATIENTS = 20_000


def early_agreement(model: Model, cohort: Trajectories, labels: IntArray) -> pd.DataFrame:
    """Assign the labelled patients from only the time ``seen`` so far, as ``until`` does.

    ``assigned`` is the share who have enough readings by then, and ``agreement`` the share of
    those who get their final label.
    """
    rows = np.flatnonzero(labels > NOISE)
    rows = rows[sample_rows(len(rows), MOST_PATIENTS, np.random.default_rng(model.seed))]
    sample, final, found = cohort.take(rows), labels[rows], []
    for span in _spans(sample):
        early = model.assign(sample, until=span).labels
        placed = early != UNASSIGNED
        agreement = np.mean(early[placed] == final[placed]) if placed.any() else np.nan
        found.append((span, placed.sum(), placed.mean(), agreement))
    return pd.DataFrame(found, columns=["seen", "n", "assigned", "agreement"])


def evenly(count: int, most: int) -> IntArray:
    """At most ``most`` equally spaced positions among ``count``, ending with the last."""
    return np.arange(count - 1, -1, -math.ceil(count / most))[::-1]


def _spans(cohort: Trajectories) -> FloatArray:
    """The ends of the bins; or else equal parts of the window, or of the longest record."""
    plan, steps = cohort.schema.preparation, cohort.step_times
    if plan.bin:
        return np.round(steps - steps[0] + plan.bin, 9)[evenly(len(steps), MOST_SPANS)]
    if plan.window:
        return np.linspace(0, np.ptp(plan.window), MOST_SPANS + 1)[1:]
    longest = np.max(cohort.times[cohort.offsets[1:] - 1] - cohort.times[cohort.offsets[:-1]])
    width = longest / (MOST_SPANS - 1) or 1.0
    # A round width, which also keeps one patient's length of follow-up out of the table.
    unit = 10 ** np.floor(np.log10(width))
    width = np.ceil(width / unit) * unit
    return np.round(width * np.arange(1, longest // width + 2), 9)
