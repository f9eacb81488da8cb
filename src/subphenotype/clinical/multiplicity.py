"""The one table of tests, ``tests.csv``."""

import numpy as np
import pandas as pd

COLUMNS = ["analysis", "variable", "test", "cause", "statistic", "df", "p_value", "p_adjusted"]


def as_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """``rows`` in the table's columns, then their own, adjusted by Benjamini and Hochberg.

    A family is one ``analysis``, across its variables and solutions.
    """
    first = [*rows.columns.intersection(["solution"]), *COLUMNS]
    table = rows.reindex(columns=[*first, *rows.columns.difference(first, sort=False)])
    table["p_adjusted"] = np.nan
    for _, family in table.dropna(subset="p_value").groupby("analysis")["p_value"]:
        falling = family.sort_values(ascending=False)  # scipy.stats takes long to load for this
        scaled = falling * len(family) / np.arange(len(family), 0, -1)
        table.loc[falling.index, "p_adjusted"] = scaled.cummin()
    return table
