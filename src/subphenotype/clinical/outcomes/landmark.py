"""When labels that were built from a window of time became known, on the clock of follow-up."""

import numpy as np

from subphenotype.clinical.clocks import conversion, counts_finer, last_times
from subphenotype.clinical.survival.reading import Survival
from subphenotype.core.errors import require
from subphenotype.core.trajectories import Trajectories

_FEW = 0.05  # of the events: so many patients may still be recorded after their follow-up ends


def landmark_of(records: Trajectories, survival: Survival) -> tuple[float, str]:
    """The end of the window in the unit of follow-up, and what that assumes.

    Where the columns' names do not give both units, the records must bear out a shared one.
    """
    plan, column = records.schema.preparation, survival.time_column
    end = plan.window[1] if plan.window else records.times.max() + (plan.bin or 0)
    known = f"The clusters are known only at time {end:g} of the records"
    ratio = conversion("hours" if plan.stamps else plan.time or "", column)
    require(
        ratio or end <= 0 or _share_a_unit(records, survival),
        f'{known}, and "{column}" does not seem to count in their unit. Give that moment in the '
        f'unit of "{column}" with --landmark: {end:g} if the two are the same.',
    )
    landmark = max(float(f"{end * (ratio or 1):.12g}"), 0.0)
    return landmark, (
        f'{known}, which is {landmark:.4g} in "{column}" if both count from the same moment. '
        f"Patients whose follow-up ends before {landmark:.4g} are left out of its analysis. If "
        "that is wrong, give --landmark."
    )


def _share_a_unit(records: Trajectories, survival: Survival) -> bool:
    last = last_times(records.owners, records.times, len(records))
    outlived = np.sum(last > np.ceil(survival.time)) > _FEW * np.sum(survival.cause > 0)
    return not outlived and not counts_finer(survival.time, last)
