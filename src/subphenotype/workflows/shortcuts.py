"""A study's signature and calculator. A cohort that allows neither still gets its study."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from subphenotype.clinical.signatures.calculator import calculator_of
from subphenotype.clinical.signatures.signature import signature_of
from subphenotype.core.arrays import UNASSIGNED
from subphenotype.core.errors import InputError
from subphenotype.core.privacy import is_small
from subphenotype.robustness.case import Analysis, Case


@dataclass(frozen=True, eq=False, repr=False)
class NotMade(Analysis):
    """Why a signature or a calculator could not be made."""

    reason: str

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def headline(self) -> str:
        return self.reason

    def __repr__(self) -> str:
        return self.reason


def signature_for(case: Case, exclude: tuple[str, ...]) -> Analysis:
    """A solution's signature."""
    if not _is_table(case):
        return NotMade(case.partition, "There is no signature: that needs a table of features.")
    return _attempt("signature", case, lambda: signature_of(case, exclude))


def calculator_for(case: Case, exclude: tuple[str, ...]) -> dict[str, Analysis]:
    """The calculator of a table, as a study's analyses hold it."""
    if not _is_table(case):
        return {}
    case = _without_small_clusters(case)
    make = partial(calculator_of, case, exclude, case.verdict)
    return {"calculator": _attempt("calculator", case, make)}


def _without_small_clusters(case: Case) -> Case:
    """A calculator is shared, so it has no coefficients for a small cluster."""
    small = np.flatnonzero(is_small(np.bincount(case.labels[case.labels != UNASSIGNED])))
    labels = np.where(np.isin(case.labels, small), UNASSIGNED, case.labels)
    return replace(case, partition=replace(case.partition, labels=labels)) if len(small) else case


def _is_table(case: Case) -> bool:
    return case.cohort.trajectories is None and not case.cohort.matrix_kind


def _attempt(name: str, case: Case, make: Callable[[], Analysis]) -> Analysis:
    try:
        return make()
    except (InputError, np.linalg.LinAlgError) as error:
        return NotMade(case.partition, f"There is no {name}. {error}")
