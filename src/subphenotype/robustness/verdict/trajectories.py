"""Trajectories as the table on which the verdict and the patient map work."""

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.schema import Column, Schema
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories, means_by

COLUMNS = 16  # shared among the channels
LEAST_PERIODS = 3  # enough for a level, a trend and a bend


def as_table(trajectories: Trajectories) -> Table:
    """A row per patient, in order, of each channel's mean in a few consecutive periods."""
    n, schema = len(trajectories), trajectories.schema
    starts = _period_starts(trajectories.times, max(COLUMNS // len(schema), LEAST_PERIODS))
    periods = np.searchsorted(starts, trajectories.times, side="right") - 1
    means = means_by(
        trajectories.owners * len(starts) + periods, trajectories.values, n * len(starts)
    )
    values = means.reshape(n, len(starts), -1).mT.reshape(n, -1)
    columns = (
        Column(f"{c.name} from {start:g}", label=f"{c.title} from {start:g}")
        for c in schema
        for start in starts
    )
    table = Table.from_values(values, Schema(tuple(columns)))
    table.ids, table.id_column = trajectories.ids, trajectories.id_column
    table.groups = trajectories.groups
    return table


def _period_starts(times: FloatArray, periods: int) -> FloatArray:
    """Periods hold about equally many observations."""
    return np.unique(np.quantile(times, np.arange(periods) / periods, method="nearest"))
