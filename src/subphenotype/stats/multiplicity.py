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
        table.loc[family.index, "p_adjusted"] = benjamini_hochberg(family)
    return table


def benjamini_hochberg(p_values: pd.Series) -> pd.Series:
    """Adjusted p-values, which control the false discovery rate (Benjamini and Hochberg, 1995).

    SciPy has the same, but importing ``scipy.stats`` would slow a short command by a tenth.
    """
    falling = p_values.sort_values(ascending=False)
    scaled = falling * len(falling) / np.arange(len(falling), 0, -1)
    return scaled.cummin().reindex(p_values.index)
