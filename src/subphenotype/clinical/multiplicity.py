"""The one table of tests, ``tests.csv``."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

COLUMNS = ["analysis", "variable", "test", "cause", "statistic", "df", "p_value", "p_adjusted"]


def as_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """``rows`` in the table's columns, then their own, adjusted by Benjamini and Hochberg.

    A family is one ``analysis``, across its variables and solutions.
    """
    first = [*rows.columns.intersection(["solution"]), *COLUMNS]
    table = rows.reindex(columns=[*first, *rows.columns.difference(first, sort=False)])
    table["p_adjusted"] = np.nan
    for _, family in table.dropna(subset="p_value").groupby("analysis")["p_value"]:
        table.loc[family.index, "p_adjusted"] = false_discovery_control(family)
    return table
