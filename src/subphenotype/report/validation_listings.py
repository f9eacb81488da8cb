"""The tables of a validation, as text."""

from typing import Any

import pandas as pd

from subphenotype.clinical.replication import Replication
from subphenotype.clinical.shift import Shift
from subphenotype.clinical.wording import NOT_SHOWN
from subphenotype.report.key import Key, shown
from subphenotype.report.listings import MOST_ROWS, Cell, Listing, Row
from subphenotype.report.wording import number, percent


def replication(found: Replication, key: Key) -> Listing:
    """The answer for each cluster, and its evidence."""
    rows: list[Row] = [
        [
            Cell(key.title(row.cluster), row.cluster),
            "not judged" if pd.isna(row.replicates) else "yes" if row.replicates else "no",
            f"{row.n:,}",
            *map(number, (row.jaccard, row.profile_correlation, row.in_group_proportion)),
        ]
        for row in found.table.head(MOST_ROWS).itertuples()
    ]
    measures = ["Jaccard", "Profile correlation", "In-group proportion"]
    headings = ["Cluster", "Replicates", "Patients", *measures]
    return Listing(headings, rows, found.partition.k, "replication", (0, 1))


def profiles(found: Shift, key: Key) -> Listing:
    """Each cluster's mean (SD) or share here, over that in training."""
    table, clusters = found.profiles, shown(found.profiles["cluster"])
    items = table.groupby(["variable", "level"], sort=False)
    rows: list[Row] = []
    for _, own in table[items.ngroup() < MOST_ROWS].groupby(["variable", "level"], sort=False):
        cells = list(own.set_index("cluster").loc[clusters].itertuples())
        title = " = ".join(filter(None, (cells[0].title, cells[0].level)))
        entries = (
            (_entry(c, c.mean, c.sd), _entry(c, c.training_mean, c.training_sd)) for c in cells
        )
        rows.append([title, *(Cell(here, note=then) for here, then in entries)])
    heads = (Cell(key.title(cluster), cluster, "training beneath") for cluster in clusters)
    return Listing(["Mean (SD), or share", *heads], rows, items.ngroups, "profile_comparison")


def _entry(cell: Any, mean: float, sd: float) -> str:
    if pd.isna(mean):
        return NOT_SHOWN
    places = 0 if cell.training_sd >= 10 else 1 if cell.training_sd >= 1 else 3
    return percent(mean) if cell.level else f"{number(mean, places)} ({number(sd, places)})"
