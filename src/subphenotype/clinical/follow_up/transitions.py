"""How many patients move from one state to another, overall and by baseline stratum."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from subphenotype.clinical.follow_up.histories import Courses
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.covariates import covariate_table
from subphenotype.core.errors import InputError, require
from subphenotype.core.parsing.cast import settings
from subphenotype.core.parsing.spelling import to_number
from subphenotype.core.privacy import least_pooled
from subphenotype.core.table import Table

_MOST_LEVELS = 30

# By (column, level), which of a cohort's patients are in it. Both are "" for everyone.
Strata = dict[tuple[str, str], BoolArray]


def strata_of(cohort: Table, items: Sequence[str]) -> Strata:
    """Everyone, then each level of each ``COL``. A measurement is cut at ``COL=VALUE``, or else
    at its median. A level of few patients would point to them, and is left out."""
    strata: Strata = {("", ""): np.ones(len(cohort), bool)}
    for name, cut in settings(cohort.source.whole, items, "--visit-strata"):
        levels = dict(_levels(cohort, name, cut))
        strata |= {
            (name, level): own for level, own in levels.items() if own.sum() >= least_pooled()
        }
    return strata


def between_visits(courses: Courses, strata: Strata) -> pd.DataFrame:
    """Every step from a label to the next, or to the end of follow-up."""
    patient, before, after = courses.steps()
    return _by_stratum(strata, patient, before, after)


def between_times(courses: Courses, strata: Strata, times: FloatArray) -> pd.DataFrame:
    """Every patient's step from each of ``times`` to the next: the ribbons of a Sankey diagram."""
    patient, states = (
        np.arange(len(courses.end)),
        map(courses.states, np.r_[-np.inf, times[:-1]], times),
    )
    parts = [
        _by_stratum(strata, patient, before, after).assign(start=start, end=end)
        for (start, end), (before, after) in zip(pairwise(times), pairwise(states), strict=True)
    ]
    columns = ["variable", "level", "start", "end", "from", "to", "n", "share"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def _by_stratum(
    strata: Strata, patient: IntArray, before: IntArray, after: IntArray
) -> pd.DataFrame:
    steps, parts = pd.DataFrame({"from": before, "to": after}), {}
    for name, members in strata.items():
        counts = steps[members[patient]].groupby(["from", "to"]).size().to_frame("n")
        parts[name] = counts.assign(
            share=counts["n"] / counts["n"].groupby("from").transform("sum")
        )
    return pd.concat(parts, names=["variable", "level"]).reset_index()


def _levels(cohort: Table, name: str, cut: str) -> Iterator[tuple[str, BoolArray]]:
    table = covariate_table(cohort, [name])
    levels, values = table.schema.columns[0].levels, table.values[:, 0]
    if levels and not cut:
        require(
            len(levels) <= _MOST_LEVELS,
            f'--visit-strata: "{name}" has {len(levels):,} levels; the limit is {_MOST_LEVELS}.',
        )
        yield from ((level, values == at) for at, level in enumerate(levels))
        return
    if levels:
        numbers = np.array([*map(to_number, levels), None], float)
        values = numbers[np.nan_to_num(values, nan=-1).astype(int)]
    known = values[~np.isnan(values)]
    at = to_number(cut or f"{np.median(known):.3g}") if len(known) else None
    if at is None:
        raise InputError(f'--visit-strata cannot cut "{name}" at "{cut}". Both must be numbers.')
    if at <= known.min():  # as when most values are 0
        yield from ((f"at most {at:g}", values <= at), (f"above {at:g}", values > at))
    else:
        yield from ((f"below {at:g}", values < at), (f"at least {at:g}", values >= at))
