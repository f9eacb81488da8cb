"""Whether the clusters hang on one variable, or on one block of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from subphenotype.core.errors import InputError
from subphenotype.core.method import Method
from subphenotype.core.model import Model
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.robustness.comparison import Comparison, Reference
from subphenotype.robustness.perturbations import LeaveOut
from subphenotype.robustness.refit import refit


def sensitivity(
    method_or_model: Method | Model,
    cohort: Table | Trajectories | pd.DataFrame,
    blocks: Mapping[str, Sequence[str]] | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> "Sensitivity":
    """Refit without each variable in turn, and compare with the solution that uses them all.

    With ``blocks``, such as ``{"liver": ["bili", "albumin"]}``, each block is left out instead.
    """
    reference = Reference.of(method_or_model, cohort, seed)
    if not isinstance(reference.data, Table | Trajectories):
        raise InputError("Variables can be left out only of a table. Use stability() instead.")
    leave_out = LeaveOut.of(reference.data.schema, blocks)
    return Sensitivity(reference, refit(reference.method, reference.data, leave_out, seed, jobs))


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Comparison):
    """Agreement between a solution and its refits on fewer variables."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """Per variable or block left out, the most influential first: each measure."""
        table = self._per_run.set_axis(list(self.refits.names)).reset_index(names="left_out")
        return table.sort_values("ari", kind="stable", ignore_index=True)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """Per variable or block left out and per cluster: the matched Jaccard index."""
        wide = self._jaccards.set_axis(list(self.refits.names)).reset_index(names="left_out")
        return wide.melt("left_out", var_name="cluster", value_name="jaccard").infer_objects()

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"sensitivity": self.table, "clusters": self.clusters}

    def headline(self) -> str:
        if self.reason:
            return f"Sensitivity could not be measured. {self.reason}"
        first = self.table.iloc[0]
        return (
            f'Leaving out "{first["left_out"]}" changes the clusters most: their adjusted Rand '
            f"index with the solution is then {first['ari']:.2f} (1 is no change)."
            f"{self._failures_noted()}"
        )
