"""Patients described by their distances to one another."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from subphenotype._kernels.distances import gather
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray, frozen
from subphenotype.core.errors import require
from subphenotype.core.limits import require_memory
from subphenotype.data.base import Data
from subphenotype.data.matrices import MatrixKind, TrainingMatrix, checked_square, row_names
from subphenotype.data.schema import Schema

_BLOCK_CELLS = 2**20


class Dissimilarity(Protocol):
    """A fitted distance."""

    def between(self, new: Any, reference: Any) -> FloatArray:
        """(new, reference) distances."""


@runtime_checkable
class AllPairsDistance(Protocol):
    """A distance that has its own quicker way to every pair, in single precision."""

    def square(self, data: Any) -> FloatArray: ...

    def condensed(self, data: Any) -> FloatArray: ...


class Pairwise(Data):
    """Distances between patients: a bare matrix, or (:meth:`of`) computed when first needed.

    Parameters
    ----------
    matrix : array or DataFrame
        Square, or condensed in SciPy's order. A DataFrame's index gives the ids.
    kind : {"distance", "similarity"}, default="distance"
        What it holds for each pair.

    Attributes
    ----------
    positions : ndarray of shape (patients,)
        Each patient's row in the whole cohort, which every subset shares.
    distance : Dissimilarity or None
        The fitted distance; None for a bare matrix.
    ceiling : float or None
        Set where the distances are ``ceiling`` minus a similarity, as 1 minus a correlation.
    """

    positions: IntArray
    distance: Dissimilarity | None = None
    ceiling: float | None = None
    _cohort: Any = None
    _matrix: FloatArray | None = None

    def __init__(self, matrix: ArrayLike | pd.DataFrame, kind: MatrixKind = "distance") -> None:
        square, self.ceiling = checked_square(matrix, kind)
        self._matrix = frozen(square, None)
        self.ids, self.id_column = row_names(matrix, len(square))
        self.positions = np.arange(len(self._matrix), dtype=np.int64)

    @classmethod
    def of(cls, points: Data, distance: Dissimilarity, square: FloatArray | None = None) -> Self:
        """The patients of ``points`` under a fitted distance, with their ``square`` if known."""
        pairs = cls.__new__(cls)
        pairs._matrix = None if square is None else frozen(square, None)
        pairs._cohort, pairs.distance, pairs.ids = points, distance, points.ids
        pairs.ceiling = getattr(distance, "ceiling", None)
        pairs.id_column, pairs.groups = points.id_column, points.groups
        pairs.exclusions = points.exclusions
        pairs.positions = np.arange(len(points), dtype=np.int64)
        return pairs

    @property
    def cohort_size(self) -> int:
        """The number of patients that ``positions`` refer to."""
        return len(self._cohort if self._matrix is None else self._matrix)

    @property
    def points(self) -> Any:
        """The patients' own values; ``None`` for a bare matrix."""
        if self._cohort is None or self._is_whole:
            return self._cohort
        return self._cohort.take(self.positions)

    @property
    def schema(self) -> Schema | None:
        """The schema of ``points``, if they have one."""
        return getattr(self._cohort, "schema", None)

    @property
    def square(self) -> FloatArray:
        """The (patients, patients) matrix. The whole cohort's is kept for subsets to index."""
        if not self._is_whole:
            return self.to(self.positions)
        if self._matrix is None:
            self._matrix = self._computed(float)
        return self._matrix

    @property
    def condensed(self) -> FloatArray:
        """The distances above the diagonal, row by row, as ``scipy.spatial.distance.pdist``."""
        if self._matrix is None and isinstance(self.distance, AllPairsDistance):
            return self.distance.condensed(self.points)
        n = len(self)
        condensed = allocate((condensed_index(n, n - 1, n),), float)
        for rows in row_blocks(n, n):
            block = self.take(np.arange(n)[rows]).to(self.positions[rows.start :])
            for offset, row in enumerate(block):
                start = condensed_index(n, rows.start + offset, rows.start + offset + 1)
                condensed[start : start + len(row) - offset - 1] = row[offset + 1 :]
        return condensed

    def kept(self) -> Self:
        """These patients, with their distances computed once, in single precision."""
        if self._matrix is not None:
            return self
        pairs = copy(self)
        if not self._is_whole:
            pairs._cohort, pairs.positions = self.points, np.arange(len(self), dtype=np.int64)
        pairs._matrix = self._computed(np.float32)
        return pairs

    def to(self, positions: IntArray, dtype: DTypeLike = float) -> FloatArray:
        """The distances from these patients to those at ``positions`` in the whole cohort."""
        columns = np.array(positions, dtype=np.int64)
        require(
            ((columns >= 0) & (columns < self.cohort_size)).all(),
            f"These distances are between {self.cohort_size:,} patients only.",
        )
        out = allocate((len(self), len(columns)), dtype)
        if self._matrix is not None:
            gather(self._matrix, self.positions, columns, out)
        elif self.distance is not None:
            reference = self._cohort.take(columns)
            for rows in row_blocks(len(self), len(columns)):
                own = self.positions[rows]
                out[rows] = self.distance.between(self._cohort.take(own), reference)
                out[rows][own[:, None] == columns] = 0
        return out

    def _computed(self, dtype: DTypeLike) -> FloatArray:
        if isinstance(self.distance, AllPairsDistance):
            return frozen(self.distance.square(self.points), None)
        return frozen(self.to(self.positions, dtype), dtype)

    def checksum(self, positions: IntArray) -> float:
        """A number that tells cohorts apart, from everyone's distances to ``positions``."""
        everyone = copy(self)
        everyone.ids = everyone.positions = np.arange(self.cohort_size, dtype=np.int64)
        if (reasons := getattr(self._cohort, "exclusions", None)) is not None:
            everyone.ids = everyone.positions = everyone.positions[reasons == ""]
        return float((everyone.positions + 1) @ everyone.to(positions).sum(axis=1))

    def take(self, rows: IntArray | BoolArray) -> Self:
        """The given patients, in the given order.

        Parameters
        ----------
        rows : array of int or bool
            Positions, or a mask with an entry per patient.

        Returns
        -------
        Pairwise
            Those patients alone.
        """
        subset = self._identified(rows)
        subset.positions = self.positions[rows]
        return subset

    def keeping_columns(self, names: Iterable[str]) -> Self:
        if self._cohort is None:
            return self
        kept = copy(self)
        kept._cohort = self._cohort.keeping_columns(names)
        return kept

    def __repr__(self) -> str:
        return f"<Pairwise: distances between {len(self):,} patients>"

    @property
    def _is_whole(self) -> bool:
        n = self.cohort_size
        return len(self) == n and np.array_equal(self.positions, np.arange(n))


