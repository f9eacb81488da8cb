"""The patients and columns that stand for a cohort in the structure test."""

import numpy as np

from subphenotype.core.arrays import rows_afforded, sample_rows
from subphenotype.core.canonical import row_order, with_columns_ordered
from subphenotype.core.eligibility import placeable
from subphenotype.core.errors import require
from subphenotype.core.table import Table
from subphenotype.robustness.verdict.copies import copies
from subphenotype.robustness.verdict.derived import derived_columns
from subphenotype.robustness.verdict.dummies import with_dummies_joined
from subphenotype.robustness.verdict.strays import strays
from subphenotype.robustness.verdict.subjects import LEAST_ROWS, within_subjects
from subphenotype.transforms.indicators import Indicators
from subphenotype.transforms.prepare import Tame

LEAST_PATIENTS = 20
MOST_PATIENTS = 2000

_REACH = 0.35  # tight bounds on outliers; the null shares the pile that they make
_MOST_CELLS = 600_000  # wide tables are tested on fewer patients, but never under _FEW_PATIENTS
_FEW_PATIENTS = 300


def prepare_sample(cohort: Table, rng: np.random.Generator) -> tuple[Table, dict[str, str]]:
    """A tamed sample without stray patients, and the derived columns that were left out of it."""
    sample = with_dummies_joined(_sample(cohort, rng))
    derived = derived_columns(sample)
    sample = sample.select(np.array([name not in derived for name in sample.schema.names]))
    tamed = Tame(_REACH).learn(sample, 0).apply(sample)
    return _varying(tamed.take(~strays(tamed))), derived


def views_of(cohort: Table) -> list[Table]:
    """What can be tested: the cohort, a row per subject, and its rows within their subjects."""
    require_testable(cohort)
    if cohort.groups is None:
        return [cohort]
    subjects = len(np.unique(cohort.groups[placeable(cohort, "use")]))
    within = within_subjects(cohort)
    views = [cohort] * (subjects >= LEAST_PATIENTS) + ([] if within is None else [within])
    require(
        views,
        f"The rows come from {subjects} subjects (--group). A search for subgroups needs "
        f"{LEAST_PATIENTS}, or else {LEAST_ROWS} rows from each and two measurements that vary "
        "within subjects.",
        "Add subjects or rows.",
    )
    return views


def require_testable(cohort: Table) -> None:
    """Refuse a cohort too small to hold subgroups."""
    usable = int(placeable(cohort, "use").sum())
    require(
        len(cohort.schema) >= 2,
        f"Subgroups need at least 2 usable features, and there are {len(cohort.schema)}"
        f"{''.join(f' ({name})' for name in cohort.schema.names)}.",
        "Name more with --features; `subphenotype inspect` shows why columns were left out.",
    )
    require(
        usable >= LEAST_PATIENTS,
        f"There are {usable} patients with enough values, and a search for subgroups needs at "
        f"least {LEAST_PATIENTS}.",
        "Add patients, or widen --where.",
    )


def _sample(cohort: Table, rng: np.random.Generator) -> Table:
    """The patients tested, with the features that vary among them, in canonical order."""
    require_testable(cohort)
    width = len(Indicators.of(cohort.schema).source)
    most = rows_afforded(MOST_PATIENTS, width, _FEW_PATIENTS, _MOST_CELLS)
    rows = row_order(cohort, placeable(cohort, "use"))
    rows = rows[~copies(cohort, rows)]
    if cohort.groups is not None:  # rows of one subject are alike, which would pass for structure
        shuffled = rng.permutation(rows)
        rows = shuffled[np.unique(cohort.groups[shuffled], return_index=True)[1]]
    require(
        len(rows) >= LEAST_PATIENTS,
        f"Only {len(rows)} rows are not copies of others, and a search for subgroups needs at "
        f"least {LEAST_PATIENTS} patients.",
        "Add patients.",
    )
    sample = _varying(cohort.take(rows[sample_rows(len(rows), most, rng)]))
    require_testable(sample)
    return with_columns_ordered(sample)


def _varying(table: Table) -> Table:
    varies = np.fmax.reduce(table.values) > np.fmin.reduce(table.values)
    require(varies.any(), "Nearly all patients have the same values.", "Name features that vary.")
    return table.select(varies)
