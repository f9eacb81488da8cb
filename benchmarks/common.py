"""Printing that the benchmarks share."""

import os
import platform
from importlib.metadata import version

import pandas as pd

CLAIMS = ("overlapping", "distinct")  # the verdicts that claim subgroups


def show(title: str, table: pd.DataFrame) -> None:
    """Print a Markdown table, as the performance page has them."""
    cells = table.map(lambda v: "" if pd.isna(v) else f"{v:.3g}" if isinstance(v, float) else v)
    rows = [list(table.columns), ["---"] * table.shape[1], *cells.to_numpy().tolist()]
    print(f"\n### {title}\n", *(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n")


def machine() -> str:
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    hardware = f"{os.cpu_count()} cores, {platform.machine()}"
    return f"{hardware}, Python {platform.python_version()}, {packages}"
