"""A study's signature and calculator. A cohort that allows neither still gets its study."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from subphenotype.clinical.signatures.calculator import calculator_of
from subphenotype.clinical.signatures.signature import signature_of
from subphenotype.core.arrays import UNASSIGNED
from subphenotype.core.errors import InputError
from subphenotype.core.privacy import is_small
from subphenotype.robustness.case import Analysis, Case
from subphenotype.workflows.options import Options


@dataclass(frozen=True, eq=False, repr=False)
class NotMade(Analysis):
    """Stands in for a signature or a calculator, and says why."""

    reason: str

    def tables(self) -> dict[str, pd.DataFrame]:
        return {}

    def headline(self) -> str:
        return self.reason

    def __repr__(self) -> str:
        return self.reason


def signature_for(case: Case, options: Options, leading: bool) -> Analysis | None:
    """The first solution's signature, if it was asked for."""
    if not (leading and "signature" in options.checks):
        return None
    if not _is_table(case):
        return NotMade(case.partition, "There is no signature: that needs a table of features.")
    return _attempt("signature", case, lambda: signature_of(case, options.signature_exclude))


def calculator_for(case: Case, options: Options, verdict: str) -> dict[str, Analysis]:
    """The calculator of a table, as a study's analyses hold it."""
    if not _is_table(case):
        return {}
    exclude, case = options.signature_exclude, _without_small_clusters(case)
    return {
        "calculator": _attempt("calculator", case, lambda: calculator_of(case, exclude, verdict))
    }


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
