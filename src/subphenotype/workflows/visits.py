"""The follow-up that a study's ``--visits`` asks for."""

from collections.abc import Sequence

from subphenotype.clinical.follow_up.analysis import FollowUp, follow
from subphenotype.clinical.follow_up.joining import with_survival
from subphenotype.clinical.follow_up.transitions import Strata, strata_of
from subphenotype.clinical.follow_up.visits import Visits
from subphenotype.core.errors import require
from subphenotype.core.parsing.source import Source
from subphenotype.core.table import Table
from subphenotype.io.files import read_source
from subphenotype.robustness.case import Case
from subphenotype.workflows.options import Options
from subphenotype.workflows.settings import Settings

ONE_ROW = "--visits needs a model of features, with one row per patient at baseline."


def baseline_of(settings: Settings, id: str | None) -> Source:
    """The study's data, with any ``--survival`` columns that only its visits have."""
    baseline = read_source(settings.data, settings.sheet, id or "", settings.transpose)
    return with_survival(baseline, read_source(str(settings.visits)), settings, id)


def read_visits(
    cohort: Table, options: Options, covariates: Sequence[str]
) -> tuple[Visits, Strata]:
    """The visits and strata that the options name, or the reason why they cannot be used."""
    require(cohort.for_methods is cohort and len(cohort.schema), ONE_ROW)
    source, time = read_source(str(options.visits)), str(options.visit_time)
    visits = Visits.read(source, cohort, time, options.visit_origin, covariates)
    return visits, strata_of(cohort, options.visit_strata)


def follow_up_for(case: Case, options: Options, leading: bool) -> FollowUp | None:
    """The entry of ``ANALYSES``."""
    if not (leading and options.visits and case.model):
        return None
    cohort = case.model.read(case.cohort)
    visits, strata = read_visits(cohort, options, case.covariates)
    return follow(case.model, cohort, case.partition, visits, strata, options.visit_grid)
