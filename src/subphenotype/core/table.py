"""A cohort with one row per patient."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray, frozen
from subphenotype.core.data import Data
from subphenotype.core.errors import InputError
from subphenotype.core.imputed import ImputedCells
from subphenotype.core.origin import ASKED, Origin
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.parsing.cast import Cast, matches
from subphenotype.core.parsing.conforming import read_by_schema
from subphenotype.core.parsing.covariates import declarations, read_covariates
from subphenotype.core.parsing.features import read
from subphenotype.core.parsing.reading import Reading
from subphenotype.core.parsing.source import Criterion, Source
from subphenotype.core.roles import Roles
from subphenotype.core.schema import Schema
from subphenotype.core.summary import decoded, make_up, summarise

if TYPE_CHECKING:
    from subphenotype.core.trajectories import Trajectories

_COLUMNS_SHOWN = 40


class Table(Data):
    """Features as numbers, with the schema that says what they mean.

    Parameters
    ----------
    frame : a DataFrame or 2-D array with a row per patient. It is copied, never changed.
    **roles : the fields of :class:`Roles`, such as ``id``, ``features`` and ``missing_codes``.

    Attributes
    ----------
    values : (patients, features) read-only array; NaN is missing, categories are level positions.
    left_out : for each column that is not a feature, the reason.
    notes : what reading changed or noticed, in plain words.
    warnings : what the reader of a report must be told first.
    remarks : per patient, what could not be used (an unseen level), or "".
    cast : the roles, matched to the columns: which are outcomes, the site, and so on.
    pairs : the user's own distances between the patients, which methods see in the table's place.
    trajectories : those that the table sums up, which methods likewise see in its place.
    imputed : values for its gaps, from several imputations.

    Examples
    --------
    >>> frame = pd.DataFrame({"id": ["a", "b", "c"], "bili": [0.7, 1.4, None]})
    >>> Table(frame, id="id").schema.names
    ('bili',)
    """

    schema: Schema
    values: FloatArray
    left_out: dict[str, str]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    remarks: np.ndarray | None = None
    cast: Cast | None = None
    pairs: Pairwise | None = None
    trajectories: "Trajectories | None" = None
    imputed: ImputedCells | None = None

    _origin: Origin | None = None
    _as_read = False

    def __init__(self, frame: pd.DataFrame | np.ndarray | Source, **roles: Any) -> None:
        given = Roles.from_keywords(roles)
        self._fill(read(Source.of(frame, index=(given.id, given.group)), given).checked())

    @classmethod
    def from_reading(cls, reading: Reading) -> Self:
        """The table that a reading made, whatever problems it found."""
        table = cls.__new__(cls)
        table._fill(reading)
        return table

    def _fill(self, reading: Reading) -> None:
        self.schema, self.cast, self.left_out = reading.schema, reading.cast, reading.left_out
        self.ids, self.id_column, self.groups = reading.ids, reading.id, reading.groups
        self.notes, self.warnings = tuple(reading.notes), tuple(reading.warnings)
        self.remarks = reading.remarks
        columns = reading.values
        self.values = frozen(np.stack(columns, axis=1) if columns else np.empty((len(self), 0)))
        self._origin, self._as_read = Origin(reading.source, reading.codes), True

    @classmethod
    def from_values(cls, values: FloatArray, schema: Schema | None = None) -> Self:
        """Wrap encoded values as they are; without a schema every column is continuous."""
        table = cls.__new__(cls)
        table.ids = np.arange(1, len(values) + 1)
        table.left_out = {}
        names = (f"x{j + 1}" for j in range(values.shape[1]))
        return table.with_values(np.array(values, float), schema or Schema.continuous(names))

    @classmethod
    def conform(cls, data: "pd.DataFrame | np.ndarray | Table", schema: Schema) -> "Table":
        """Read new patients by a training schema, learning nothing from them."""
        if not isinstance(data, Table):
            source = Source.of(data, index=(schema.id,))
            return cls.from_reading(read_by_schema(source, schema).checked())
        if data.schema == schema:
            return data
        source = data._source()
        named = data.id_column is not None or source.find(schema.id or "") is None
        codes = data._origin.codes if data._origin else None
        reading = read_by_schema(source, schema, codes, identify=not named)
        if named:
            reading.ids, reading.id = data.ids, data.id_column
        reading.groups, reading.cast = data.groups, data.cast
        return cls.from_reading(reading.checked())

    def _source(self) -> Source:
        """These patients' cells as given, except for features that have changed since."""
        if self._origin is None:
            return Source.of(self.frame)
        source = self._origin.cells(self._origin.whole.columns)
        if self._as_read:
            return source
        return replace(source, columns=source.columns | Source.of(self.frame).columns)

    def with_values(self, values: FloatArray, schema: Schema | None = None) -> Self:
        """The same patients, described by other values."""
        table = copy(self)
        table.values = frozen(values)
        table._as_read, table.pairs, table.trajectories, table.imputed = False, None, None, None
        if schema is not None:
            table.schema = schema
        return table

    def with_pairs(self, pairs: Pairwise) -> Self:
        """The same table, to be clustered by these distances."""
        table = copy(self)
        table.pairs = pairs
        return table

    def with_imputed(self, imputed: ImputedCells) -> Self:
        """The same table, gaps and all, with these imputations of them."""
        table = copy(self)
        table.imputed = imputed
        return table

    def completed(self, at: int) -> Self:
        """The table as one of its imputations fills it; after the last comes the first again."""
        assert self.imputed is not None
        return self.with_values(self.imputed.fill(self.values, at % len(self.imputed)))

    def standing_for(self, trajectories: "Trajectories") -> "Table":
        """The table of these trajectories' summaries, with what is known of each patient once."""
        known = self if trajectories.patients is None else trajectories.patients
        table = known.with_values(self.values, replace(self.schema, group=known.schema.group))
        table.ids, table.id_column = self.ids, self.id_column
        table.notes, table.warnings = trajectories.notes, trajectories.warnings
        table.left_out, table.remarks = trajectories.left_out, None
        table.trajectories = trajectories
        return table

    @property
    def features(self) -> Schema:
        """The columns that methods see: for trajectories, their channels."""
        return self.schema if self.trajectories is None else self.trajectories.schema

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """How these patients were selected from those read; :meth:`take` has no conditions."""
        if (records := self.trajectories) is not None:
            given, met = records.criteria, int(records.flow["patients"][0])
        elif self._origin is not None:
            given, met = self._origin.whole.criteria, len(self._origin.whole)
        else:
            return ()
        return given + (Criterion((), met - len(self)),) * (met > len(self))

    @property
    def for_methods(self) -> Data:
        return next(data for data in (self.trajectories, self.pairs, self) if data is not None)

    @property
    def matrix_kind(self) -> str:
        """What a bare matrix holds, if the columns are only its coordinates; otherwise ""."""
        if self.pairs is None or self.pairs.schema is not None:
            return ""
        return "distance" if self.pairs.ceiling is None else "similarity"

    def take(self, rows: IntArray | BoolArray) -> Self:
        table = self._identified(rows)
        table.values = frozen(self.values[rows])
        table.pairs = None if self.pairs is None else self.pairs.take(rows)
        table.trajectories = None if self.trajectories is None else self.trajectories.take(rows)
        table.imputed = None if self.imputed is None else self.imputed[rows]
        table.remarks = None if self.remarks is None else self.remarks[rows]
        table._origin = None if self._origin is None else self._origin.take(rows)
        return table

    def select(self, features: IntArray | BoolArray) -> Self:
        """The given features, by position or mask."""
        positions = np.arange(len(self.schema))[features]
        columns = tuple(self.schema.columns[j] for j in positions)
        table = self.with_values(self.values[:, positions], replace(self.schema, columns=columns))
        table.imputed = None if self.imputed is None else self.imputed[:, positions]
        table._as_read = self._as_read
        return table

    def source_column(self, name: str) -> pd.Series:
        """Any column of these patients, such as an outcome, with missing codes made NaN.

        It is float if every value is a number, and otherwise categorical, as are labelled codes.
        """
        return self.origin_of(name).column(name)

    def typed(self, name: str) -> pd.Series:
        """Any column of these patients as categorical text, spelled as it was typed."""
        return self.origin_of(name).typed(name)

    def matching(self, patterns: Sequence[str], option: str) -> list[str]:
        """The columns, features or not, that the names and globs of an ``option`` stand for."""
        return matches(self.origin_of(patterns[0]).whole, patterns, option) if patterns else []

    def covariates(self, names: Sequence[str], slopes: bool = False) -> "Table":
        """Any columns of these patients, as :func:`read_covariates` reads them."""
        origin = self.origin_of(names[0])
        source = origin.cells(self.matching(names, ASKED))
        declared = declarations(source, self.cast)
        return Table.from_reading(read_covariates(source, origin.codes, declared, slopes).checked())

    def covariates_as(self, schema: Schema) -> FloatArray:
        """The covariates of ``schema``, read by it. A table of bare values has them missing."""
        if (origin := self._origin) is None or not len(schema):
            return np.full((len(self), len(schema)), np.nan)
        source = origin.cells(origin.whole.require(n, "the model needs it") for n in schema.names)
        return np.column_stack(read_by_schema(source, schema, origin.codes).checked().values)

    def without(self, names: Sequence[str], reason: str) -> Self:
        """The table in which none of these columns is a feature, for the given ``reason``."""
        kept = np.array([name not in names for name in self.schema.names], dtype=bool)
        table = copy(self) if kept.all() else self.select(kept)
        table.left_out = self.left_out | {n: reason for n in names if n in self.schema.names}
        return table

    def origin_of(self, name: str) -> Origin:
        """The cells that the table was read from, among which column ``name`` is wanted."""
        if self._origin is None:
            raise InputError(f'This table was made from bare values; it has no column "{name}".')
        return self._origin

    @property
    def as_given(self) -> pd.DataFrame:
        """Every column of these patients as it was given, so that 007 stays 007."""
        return self.frame if self._origin is None else self._origin.as_given()

    @property
    def extremes(self) -> tuple[FloatArray, FloatArray]:
        """Each patient's lowest and highest value per feature, which here are the same."""
        return self.values, self.values

    @property
    def summary(self) -> pd.DataFrame:
        """A row per column: its role, kind, label, levels or range, and missing count."""
        if self.trajectories is not None:
            return self.trajectories.summary
        gaps = {} if self._origin is None else self._origin.gaps([*self.left_out])
        return summarise(self.schema, self.values, self.left_out, gaps)

    def headline(self) -> str:
        """The table's size and make-up in plain words."""
        if self.trajectories is not None:
            return self.trajectories.headline()
        if self.matrix_kind:
            return f"{len(self):,} patients, known only by a {self.matrix_kind} matrix."
        return make_up(self.schema, self.values, len(self.left_out))

    def __repr__(self) -> str:
        shown = self.summary.to_string(index=False, max_rows=_COLUMNS_SHOWN, max_colwidth=40)
        return f"Table of {self.headline()}\n\n{shown}"

    def _repr_html_(self) -> str:
        shown = self.summary.to_html(index=False, max_rows=_COLUMNS_SHOWN)
        return f"<p>Table of {escape(self.headline())}</p>{shown}"

    @property
    def frame(self) -> pd.DataFrame:
        """The features in their own units and levels."""
        return decoded(self.schema, self.values)
