"""Checking a user's own matrix of distances or similarities."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from subphenotype.core.arrays import FloatArray
from subphenotype.core.errors import InputError, require
from subphenotype.core.limits import require_memory
from subphenotype.core.stored import Stored

MatrixKind = Literal["distance", "similarity"]

_ROUNDING = 1e-6  # of the largest value: the asymmetry that single precision can leave
_TILE = 512
_PROBED = (20, 100)  # the fewest and the most patients on whom a similarity's direction is judged
_BACKWARDS = 0.7  # how closely values may rise with the difference between two patients' rows


@dataclass(frozen=True)
class TrainingMatrix(Stored):
    """What a model remembers of a bare matrix.

    Attributes
    ----------
    ceiling : what its similarities were subtracted from; ``None`` if it held distances.
    fingerprint : one hash of all its ids in order, or "" if it had none.
    """

    patients: int
    ceiling: float | None
    fingerprint: str

    @classmethod
    def of(cls, pairs: Any) -> Self:
        return cls(len(pairs), pairs.ceiling, _fingerprint(pairs.ids) if pairs.id_column else "")

    @property
    def kind(self) -> MatrixKind:
        return "distance" if self.ceiling is None else "similarity"

    def has_ids(self, ids: Any) -> bool:
        """Whether these are the training patients' ids, in their order."""
        return _fingerprint(ids) == self.fingerprint

    def distances(self, given: ArrayLike | pd.DataFrame) -> FloatArray:
        """From new patients' rows, which have a column for each training patient."""
        matrix = _checked_cells(_numbers(given), self.kind, given)
        require(
            matrix.shape[1] == self.patients,
            f"This model was fitted on a {self.kind} matrix. To assign patients, give it a row for "
            f"each, with their {self.kind} to its {self.patients:,} training patients in order. "
            f"These rows have {matrix.shape[1]:,} values.",
        )
        named = isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex)
        require(
            not (named and self.fingerprint) or self.has_ids(getattr(given, "columns", ())),
            "The columns are not named as the training patients were, in their order. Put them in "
            "the order of the training matrix, under its ids or with no header.",
        )
        return matrix if self.ceiling is None else np.maximum(self.ceiling - matrix, 0)


def checked_square(given: Any, kind: MatrixKind) -> tuple[FloatArray, float | None]:
    """The distances, and what the similarities were subtracted from if they were those."""
    require(
        kind in get_args(MatrixKind), f'A matrix holds "distance" or "similarity", not {kind!r}.'
    )
    matrix = _numbers(given)
    if matrix.ndim == 1:
        from scipy.spatial.distance import is_valid_y, squareform

        require(is_valid_y(matrix), f"{len(matrix):,} values are not those of every pair.")
        require_memory(2 * matrix.nbytes, "The square matrix")
        matrix = squareform(matrix)
    n, width = _checked_cells(matrix, kind, given).shape
    require(
        n == width,
        f"A {kind} matrix must be square, not {n:,} x {width:,}: "
        f"row {min(n, width + 1)}, column {min(width, n + 1)} has no mirror image.",
    )
    _require_same_order(given)
    highest = float(matrix.max(initial=0))
    tolerance = _ROUNDING * max(highest, -matrix.min(initial=0))
    if kind == "distance":
        for i in np.flatnonzero(matrix.diagonal() > tolerance)[:1]:
            raise InputError(
                f"Row {_cell(given, i, i)} is {matrix[i, i]:g}, but a patient's distance to "
                "themselves is 0. If these are similarities, pass --matrix similarity "
                '(in Python, kind="similarity").'
            )
    _require_symmetric(matrix, tolerance, kind, given)
    if kind == "distance":
        return matrix, None
    require(
        not _runs_backwards(matrix, tolerance),
        "These look like distances: the diagonal is 0, and the least alike patients have the "
        'largest values. Pass --matrix distance (in Python, kind="distance").',
    )
    require_memory(matrix.nbytes, "Turning these similarities into distances")
    # Where the diagonal is not the top, the most similar pair must still not become one patient.
    on_top = np.any(matrix.diagonal() >= highest - tolerance)
    ceiling = highest if on_top else max(1.0, 1.001 * highest) if highest > 0.01 else 2 * highest
    distances = ceiling - matrix
    np.fill_diagonal(distances, 0)
    return distances, ceiling


