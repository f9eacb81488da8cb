"""A cohort's imputations as a sequence of tables, with their diagnostics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, overload

import numpy as np
import pandas as pd
from scipy.special import fdtri

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.errors import Message, plural, quoted
from subphenotype.core.privacy import least_pooled
from subphenotype.core.result import Result
from subphenotype.data.eligibility import MIN_OBSERVED
from subphenotype.data.schema import Column, Kind
from subphenotype.data.table import ImputedCells, Table

SETTLED = 1.2  # R-hat (Brooks and Gelman, 1998)
QUANTILES = {"p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9}
_FALSE_ALARMS = 0.01

TOO_EMPTY = "too empty to impute"
_TOO_EMPTY_CODE = "too_empty"
NOTHING_MISSING = "The cohort has no missing values, so there was nothing to impute."
_MAX_COMPARED = 200_000  # imputed values of one column


def r_hat(courses: FloatArray) -> FloatArray:
    """Per column, the larger potential scale reduction of its mean and SD (Gelman and Rubin, 1992).

    It is NaN with fewer than two chains or iterations, and 1 where nothing varies.
    """
    chains, n, columns, _ = courses.shape
    if min(chains, n) < 2:
        return np.full(columns, np.nan)
    within = courses.var(axis=1, ddof=1).mean(axis=0)
    total = (n - 1) / n * within + courses.mean(axis=1).var(axis=0, ddof=1)
    varies = np.ptp(courses, axis=1).any(axis=0)
    return np.sqrt(np.divide(total, within, out=np.ones_like(total), where=varies)).max(axis=1)


def r_hat_limit(courses: FloatArray) -> float:
    """``SETTLED``, or what chance would give some column of so few chains, if that is more."""
    chains, n, columns, statistics = courses.shape
    if min(chains, n) < 2 or not columns:
        return SETTLED
    ratio = fdtri(chains - 1, chains * (n - 1), 1 - _FALSE_ALARMS / (columns * statistics))
    return max(SETTLED, float(np.sqrt((n - 1 + ratio) / n)))


def compared(
    column: Column, observed: FloatArray, imputed: FloatArray
) -> list[tuple[str, float, float]]:
    """Quantiles, or the share of each level that enough patients have: observed, then imputed."""
    if not column.levels:
        both = [np.quantile(values, [*QUANTILES.values()]) for values in (observed, imputed)]
        return list(zip(QUANTILES, *both, strict=True))
    seen, drawn = (
        np.bincount(values.ravel().astype(int), minlength=len(column.levels))
        for values in (observed, imputed)
    )
    return [
        (level, seen[at] / observed.size, drawn[at] / imputed.size)
        for at, level in enumerate(column.levels)
        if seen[at] >= least_pooled()
    ]


def without_empty_columns(table: Table, names: list[str], how_empty: str) -> Table:
    """The table with these columns left out as too empty, for :func:`too_empty` to name."""
    return table.without(names, Message(f"{TOO_EMPTY} ({how_empty})", code=_TOO_EMPTY_CODE))


def too_empty(cohort: Table) -> list[str]:
    """The warning that names the columns left out as too empty, if there are any."""
    codes = {name: getattr(why, "code", None) for name, why in cohort.left_out.items()}
    names = [name for name, code in codes.items() if code == _TOO_EMPTY_CODE]
    return [f"Left out as {TOO_EMPTY}: {quoted(names)}."] if names else []


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Result, Sequence[Table]):
    """Completed copies of a cohort. Only the imputed cells are stored; a table is made on demand.

    Attributes
    ----------
    cohort : Table
        Every patient, with the columns that were not too empty.
    rows : ndarray of int
        The positions of the patients who were not too empty.
    cells : ndarray of shape (imputations, missing values)
        The values imputed for those patients, column by column.
    courses : ndarray of shape (chains, iterations, incomplete columns, 2)
        The mean and SD of the imputed values. There are no chains behind imputations made
        elsewhere.
    """

    cohort: Table
    rows: IntArray
    cells: FloatArray
    courses: FloatArray = field(default_factory=lambda: np.empty((0, 0, 0, 2)))

    def __len__(self) -> int:
        return len(self.cells)

    @overload
    def __getitem__(self, at: int) -> Table: ...
    @overload
    def __getitem__(self, at: slice) -> Self: ...
    def __getitem__(self, at: int | slice) -> Table | Self:
        if isinstance(at, slice):
            return replace(self, cells=self.cells[at])
        return self.incomplete.completed(range(len(self))[at])

    @cached_property
    def attached(self) -> Table:
        """The incomplete cohort, carrying these imputations for a method to pool across."""
        missing = np.zeros(self.cohort.values.shape, dtype=bool)
        missing[self.rows] = np.isnan(self.cohort.values)[self.rows]
        return self.cohort.with_imputed(ImputedCells.of(self.cells, missing))

    @cached_property
    def incomplete(self) -> Table:
        """The patients who are in the tables, before imputation."""
        return self.attached.take(self.rows)

    @property
    def made_elsewhere(self) -> bool:
        return bool(self.cells.size and not len(self.courses))

    @property
    def left_out(self) -> dict[str, str]:
        """For each column that is in none of the tables, its role or the reason."""
        return self.cohort.left_out

    @property
    def patients_left_out(self) -> pd.DataFrame:
        """The ``id`` of each patient who is in none of the tables, and the ``reason``."""
        rest = self.cohort.take(np.delete(np.arange(len(self.cohort)), self.rows))
        counts, width = (~np.isnan(rest.values)).sum(axis=1), len(rest.schema)
        reasons = [f"{TOO_EMPTY}: {count} of {width} features observed" for count in counts]
        return pd.DataFrame({"id": rest.ids, "reason": reasons})

    @cached_property
    def columns(self) -> pd.DataFrame:
        """Per incomplete column: its missing values, the ``model`` that filled them, and R-hat."""
        rows = [
            (c.name, c.title, str(c.kind), cells.shape[1], self._model(c))
            for c, _, cells in self._by_column()
        ]
        table = pd.DataFrame(rows, columns=["variable", "title", "kind", "n_missing", "model"])
        table.insert(4, "share_missing", table["n_missing"] / len(self.rows))
        return table.assign(r_hat=r_hat(self.courses) if len(self.courses) else np.nan)

    @cached_property
    def values(self) -> pd.DataFrame:
        """Observed against imputed: a measurement's quantiles, and a category's shares.

        Like ``chains``, it leaves out a column with so few missing values that they would show.
        """
        rows = [
            (column.name, *row)
            for column, observed, cells in self._by_column()
            if cells.shape[1] >= least_pooled()
            for row in compared(column, observed, cells[: 1 + _MAX_COMPARED // cells.shape[1]])
        ]
        return pd.DataFrame(rows, columns=["variable", "statistic", "observed", "imputed"])

    @cached_property
    def chains(self) -> pd.DataFrame:
        """The mean and SD of the imputed values after each iteration of the first chains."""
        shown = np.flatnonzero(self.columns["n_missing"][: self.courses.shape[2]] >= least_pooled())
        courses = np.moveaxis(self.courses[:, :, shown], 2, 0)
        column, chain, iteration = np.indices(courses.shape[:3]).reshape(3, -1)
        return pd.DataFrame(
            {
                "variable": self.columns["variable"].to_numpy()[shown[column]],
                "chain": chain + 1,
                "iteration": iteration + 1,
                "mean": courses[..., 0].ravel(),
                "sd": courses[..., 1].ravel(),
            }
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that can be shared; ``patients_left_out`` is not among them.

        Returns
        -------
        dict of str to DataFrame
            ``imputation``, ``imputation_values`` and, if chains were run, ``imputation_chains``.
        """
        tables = {"imputation": self.columns, "imputation_values": self.values}
        return tables | ({"imputation_chains": self.chains} if len(self.courses) else {})

    def headline(self) -> str:
        """Say what was imputed and what was left out.

        Returns
        -------
        str
            A few sentences, with any warnings.
        """
        dropped = len(self.cohort) - len(self.rows)
        if n_missing := self.cells.shape[1]:
            source = "elsewhere" if self.made_elsewhere else "by chained equations"
            sentences = [
                f"{plural(n_missing, 'missing value')} in {plural(len(self.columns), 'column')} "
                f"({n_missing / self.incomplete.values.size:.1%} of all) "
                f"{'were' if n_missing > 1 else 'was'} imputed {plural(len(self), 'time')} "
                f"{source}."
            ]
        elif dropped or too_empty(self.cohort):
            sentences = ["No other value is missing."]
        else:
            sentences = [NOTHING_MISSING]
        if dropped:
            sentences.append(
                f"Left out, with under {MIN_OBSERVED:.0%} of their features observed: "
                f"{plural(dropped, 'patient')}."
            )
        return " ".join([*sentences, *self.warnings()])

    def warnings(self) -> list[str]:
        """Warn of the columns that were left out, and of those whose chains disagree.

        Returns
        -------
        list of str
            The warnings, if any.
        """
        warnings = too_empty(self.cohort)
        if unsettled := [*self.columns["title"][self.columns["r_hat"] > r_hat_limit(self.courses)]]:
            warnings.append(
                f"The imputations of {quoted(unsettled)} mix slowly, as happens when near-copies "
                "are missing together. Exclude the copies, or impute with more iterations."
            )
        return warnings

    def _by_column(self) -> Iterator[tuple[Column, FloatArray, FloatArray]]:
        """Each incomplete column, its observed values and its (imputations, missing) cells."""
        start = 0
        for column, values in zip(self.cohort.schema, self.incomplete.values.T, strict=True):
            observed = values[~np.isnan(values)]
            if n_missing := len(values) - len(observed):
                yield column, observed, self.cells[:, start : start + n_missing]
                start += n_missing

    def _model(self, column: Column) -> str:
        if self.made_elsewhere:
            return "made elsewhere"
        nominal = column.kind is Kind.NOMINAL
        return "discriminant analysis" if nominal else "predictive mean matching"
