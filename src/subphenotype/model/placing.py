"""A model's rule applied to a cohort, as the table of an :class:`Assignment`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, UNASSIGNED, BoolArray
from subphenotype.core.executor import run
from subphenotype.data.base import Data
from subphenotype.data.eligibility import reasons_unplaced
from subphenotype.data.units.cohorts import checked, reasons_unlike
from subphenotype.data.units.ranges import Extrapolation
from subphenotype.model.assignment import FITS, Assignment, doubted, with_ids

if TYPE_CHECKING:
    from subphenotype.model.base import Model

# A patient further from their cluster than this percentile of training patients fits poorly.
POOR_PERCENTILE = 95
PERCENTILES = np.arange(0, 101, 5)
_TIE = 1e-7
_MEASURES = ("probability", "distance", "percentile")
_PATIENTS_AT_ONCE = 20_000

T = TypeVar("T")


def assign(model: "Model", cohort: Any) -> Assignment:
    """A row for each of a cohort that the model has read, with a reason where it has no cluster."""
    complete, reasons = model.method.can_place(cohort), np.full(len(cohort), "", dtype=object)
    if model.schema:
        reasons = reasons_unlike(checked(cohort, model.schema, "The cohort"), model.schema)
    if not complete.all():
        reasons[~complete] = reasons_unplaced(cohort.take(~complete), model.method.missing_values)
    usable = complete & (reasons == "")
    table = pd.concat(in_blocks(partial(_place, model), cohort, usable))
    table = table.set_axis(np.flatnonzero(usable)).reindex(range(len(cohort)))
    outside = model.schema and Extrapolation.of(cohort.extremes, model.schema)
    if outside:
        table = table.assign(**outside.by_patient())
    table["reason"] = reasons
    table["note"] = _joined([getattr(cohort, "remarks", None), *model.rule.remarks(cohort)])
    ids = pd.Series(cohort.ids, name=cohort.id_column or "row")
    return Assignment(
        with_ids(ids, table),
        model.sizes if model.placed is None else model.placed,
        training_noise=model.noise,
        training_nodes=model.rule.node_sizes,
        outside=outside.by_feature() if outside else None,
    ).named(model.names)


def as_found(model: "Model", assignment: Assignment) -> Assignment:
    """The training patients' assignment, under the labels that the method gave them."""
    table, moved = assignment.table.copy(), assignment.labels != model.labels
    unlabelled = moved & (model.labels == UNASSIGNED)  # a transfer can place them all the same
    table.loc[unlabelled, ["cluster", "fit", "reason"]] = [pd.NA, np.nan, "no label"]
    table.loc[unlabelled, table.columns.intersection(_MEASURES)] = np.nan
    moved &= ~unlabelled
    elsewhere = moved & (assignment.labels != UNASSIGNED)
    notes = np.where(elsewhere, f"{model.rule.leaning} " + table["cluster"].astype(str), "")
    table["note"] = _joined([table["note"].to_numpy(object), notes.astype(object)])
    table.loc[moved, "cluster"], table.loc[moved, "reason"] = model.labels[moved], ""
    table["fit"] = doubted(table["fit"], moved)
    return replace(assignment, table=table, training_sizes=model.sizes).named(model.names)


def in_blocks(place: Callable[[Any], T], cohort: Data, usable: BoolArray) -> list[T]:
    """Patients are placed as if alone, so many can be placed in parallel and in little memory."""
    rows = np.flatnonzero(usable)
    blocks = np.array_split(rows, len(rows) // _PATIENTS_AT_ONCE + 1)
    if len(blocks) == 1:
        return [place(cohort.take(usable))]
    return run(lambda rows: place(cohort.take(rows)), blocks, jobs=None, title="Placing", here=True)


def _place(model: "Model", patients: Data) -> pd.DataFrame:
    placement = model.rule.place(patients)
    # Tied distances take the middle of their percentiles, whichever way rounding falls.
    ends = placement.distance * np.array([[1 - _TIE], [1 + _TIE]])
    percentile = np.interp(ends, model.distances, PERCENTILES).mean(axis=0)
    poor = ends[0] > model.distances[PERCENTILES == POOR_PERCENTILE]
    columns = {
        "cluster": pd.array(np.r_[NOISE, model.numbers][placement.labels], dtype="Int64"),
        "probability": placement.probability,
        "distance": placement.distance,
        "percentile": percentile,
        "fit": np.array(FITS)[placement.uncertain + 2 * poor],
    }
    for name, values in model.rule.diagnostics(patients, placement.labels).items():
        columns[name] = pd.array(values, "Int64") if values.dtype.kind == "i" else values
    return pd.DataFrame({name: v for name, v in columns.items() if v is not None})


def _joined(remarks: list[np.ndarray | None]) -> np.ndarray | str:
    notes: Any = ""
    for more in (each for each in remarks if each is not None):
        notes = np.where((notes != "") & (more != ""), notes + ("; " + more), notes + more)
    return notes
