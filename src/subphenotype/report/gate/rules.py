"""The kinds of column that count patients, and what is withheld of each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.privacy import Withheld, is_small
from subphenotype.core.suppression import coarsened, suppressed
from subphenotype.report.gate.sizes import Sizes

# Numbers that say what a row is about, and count nobody.
KEYS = frozenset(
    {"cluster", "cluster_a", "cluster_b", "predicted", "matched", "other_matched", "reference"}
    | {"k", "run", "time", "start", "end", "landmark", "rank", "df", "level", "cause", "event"}
)


class Sheet:
    """One solution's rows of a table: the ``full`` ones, and the copy that is ``shown``.

    A withheld count is shown as :class:`Withheld`, and any other withheld figure as NaN.
    """

    def __init__(self, full: pd.DataFrame, sizes: Sizes) -> None:
        self.full, self.shown, self.sizes = full, full.copy(), sizes
        self.suppressed = np.zeros(len(full), dtype=bool)
        clusters = full["cluster"] if "cluster" in full else pd.Series(np.nan, full.index)
        self.clusters = clusters = clusters.astype(object)
        self.size = clusters.map(sizes.counts).to_numpy(dtype=float, na_value=np.nan)
        self.size_hidden = clusters.isin(sizes.counts.index[sizes.hidden]).to_numpy()

    def numbers(self, name: str) -> FloatArray:
        """A column; all NaN if this table lacks it."""
        if name not in self.full:
            return np.full(len(self.full), np.nan)
        return pd.to_numeric(self.full[name]).to_numpy(dtype=float, na_value=np.nan)

    def groups(self, names: tuple[str, ...]) -> list[IntArray]:
        """The positions of the rows that agree in these columns."""
        if not (present := [name for name in names if name in self.full]):
            return [np.arange(len(self.full))]
        return list(self.full[present].astype(str).fillna("").groupby(present).indices.values())

    def tells_a_few(self, counts: FloatArray) -> BoolArray:
        """Whether a count is small, or falls only a little short of its cluster or the cohort."""
        short = is_small(self.size - counts) | is_small(self.sizes.patients - counts)
        return is_small(counts) | short

    def withhold(self, name: str, rows: BoolArray) -> None:
        """Put words in place of a count."""
        counts = self.numbers(name)
        if (rows := rows & ~np.isnan(counts)).any():
            sizes, column = self.clusters.map(self.sizes.shown), self.shown[name].astype(object)
            is_size = self.size_hidden & (counts == self.size)
            column[rows] = [
                sizes.iloc[at] if is_size[at] else Withheld.instead_of(counts[at])
                for at in np.flatnonzero(rows)
            ]
            self.shown[name] = column
            self.suppressed |= rows

    def blank(self, names: tuple[str, ...], rows: BoolArray) -> None:
        for name in names:
            if (found := rows & ~np.isnan(self.numbers(name))).any():
                column = self.shown[name]
                whole = pd.api.types.is_integer_dtype(column)
                self.shown[name] = (column.astype("Int64") if whole else column).mask(found)
                self.suppressed |= found

    def coarsen(self, names: tuple[str, ...], rows: BoolArray, patients: FloatArray) -> None:
        """Round the shares whose number of ``patients`` is withheld."""
        for name in names:
            if rows.any() and name in self.full:
                shares = self.shown[name].to_numpy(dtype=float, na_value=np.nan)
                self.shown[name] = np.where(rows, coarsened(shares, patients), shares)
                self.suppressed |= rows


class CountRule(ABC):
    """Declares some columns of a table, and withholds what they would give away."""

    @abstractmethod
    def apply(self, sheet: Sheet) -> None: ...


@dataclass(frozen=True)
class Count(CountRule):
    """Patients of the row's cluster, or of the cohort; and the ``shares`` made from them."""

    name: str
    shares: tuple[str, ...] = ()

    def apply(self, sheet: Sheet) -> None:
        counts = sheet.numbers(self.name)
        rows = sheet.tells_a_few(counts) | (sheet.size_hidden & (counts <= sheet.size))
        sheet.withhold(self.name, rows)
        sheet.blank(self.shares, rows)
        if is_small(sheet.sizes.patients - (assigned := sheet.sizes.counts.sum())):
            sheet.coarsen(self.shares, counts == sheet.size, np.full(len(counts), assigned))


