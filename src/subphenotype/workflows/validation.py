"""What ``validate`` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import pandas as pd

from subphenotype.clinical.replication import Replication
from subphenotype.clinical.shift import Shift
from subphenotype.core.data import Data
from subphenotype.core.model import Model
from subphenotype.workflows.analyses import stacked
from subphenotype.workflows.evaluate import Evaluation


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Evaluation):
    """An evaluation of transferred clusters, whose ``verdict`` is the new cohort's own.

    Attributes
    ----------
    patients : the new cohort as the model read it.
    """

    model: Model
    patients: Data

    @property
    def refit(self) -> Replication:
        return cast(Replication, self.analyses["replication"])

    @property
    def shift(self) -> Shift:
        return cast(Shift, self.analyses["shift"])

    @property
    def replication(self) -> pd.DataFrame:
        """A row per cluster: whether it ``replicates``, the evidence, and a ``statement``."""
        return self.refit.tables()["replication"]

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """A row per patient, as :meth:`Model.assign` gives it."""
        return self.shift.assignment.table

    def tables(self) -> dict[str, pd.DataFrame]:
        further = self.profile.further_tables() if self.profile else {}
        tables = super().tables() | stacked(
            [(self.name, {name: self.partition.labelled(t) for name, t in further.items()})]
        )
        return {"replication": tables["replication"]} | tables

    def headline(self) -> str:
        return self.refit.summary()
