"""The patients' way from the file to the clusters: ``flow.csv``."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from subphenotype.core.errors import InputError, listing
from subphenotype.core.privacy import least_pooled
from subphenotype.data.cohort import Cohort
from subphenotype.data.eligibility import Missing, placeable
from subphenotype.data.parsing.screening import IDENTIFIER

_MAX_REASONS = 3
_RANGE = re.compile(r"^([-\d.]+):([-\d.]+)$")
# Why a patient is lost at a step in the preparation of trajectories.
_LOST = {
    "any reading": "no reading",
    "plausible values": "no plausible value",
    "in the window": "no reading in the window",
    "every channel at least once": "a channel never measured",
}


def flow_table(cohort: Cohort, assignments: pd.DataFrame, missing: Missing) -> pd.DataFrame:
    """A row per ``step``: the ``patients`` left after it, those ``left_out``, and the ``reason``.

    Trajectories also have the ``readings`` left.
    """
    records, criteria = cohort.trajectories, cohort.criteria
    left = len(cohort) + sum(criterion.left_out for criterion in criteria)
    rows = [{"step": "read", "patients": left}]
    for conditions, left_out in criteria:
        left -= left_out
        rows.append({"step": "selected", "patients": left, "reason": _unmet(conditions, cohort)})
    if records is not None and records.flow["patients"][0] == len(cohort):
        first, *steps = records.flow.to_dict("records")
        rows[-1]["readings"] = first["readings"]
        rows += [step | {"reason": _LOST.get(step["step"], "too few readings")} for step in steps]
    analysed = placeable(cohort.features, missing)
    if "cluster" in assignments:
        assigned, reasons = assignments["cluster"].notna().to_numpy(), assignments["reason"]
        analysed = analysed | assigned
        rows += [
            {"step": step, "patients": kept.sum(), "reason": _commonest(reasons[before & ~kept])}
            for step, before, kept in [
                ("analysed", True, analysed),
                ("assigned", analysed, assigned),
            ]
        ]
    else:
        rows.append({"step": "analysed", "patients": analysed.sum(), "reason": "too few values"})
    table = pd.DataFrame(rows, columns=["step", "readings", "patients", "left_out", "reason"])
    table["left_out"] = -np.diff(table["patients"], prepend=table["patients"][0])
    table["reason"] = table["reason"].where(table["left_out"] > 0, "")
    table["readings"] = table["readings"].astype("Int64")
    return table.drop(columns="readings") if records is None else table


def private_conditions(cohort: Cohort) -> frozenset[str]:
    """The conditions that selected the cohort and that point to patients."""
    conditions = (each for criterion in cohort.criteria for each in criterion.conditions)
    return frozenset(each for each in conditions if _points_to_patients(each, cohort))


def _points_to_patients(condition: str, cohort: Cohort) -> bool:
    """Whether a ``--where`` condition cites identifiers, or values that few patients have."""
    name, equals, value = condition.rpartition("=")
    if not equals:  # the rest of a list of values, judged with its first
        return False
    try:
        column = cohort.embedding.source_column(name.strip())
    except InputError:  # a glob, or an "=" inside the value
        return True
    identifies = cohort.left_out.get(column.name) == IDENTIFIER
    if identifies or column.name in (cohort.embedding.id_column, cohort.embedding.schema.group):
        return True
    if ":" in value and column.name in cohort.schema.names and column.dtype.kind == "f":
        return False  # the ends of a range of measurements are nobody's values
    counts = column.value_counts()
    return bool(counts.empty or counts[counts > 0].min() < least_pooled())


def _unmet(conditions: tuple[str, ...], cohort: Cohort) -> str:
    if not conditions:
        return "fell outside the subset that was taken"
    wanted = defaultdict(list)
    for column, _, value in (condition.partition("=") for condition in conditions):
        wanted[column].append(_RANGE.sub(r"\1 to \2", value) or "blank")
    if cohort.private_conditions.intersection(conditions):
        return f"did not meet the condition on {listing(wanted)}"
    return "did not have " + " and ".join(f"{c} = {' or '.join(v)}" for c, v in wanted.items())


def _commonest(reasons: pd.Series) -> str:
    """What follows a colon is about one patient, and is dropped."""
    counts = reasons.value_counts()
    kinds = counts.groupby([str(reason).partition(":")[0] for reason in counts.index]).sum()
    kinds = kinds[kinds > 0].sort_values(ascending=False, kind="stable")
    shown = "; ".join(kinds.index[:_MAX_REASONS])
    return f"{shown}; other" if len(kinds) > _MAX_REASONS else shown
