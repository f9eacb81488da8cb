"""The structure test of a bare matrix, which has only principal coordinates to go on.

The null can copy the features' margins, but not what a distance makes of them. With no subgroups,
skewed or graded features, and correlations between short rows, leave coordinates up to about a
fifth more tightly clustered than their null. Both rules here were settled by simulating those.
"""

import numpy as np

from subphenotype.core.table import Table

ALLOWANCE = 0.2  # added to the cohort's log sums of squares: it must beat the null by 18%

_LEAST_SHARE = 0.5  # of the first coordinate's variance, since the test weighs all columns alike
_COORDINATES = (2, 4)


def leading_coordinates(cohort: Table) -> Table:
    """Those that are tested for structure."""
    variances = cohort.values.var(axis=0)
    count = np.clip(np.sum(variances > _LEAST_SHARE * variances[0]), *_COORDINATES)
    return cohort.select(np.arange(count))
