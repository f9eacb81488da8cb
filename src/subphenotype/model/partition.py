"""Patients in groups, whoever made them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE, UNASSIGNED, IntArray, cluster_sizes
from subphenotype.core.errors import InputError, option, quoted, require
from subphenotype.core.limits import MAX_LEVELS
from subphenotype.core.names import titles_of
from subphenotype.data.base import Data
from subphenotype.data.parsing.source import Source
from subphenotype.data.parsing.spelling import alphabetical, fold, key, to_number
from subphenotype.data.table import Table
from subphenotype.model.assignment import with_names
from subphenotype.model.base import Model

_CLUSTER_COLUMNS = ("cluster", "cluster_a", "cluster_b", "predicted")


@dataclass(frozen=True, eq=False)
class Partition:
    """Labels in the numbering that every analysis expects, and what the user calls them.

    Attributes
    ----------
    labels : ndarray of shape (patients,)
        From 1 to ``k``; 0 is noise and -1 is unassigned.
    k : int
        The number of clusters.
    names : tuple of str
        A model's names for clusters 1 to ``k``, if it has any.
    own : tuple
        For groups made elsewhere, the user's label for each of 1 to ``k``.
    """

    labels: IntArray
    k: int
    names: tuple[str, ...] = ()
    own: tuple[Any, ...] = ()

    @classmethod
    def of(cls, given: Any, cohort: Data | None = None) -> "Partition":
        """From a model, a solution, a column's name, or a label for each patient.

        Blank labels are unassigned, and so is -1 among integers that are passed as such.
        """
        if isinstance(getattr(given, "partition", None), Partition):
            given = given.partition
        if isinstance(given, Model):
            labels = given.labels if cohort is None else given.labels_of(cohort)
            given = cls(labels, given.k, given.names)
        elif isinstance(given, str):
            if not isinstance(cohort, Table):
                raise InputError(f'Pass the labels themselves, such as frame["{given}"].')
            given = cls._of_texts(cohort.source.typed(given), f'The column "{given}"')
        elif not isinstance(given, Partition):
            given = cls._of_values(getattr(given, "labels", given))
        require(
            cohort is None or len(cohort) == len(given.labels),
            f"There are {len(given.labels):,} labels for {len(cohort or ()):,} patients.",
            "Give one for each.",
        )
        return given

    @classmethod
    def _of_values(cls, given: Any) -> Self:
        require(np.ndim(given) == 1, "Give one label for each patient, a model or a column's name.")
        values = pd.Series(given).reset_index(drop=True)
        column = Table(Source.of(values.to_frame("labels")), exclude="labels").source.typed(
            "labels"
        )
        if values.dtype.kind not in "iu":
            return cls._of_texts(column, "The array of labels")
        found = cls._of_texts(column.mask(column == str(UNASSIGNED)), "The array of labels")
        return replace(found, own=tuple(map(int, found.own)))

    @classmethod
    def _of_texts(cls, texts: pd.Series, place: str) -> Self:
        """Spellings that differ only in case or spacing are one group, under the commonest."""
        counts = texts.value_counts()
        commonest: dict[str, str] = {}
        for text in counts.index[counts > 0]:
            commonest.setdefault(fold(text), text)
        own = alphabetical(list(commonest.values()))
        require(own, f"{place} has no label in it.", "Choose the column that holds the groups.")
        require(
            len(own) <= MAX_LEVELS,
            f"{place} has {len(own):,} different labels; the limit is {MAX_LEVELS}.",
            "Choose the column that holds the groups, or merge the rare ones.",
        )
        if all(to_number(text) is not None for text in own):
            own.sort(key=lambda text: to_number(text) or 0)
        number = {fold(text): at for at, text in enumerate(own, 1)}
        numbers = [number.get(fold(text), UNASSIGNED) for text in texts.cat.categories]
        return cls(np.array([*numbers, UNASSIGNED])[texts.cat.codes], len(own), own=tuple(own))

    @property
    def sizes(self) -> IntArray:
        return cluster_sizes(self.labels, self.k)

    @property
    def clusters(self) -> IntArray:
        """The labels in use, noise among them."""
        return np.flatnonzero(np.bincount(self.labels[self.labels >= NOISE]))

    @property
    def titles(self) -> tuple[str, ...]:
        """What figures call clusters 1 to k."""
        words = (t if to_number(t) is None else f"Group {t}" for t in map(str, self.own))
        return tuple(words) or titles_of(self.names, self.k)

    @property
    def largest(self) -> int:
        return int(self.sizes.argmax()) + 1

    def title(self, cluster: int) -> str:
        return "Noise" if cluster == NOISE else self.titles[cluster - 1]

    def number_of(self, reference: str) -> int:
        """The number of the cluster that has this label, number or name."""
        labels = [str(label) for label in self.own or range(1, self.k + 1)]
        for texts in (labels, self.titles):
            if key(reference) in (keys := [key(text) for text in texts]):
                return keys.index(key(reference)) + 1
        raise InputError(
            f"{option('reference', reference, quote=True)} is none of the clusters, "
            f"{quoted(labels, 12)}."
        )

    def in_own_labels(self, numbers: pd.Series) -> pd.Series:
        """Cluster numbers as the user knows them."""
        if not self.own:
            return numbers
        return numbers.map(pd.Series(self.own, range(1, self.k + 1), dtype=object))

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """``table`` with the user's labels in place of cluster numbers, or names beside them."""
        own = {name: self.in_own_labels(table[name]) for name in _CLUSTER_COLUMNS if name in table}
        return with_names(table.assign(**own), self.names)
