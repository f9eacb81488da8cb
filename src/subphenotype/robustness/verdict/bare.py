"""The structure test of a bare matrix, which has only principal coordinates to go on.

The null can copy the features' margins, but not what a distance makes of them. With no subgroups,
skewed or graded features, and correlations between short rows, leave coordinates up to about a
fifth more tightly clustered than their null. So a matrix must beat the null by an allowance, and
show a gap too. These rules were settled by simulating such cohorts.
"""

import numpy as np

from subphenotype.core.table import Table

ALLOWANCE = 0.15  # added to the cohort's log sums of squares: it must beat the null by 14%


def leading_coordinates(cohort: Table) -> Table:
    """The first two, turned by 45 degrees so that standardising them keeps their plane's shape."""
    plane = cohort.select(np.arange(2))
    return plane.with_values(plane.values @ np.array([[1, 1], [1, -1]]))
