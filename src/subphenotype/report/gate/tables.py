"""Any table, as it may be shared."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.assignment import Assignment
from subphenotype.core.privacy import Withheld, is_small
from subphenotype.core.suppression import suppressed_sizes
from subphenotype.report.gate.declared import DECLARED
from subphenotype.report.gate.prose import without_small_counts
from subphenotype.report.gate.rules import Sheet, Undeclared, figures_of
from subphenotype.report.gate.sizes import Sizes

_SENTENCES = ("reason", "note", "statement", "finding")
_OF_THE_SEARCH = ("jaccard", "jaccard_low")  # they describe no patient, even in a small cluster
# Their clusters are not those of the row's solution, but of each k or resolution that was tried.
_OTHER_CLUSTERS = ("consensus_clusters", "resolution")


def shared_table(name: str, table: pd.DataFrame, sizes: Sizes) -> pd.DataFrame:
    """One solution's rows, for a page. A table that counts patients gains ``suppressed``."""
    rules = DECLARED.get(name, (Undeclared(),))
    if name in _OTHER_CLUSTERS:
        sizes = Sizes(sizes.counts.iloc[:0], sizes.patients)
    sheet = Sheet(table, sizes)
    for rule in rules:
        rule.apply(sheet)
    of_a_small_cluster = is_small(sheet.size)
    for column in figures_of(table) if of_a_small_cluster.any() else ():
        worded = sheet.shown[column].map(_is_withheld).to_numpy(dtype=bool)
        if column not in _OF_THE_SEARCH:
            sheet.blank((column,), of_a_small_cluster & ~worded)
    shown = sheet.shown
    for column in shown.columns.intersection(_SENTENCES):
        shown[column] = shown[column].map(
            lambda text: without_small_counts(text, sizes.patients) if type(text) is str else text
        )
    if rules or sheet.suppressed.any():
        shown["suppressed"] = sheet.suppressed | shown.get("suppressed", False)
    return shown


def shared_tables(
    tables: Mapping[str, pd.DataFrame], solutions: Mapping[str, Sizes], otherwise: Sizes
) -> dict[str, pd.DataFrame]:
    """Tables that may hold the rows of several ``solutions``."""
    shared = {}
    for name, table in tables.items():
        if "solution" not in table or table.empty or name == "candidates":
            shared[name] = shared_table(name, table, otherwise)
            continue
        each = table.reset_index(drop=True).groupby("solution", sort=False, dropna=False)
        parts = [shared_table(name, rows, solutions.get(at, otherwise)) for at, rows in each]
        shared[name] = whole = pd.concat(parts).sort_index()
        if "suppressed" in whole:
            whole["suppressed"] = whole["suppressed"].eq(True)
    return shared


def without_training_sizes(shares: pd.DataFrame, assignment: Assignment) -> pd.DataFrame:
    """An exact model's ``training_share`` would show the sizes that its own study withheld."""
    sizes = np.r_[assignment.training_noise, assignment.training_sizes]
    rows = shares["cluster"].isin(np.flatnonzero(suppressed_sizes(sizes, sizes.sum())))
    return shares.assign(
        training_share=shares["training_share"].mask(rows), suppressed=shares["suppressed"] | rows
    )


def for_files(table: pd.DataFrame) -> pd.DataFrame:
    """A shared table with a blank for each word that a page prints instead of a count."""
    table, rows = table.copy(), np.zeros(len(table), dtype=bool)
    for at in np.flatnonzero(table.dtypes == "object"):
        column = table.iloc[:, at]
        if (worded := column.map(_is_withheld).to_numpy(dtype=bool)).any():
            table.isetitem(at, column.mask(worded).convert_dtypes().array)
            rows |= worded
    if rows.any():
        table["suppressed"] = rows | table.get("suppressed", False)
    return table.infer_objects()


def _is_withheld(value: Any) -> bool:
    return isinstance(value, Withheld)