@dataclass(frozen=True)
class Cells(CountRule):
    """The cells of a cross-table, in long form.

    Attributes
    ----------
    sums : for each kind of total that a reader can know, the columns that its cells agree in.
    shares : the columns that would give a cell's count away.
    of : the column of the patients among whom a cell counts. The rest are as telling as it is.
    """

    name: str
    sums: tuple[tuple[str, ...], ...] = ()
    shares: tuple[str, ...] = ()
    of: str = ""

    def apply(self, sheet: Sheet) -> None:
        counts, among = sheet.numbers(self.name), sheet.numbers(self.of)
        few = is_small(counts) | is_small(among - counts)
        sums = [cells for names in self.sums for cells in sheet.groups(names)]
        rows = suppressed(counts, sums, few | (sheet.size_hidden & (not self.of) & (counts > 0)))
        sheet.blank(self.shares, rows)
        unknown = (sheet.size_hidden | sheet.tells_a_few(among)) & ~np.isnan(counts + among)
        sheet.coarsen(self.shares, unknown, among)
        sheet.withhold(self.name, rows | unknown)


@dataclass(frozen=True)
class Shares(CountRule):
    """Shares of the row's cluster, or else of the cohort; if several, they add up to 1."""

    names: tuple[str, ...]

    def apply(self, sheet: Sheet) -> None:
        patients = np.where(np.isnan(sheet.size), sheet.sizes.patients, sheet.size)
        counts = np.rint(np.array([sheet.numbers(name) for name in self.names]) * patients)
        few = is_small(patients - counts) | (sheet.size_hidden & (counts > 0))
        parts = [np.arange(len(self.names))]
        hidden = np.zeros_like(few)
        for row in range(len(patients)):
            hidden[:, row] = suppressed(counts[:, row], parts, few[:, row])
        for name, rows in zip(self.names, hidden, strict=True):
            sheet.blank((name,), rows)


@dataclass(frozen=True)
class LevelShares(CountRule):
    """A ``mean`` that is a share of ``n`` patients where the row has a ``level``."""

    prefix: str = ""

    def apply(self, sheet: Sheet) -> None:
        n, mean, sd = (f"{self.prefix}{name}" for name in ("n", "mean", "sd"))
        among, is_level = sheet.numbers(n), (sheet.full["level"].fillna("") != "").to_numpy()
        counts = np.where(is_level, np.rint(among * sheet.numbers(mean)), np.nan)
        few = is_small(among - counts) | (is_level & sheet.size_hidden)
        sums = [*sheet.groups(("variable", "cluster")), *sheet.groups(("variable", "level"))]
        unknown = sheet.tells_a_few(among) & is_level
        sheet.blank((mean, sd, "smd"), suppressed(counts, sums, few) | unknown)


@dataclass(frozen=True)
class Rates(CountRule):
    """Estimates without their counts. An exact rate gives away the size of its cluster."""

    def apply(self, sheet: Sheet) -> None:
        rows = sheet.size_hidden & (sheet.full["measure"] == "rate").to_numpy()
        sheet.coarsen(("estimate", "lower", "upper"), rows, sheet.size)


@dataclass(frozen=True)
class Smallest(CountRule):
    """The size of some solution's smallest cluster, or with ``share`` its share of the cohort."""

    name: str
    shares: tuple[str, ...] = ()
    share: bool = False

    def apply(self, sheet: Sheet) -> None:
        sizes = sheet.sizes
        counts = np.rint(sheet.numbers(self.name) * (sizes.patients if self.share else 1))
        rows = is_small(counts) | np.isin(counts, sizes.counts[sizes.hidden])
        sheet.blank((self.name, *self.shares), rows)


@dataclass(frozen=True)
class Never(CountRule):
    """Columns that are some patient's own values, or near them."""

    names: tuple[str, ...]

    def apply(self, sheet: Sheet) -> None:
        sheet.blank(self.names, np.ones(len(sheet.full), dtype=bool))


@dataclass(frozen=True)
class Flow(CountRule):
    """The patients left after each step. A few left out would follow from those either side."""

    def apply(self, sheet: Sheet) -> None:
        patients, few = sheet.numbers("patients"), is_small(sheet.numbers("left_out"))
        # The cohort's own size is on every page, so the other side of the step is withheld.
        sides = np.r_[patients[few], patients[np.roll(few, -1)]]
        rows = np.isin(patients, sides[sides != sheet.sizes.patients]) | is_small(patients)
        changed = (sheet.numbers("left_out") > 0) & (rows | np.r_[False, rows[:-1]])
        sheet.withhold("patients", rows)
        sheet.withhold("left_out", few | changed)


@dataclass(frozen=True)
class Undeclared(CountRule):
    """For a table that declares nothing: any column of whole numbers may count patients."""

    def apply(self, sheet: Sheet) -> None:
        figures = figures_of(sheet.full)
        for name in figures:
            counts = sheet.numbers(name)
            if (np.nan_to_num(counts) % 1 == 0).all():
                rows = suppressed(counts, sheet.groups(()), sheet.size_hidden)
                sheet.blank(figures, rows)


def figures_of(table: pd.DataFrame) -> tuple[str, ...]:
    """The columns of numbers, other than those that say what a row is about."""
    return tuple(name for name in table.select_dtypes("number") if name not in KEYS)
