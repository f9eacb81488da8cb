"""The profile table as a file: CSV, or a page whose table can be pasted into a manuscript."""

from os import PathLike
from pathlib import Path

import pandas as pd

from subphenotype.core.errors import require
from subphenotype.io.atomic import atomic_write
from subphenotype.io.table_writers import write_csv
from subphenotype.report.page import template


def write_profile_table(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write :meth:`Profile.manuscript` in the format that the name of ``path`` ends in."""
    suffix = Path(path).suffix.lower()
    require(suffix in (".csv", ".html"), f"The table's file ends in .csv or .html, not as {path}.")
    if suffix == ".csv":
        write_csv(table, path)
        return
    groups = list(table.loc[:, "summary":"missing"].columns[1:-1])
    page = template("profile_table.html").render(
        groups=groups,
        rows=table.to_dict("records"),
        withheld="suppressed" in table and table["suppressed"].any(),
    )
    with atomic_write(path) as stream:
        stream.write(page.encode(errors="replace"))
