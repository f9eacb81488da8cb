"""The structure test of many rows from few subjects: is there structure within subjects?"""

import numpy as np

from subphenotype.core.eligibility import placeable
from subphenotype.core.nesting import renumbered, units_of
from subphenotype.core.table import Table
from subphenotype.transforms.adjustment import Adjustment, adjustable

LEAST_ROWS = 10  # with fewer, a subject's deviations from their own mean mirror each other
MOST_SUBJECTS = 200  # with more, one row from each is a large enough sample


def within_subjects(cohort: Table) -> Table | None:
    """The rows of subjects who have many, as independent deviations from their subject's mean.

    It is ``None`` where that does not apply, or leaves fewer than two measurements.
    """
    units = units_of(cohort)
    if cohort.groups is None or units.max() >= MOST_SUBJECTS:
        return None
    usable = placeable(cohort, "use")
    rows = usable & (np.bincount(units, usable)[units] >= LEAST_ROWS)
    if rows.sum() < max(usable.sum() / 2, 2 * LEAST_ROWS):
        return None
    centred = without_subject_means(cohort.take(rows))
    centred.groups = None
    return centred if len(centred.schema) >= 2 else None


def without_subject_means(cohort: Table) -> Table:
    """Every row, in the measurements that vary within subjects, less its subject's offset."""
    units = renumbered(units_of(cohort))
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    low, high = (end.reduceat(cohort.values[order], starts) for end in (np.fmin, np.fmax))
    varying = cohort.select(adjustable(cohort) & ((high > low).mean(axis=0) > 0.5))
    design = np.eye(len(starts))[units] - np.bincount(units) / len(units)
    return varying.with_values(Adjustment.fit(varying, design).apply(varying.values, design))
