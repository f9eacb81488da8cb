"""The labels from many fits to one cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from subphenotype.core.arrays import UNASSIGNED, BoolArray, IntArray
from subphenotype.core.executor import Failure

NOT_SAMPLED = -2


@dataclass(frozen=True, eq=False)
class Run:
    """One fit: everyone's labels in the smallest integer type, and a bit for each it was fit on."""

    labels: IntArray
    sampled: NDArray[np.uint8]

    @classmethod
    def pack(cls, labels: IntArray, sampled: BoolArray) -> Self:
        smallest_signed = np.min_scalar_type(-1 - int(labels.max(initial=0)))
        return cls(labels.astype(smallest_signed), np.packbits(sampled))


@dataclass(frozen=True, eq=False)
class Runs:
    """Each run's labels, in that run's own numbering.

    Attributes
    ----------
    names : what each run is called, such as its number or the variable it left out.
    labels : (runs, patients); a refit assigns everyone, a run of a consensus only its sample,
        and a failed run's row is all -1.
    sampled_bits : (runs, patients / 8) the patients that each run was fitted on.
    failures : the reason for each failed run, by position.
    """

    names: tuple[str, ...]
    labels: IntArray
    sampled_bits: NDArray[np.uint8]
    failures: dict[int, str]

    @classmethod
    def gather(cls, names: Sequence[str], outcomes: Sequence[Run | Failure], patients: int) -> Self:
        """Stack the outcomes of one or more runs."""
        blank = Run.pack(np.full(patients, UNASSIGNED), np.zeros(patients, dtype=bool))
        runs = [run if isinstance(run, Run) else blank for run in outcomes]
        return cls(
            tuple(names),
            np.stack([run.labels for run in runs]),
            np.stack([run.sampled for run in runs]),
            {at: run.reason for at, run in enumerate(outcomes) if isinstance(run, Failure)},
        )

    def among(self, rows: IntArray, patients: int) -> Self:
        """These runs, whose patients are the ``rows`` of a larger cohort."""
        labels = np.full((len(self), patients), UNASSIGNED, self.labels.dtype)
        sampled = np.zeros(labels.shape, dtype=bool)
        labels[:, rows], sampled[:, rows] = self.labels, self.in_sample != NOT_SAMPLED
        return replace(self, labels=labels, sampled_bits=np.packbits(sampled, axis=1))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def success_rate(self) -> float:
        return (len(self) - len(self.failures)) / len(self)

    @property
    def commonest_failure(self) -> str:
        return mode(self.failures.values())

    @property
    def in_sample(self) -> IntArray:
        """``labels``, with ``NOT_SAMPLED`` for the patients that a run was not fitted on."""
        sampled = np.unpackbits(self.sampled_bits, axis=1, count=self.labels.shape[1])
        return np.where(sampled, self.labels, NOT_SAMPLED)

    @property
    def status(self) -> pd.DataFrame:
        """Per run: ``ok`` or ``failed``, and the reason for a failure."""
        positions = range(len(self))
        return pd.DataFrame(
            {
                "status": ["failed" if at in self.failures else "ok" for at in positions],
                "reason": [self.failures.get(at, "") for at in positions],
            }
        )
