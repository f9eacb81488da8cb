"""Messages as a results folder words them: with the command line's options, whoever wrote it."""

from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.errors import Message, worded


def folder_text(text: str) -> str:
    """Any text or message as plain text."""
    return worded(text, "command line")


def with_folder_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with each of its messages as plain text."""
    table = table.copy(deep=False)
    for at in np.flatnonzero(table.dtypes == "object"):
        column = table.iloc[:, at]
        if Message in set(map(type, column)):
            table.isetitem(at, pd.Series([*map(_cell, column)], table.index, dtype=object))
    return table


def _cell(value: Any) -> Any:
    return folder_text(value) if isinstance(value, Message) else value
