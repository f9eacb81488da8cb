"""A whole study from its settings."""

from subphenotype.core.errors import require
from subphenotype.core.table import Table
from subphenotype.io.readers import read_table
from subphenotype.robustness.verdict.sample import require_testable
from subphenotype.workflows.plan import named_families
from subphenotype.workflows.settings import Settings


def read_cohort(settings: Settings) -> Table:
    """The study's patients, once everything that can be refused without a search has been."""
    named_families(settings)
    most = max(settings.k, default=None)
    for number in settings.names:
        require(
            most is None or number <= most,
            f"--names names cluster {number}, but --k allows at most {most} clusters.",
        )
    cohort = read_table(settings.data, settings.sheet, **settings.keywords)
    require_testable(cohort)
    return cohort
