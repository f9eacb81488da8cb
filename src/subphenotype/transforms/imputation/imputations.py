"""A cohort's imputations, as a sequence of tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, overload

import numpy as np
import pandas as pd

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.eligibility import LEAST_OBSERVED, placeable, reasons_unplaced
from subphenotype.core.errors import quoted, require
from subphenotype.core.executor import serial_blas
from subphenotype.core.result import Result
from subphenotype.core.table import Table
from subphenotype.transforms.imputation.draws import DONORS
from subphenotype.transforms.imputation.equations import ITERATIONS, Equations, filled


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Result, Sequence[Table]):
    """Completed copies of a cohort. Only the imputed cells are stored; a table is made on demand.

    Attributes
    ----------
    cohort : the table as it was given.
    incomplete : the part of it that was imputed, with its gaps.
    rows : where that part's patients are in ``cohort``.
    cells : (imputations, gaps) values, column by column.
    courses : (chains, iterations, incomplete columns, 2) mean and SD of the imputed values. There
        are no chains behind imputations made elsewhere.
    """

    cohort: Table
    incomplete: Table
    rows: IntArray
    cells: FloatArray
    courses: FloatArray

    def __len__(self) -> int:
        return len(self.cells)

    @overload
    def __getitem__(self, at: int) -> Table: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: int | slice) -> Table | Self:
        if isinstance(at, slice):
            return replace(self, cells=self.cells[at])
        return self.incomplete.with_values(filled(self.incomplete.values, self.cells[at]))

    @property
    def left_out(self) -> dict[str, str]:
        """For each column that is in none of the tables, the reason."""
        return self.incomplete.left_out

    @property
    def patients_left_out(self) -> pd.DataFrame:
        """The ``id`` of each patient who is in none of the tables, and the ``reason``."""
        rest = self.cohort.take(np.delete(np.arange(len(self.cohort)), self.rows))
        rest = rest.without(list(self.left_out), "")
        return pd.DataFrame({"id": rest.ids, "reason": reasons_unplaced(rest, "use")})

    def tables(self) -> dict[str, pd.DataFrame]:
        gaps = np.isnan(self.incomplete.values).sum(axis=0)
        return {"imputation": pd.DataFrame({"variable": self.incomplete.schema.names, "n": gaps})}

    def headline(self) -> str:
        return f"{len(self):,} imputations. Left out: {quoted(self.left_out)}."


def impute(
    cohort: Table | pd.DataFrame,
    m: int = 20,
    seed: int = 0,
    jobs: int | None = None,
    *,
    iterations: int = ITERATIONS,
) -> Imputations:
    """Complete a cohort's features ``m`` times by chained equations.

    Only features take part, so outcomes never do. A column or patient too empty to impute is left
    out, and named in ``left_out`` or ``patients_left_out``.

    Examples
    --------
    >>> frame = pd.DataFrame({"age": np.arange(40.5, 70), "bili": np.arange(30) / 7})
    >>> frame.loc[3, "bili"] = None
    >>> [int(table.frame["bili"].count()) for table in impute(frame, m=3)]
    [30, 30, 30]
    """
    table = Table(cohort) if isinstance(cohort, pd.DataFrame | np.ndarray) else cohort
    require_features(table)
    incomplete, rows = imputable(table)
    with serial_blas():
        equations = Equations.of(incomplete.values, [column.kind for column in incomplete.schema])
        return Imputations(table, incomplete, rows, *equations.chains(m, iterations, seed, jobs))


def require_features(data: object) -> None:
    """Refuse data that has no cells to impute."""
    require(
        isinstance(data, Table) and data.for_methods is data,
        "Imputation needs a table of features with a row per patient, not trajectories or a "
        "matrix of distances. Leave out --imputations.",
    )


def imputable(table: Table) -> tuple[Table, IntArray]:
    """The table without the columns and patients that are too empty, and the rows that it keeps."""
    n = len(table)
    rows = np.arange(n)
    while True:  # leaving out patients may empty a column, and the other way round
        counts = (~np.isnan(table.values)).sum(axis=0)
        few = counts < min(max(LEAST_OBSERVED * len(table), DONORS), len(table))
        for count in np.unique(counts[few]):
            names = [name for name, c in zip(table.schema.names, counts, strict=True) if c == count]
            counts = counts[counts != count]
            table = table.without(names, f"too empty to impute ({count:,} of {n:,} observed)")
        require(len(table.schema), "Every feature is too empty to impute. Choose fuller ones.")
        if (kept := placeable(table, "use")).all():
            return table, rows
        table, rows = table.take(kept), rows[kept]