class DistancesToTraining(Data):
    """New patients for a model of a bare matrix: a (new, training) matrix of the same kind."""

    def __init__(self, matrix: ArrayLike | pd.DataFrame, training: TrainingMatrix) -> None:
        self.matrix = training.distances(matrix)
        self.ids, self.id_column = row_names(matrix, len(self.matrix))

    def take(self, rows: IntArray | BoolArray) -> Self:
        subset = self._identified(rows)
        subset.matrix = self.matrix[rows]
        return subset


def condensed_index(n: int, i: int, j: int) -> int:
    """Where the pair ``i < j`` of ``n`` patients lies in a condensed matrix."""
    n, i, j = int(n), int(i), int(j)  # Python's integers cannot overflow
    return n * i - i * (i + 1) // 2 + j - i - 1


def row_blocks(n: int, width: int) -> Iterator[slice]:
    """Split ``n`` rows so that a block's temporaries stay small. There is always one block."""
    step = max(_BLOCK_CELLS // max(width, 1), 256)
    return (slice(start, start + step) for start in range(0, max(n, 1), step))


def allocate(shape: tuple[int, ...], dtype: DTypeLike, name: str = "These distances") -> FloatArray:
    """An empty array, or a refusal if there is no room for it."""
    require_memory(np.prod(shape, dtype=float) * np.dtype(dtype).itemsize, name)
    return np.empty(shape, dtype)