def row_names(matrix: object, n: int) -> tuple[np.ndarray, str | None]:
    """The ids and what they are called: a DataFrame's own, or else row numbers from 1."""
    if not isinstance(matrix, pd.DataFrame) or isinstance(matrix.index, pd.RangeIndex):
        return np.arange(1, n + 1), None
    ids = matrix.index
    for later in np.flatnonzero(ids.duplicated())[:1]:
        raise InputError(
            f"Rows {np.argmax(ids == ids[later]) + 1} and {later + 1} of the matrix have the same "
            f'id, "{ids[later]}". Give each patient their own.'
        )
    return ids.to_numpy(), str(ids.name or "id")


def _fingerprint(ids: Any) -> str:
    return sha256("\0".join(map(str, ids)).encode(errors="replace")).hexdigest()


def _cell(given: object, i: Any, j: Any) -> str:
    place = f"{i + 1}, column {j + 1}"
    if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
        return f'{place} ("{given.index[i]}" with "{given.columns[j]}")'
    return place


def _numbers(matrix: ArrayLike) -> FloatArray:
    try:
        values = np.asarray(matrix)
        if values.dtype.kind != "c":
            return values if values.dtype == np.float32 else values.astype(float, copy=False)
    except (TypeError, ValueError):
        pass
    raise InputError("A matrix must hold real numbers only. A DataFrame's ids go in its index.")


def _checked_cells(matrix: FloatArray, kind: MatrixKind, given: object) -> FloatArray:
    require(matrix.ndim == 2, f"A {kind} matrix needs one row per patient.")
    if not matrix.size:
        return matrix
    low, high = matrix.min(), matrix.max()
    # 1 minus a correlation can come out a hair below 0.
    least = -np.inf if kind == "similarity" else -_ROUNDING * np.nan_to_num(high, posinf=0)
    if not (np.isfinite([low, high]).all() and low >= least):
        broken = ~np.isfinite(matrix)
        i, j = np.unravel_index(np.argmax(broken if broken.any() else matrix < least), matrix.shape)
        rule = (
            "Distances must be finite and 0 or more" if kind == "distance" else "It must be finite"
        )
        raise InputError(f"The {kind} in row {_cell(given, i, j)} is {matrix[i, j]}. {rule}.")
    return np.maximum(matrix, 0) if kind == "distance" and low < 0 else matrix


def _runs_backwards(matrix: FloatArray, tolerance: float) -> bool:
    """A network's diagonal may be 0 too, but its strong edges join patients with like rows."""
    step = max(len(matrix) // _PROBED[1], 1)
    probe = matrix[::step, ::step].astype(float)
    if len(probe) < _PROBED[0] or probe.diagonal().max() > tolerance or probe.min() < -tolerance:
        return False
    i, j = np.triu_indices(len(probe), 1)
    values, products = probe[i, j], probe @ probe
    # The pair's own two columns differ by its value whatever the matrix holds, so they are omitted.
    unlike = products[i, i] + products[j, j] - 2 * products[i, j] - 2 * values**2
    varies = np.ptp(values) > tolerance and np.ptp(unlike) > 0
    return bool(varies and np.corrcoef(values, unlike)[0, 1] > _BACKWARDS)


def _require_same_order(given: object) -> None:
    if isinstance(given, pd.DataFrame) and set(given.index) == set(given.columns):
        for i in np.flatnonzero(given.index != given.columns)[:1]:
            raise InputError(
                f'Row {i + 1} is "{given.index[i]}" but column {i + 1} is "{given.columns[i]}". '
                "Put the rows and the columns in the same order."
            )


def _require_symmetric(matrix: FloatArray, tolerance: float, kind: str, given: object) -> None:
    for top in range(0, len(matrix), _TILE):
        for left in range(top, len(matrix), _TILE):
            rows, columns = slice(top, top + _TILE), slice(left, left + _TILE)
            differs = np.abs(matrix[rows, columns] - matrix[columns, rows].T) > tolerance
            for i, j in np.argwhere(differs)[:1] + np.array([top, left]):
                raise InputError(
                    f"Row {_cell(given, i, j)} differs from its mirror image: {matrix[i, j]:g} "
                    f"and {matrix[j, i]:g}. A {kind} matrix must be symmetric."
                )
