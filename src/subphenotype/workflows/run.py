"""A whole study from its settings."""

from dataclasses import replace

from subphenotype.core.errors import require
from subphenotype.core.table import Table
from subphenotype.io.imputed import read_imputations
from subphenotype.io.matrix_file import read_matrix
from subphenotype.io.readers import read_table
from subphenotype.io.records import read_trajectories
from subphenotype.robustness.clustall.protocol import NAME
from subphenotype.robustness.verdict.sample import views_of
from subphenotype.transforms.coordinates import as_table
from subphenotype.workflows.analyses import with_covariates
from subphenotype.workflows.clustall import settings_of
from subphenotype.workflows.discover import discover, stand_in
from subphenotype.workflows.evaluate import ONE_ROW, Evaluation, case_of, evaluate
from subphenotype.workflows.plan import named_families
from subphenotype.workflows.settings import Settings
from subphenotype.workflows.study import Study
from subphenotype.workflows.visits import baseline_of


def read_cohort(settings: Settings) -> Table:
    """The study's patients, once everything that can be refused without a search has been."""
    if settings.labels:
        require(not settings.names, "evaluate keeps your own labels. Leave out --names.")
        return case_of(_read(settings), settings.labels, settings.options)[0].cohort
    (settings_of if NAME in settings.method else named_families)(settings)
    most = max(settings.k, default=None)
    for number in settings.names:
        require(
            most is None or number <= most,
            f"--names names cluster {number}, but --k allows at most {most} clusters.",
        )
    cohort = with_covariates(_read(settings), settings)[0]
    views_of(cohort)
    return cohort


def _read(settings: Settings) -> Table:
    if settings.matrix:
        return as_table(
            read_matrix(settings.data, settings.matrix, settings.sheet, settings.encoding)
        )
    if settings.time:
        require(not settings.labels, ONE_ROW)
        options = settings.keywords | settings.timing
        return stand_in(read_trajectories(settings.data, settings.sheet, **options), settings.seed)
    if settings.visits:
        return Table(baseline_of(settings, settings.id), **settings.keywords)
    return read_table(settings.data, settings.sheet, settings.transpose, **settings.keywords)


def carry_out(cohort: Table, settings: Settings) -> Study | Evaluation:
    """Evaluate the groups that the settings name, or else discover some."""
    if settings.labels:
        return evaluate(cohort, settings.labels, settings.options)
    given = {}
    if settings.imputed:
        given["imputations"] = read_imputations(cohort, settings.imputed, bool(settings.where))
    if number := next((at for at, n in settings.names.items() if n == settings.reference), None):
        settings = replace(settings, reference=str(number))
    return discover(cohort, settings.options, **given).rename(settings.names)
