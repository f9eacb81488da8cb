"""A table of patients beside the truth about them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from subphenotype.core.arrays import IntArray, by_falling_size
from subphenotype.core.executor import spawn
from subphenotype.core.method import require_count


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Features as a user would have them, and each patient's true group.

    Attributes
    ----------
    frame : the features alone, with text levels, rounded values and NaN for gaps.
        Trajectories have a row per patient and time, with columns for both.
    labels : groups 1 to k; all 1 where there are no subgroups.
    """

    frame: pd.DataFrame
    labels: IntArray

    @classmethod
    def from_columns(cls, columns: Iterable[np.ndarray], labels: IntArray | None = None) -> Self:
        """Name the columns x1, x2, ...; without ``labels`` the patients are one group."""
        frame = pd.DataFrame({f"x{j + 1}": column for j, column in enumerate(columns)})
        return cls(frame, np.ones(len(frame), dtype=np.int64) if labels is None else labels)

    @classmethod
    def from_classes(cls, frame: pd.DataFrame, classes: ArrayLike) -> Self:
        """Number named classes from 1, by falling size."""
        codes = np.unique(classes, return_inverse=True)[1]
        return cls(frame.reset_index(drop=True), by_falling_size(codes + 1))

    @property
    def k(self) -> int:
        """The number of true groups."""
        return int(self.labels.max())

    def __repr__(self) -> str:
        patients, (rows, columns) = len(self.labels), self.frame.shape
        size = f"{columns:,} features" if rows == patients else f"{rows:,} rows"
        return f"<Cohort: {patients:,} patients, {size}, k = {self.k}>"


def generator(seed: int, n: int, p: int, least_columns: int = 1) -> np.random.Generator:
    """The random numbers for a cohort of ``n`` by ``p``, once the request is checked."""
    require_count("n", n, at_least=2)
    require_count("p", p, at_least=least_columns)
    return np.random.default_rng(spawn(seed, 1)[0])


def breast_cancer() -> Cohort:
    """30 measurements of cell nuclei in 569 breast masses: 1 is benign, 2 malignant.

    The Wisconsin diagnostic data of Wolberg, Street and Mangasarian, as scikit-learn ships it.
    """
    from sklearn.datasets import load_breast_cancer

    return Cohort.from_classes(*load_breast_cancer(return_X_y=True, as_frame=True))
