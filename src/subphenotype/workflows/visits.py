"""The follow-up that a study's ``--visits`` asks for."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from subphenotype.clinical.follow_up.analysis import FollowUp, follow
from subphenotype.clinical.follow_up.joining import with_survival
from subphenotype.clinical.follow_up.transitions import Strata, strata_of
from subphenotype.clinical.follow_up.visits import Visits
from subphenotype.core.errors import InputError, require
from subphenotype.core.parsing.cast import settings
from subphenotype.core.parsing.source import Source
from subphenotype.core.table import Table
from subphenotype.io.files import read_source
from subphenotype.robustness.case import Case
from subphenotype.workflows.options import Options
from subphenotype.workflows.settings import Settings

ONE_ROW = "--visits needs a model of features, with one row per patient at baseline."


def baseline_of(study: Settings, id: str | None) -> Source:
    """The study's data, with any ``--survival`` columns that only its visits have."""
    read = partial(read_source, encoding=study.encoding)
    baseline = read(study.data, study.sheet, id or "", study.transpose)
    return with_survival(baseline, read(str(study.visits)), study, id)


def read_visits(
    cohort: Table, options: Options, covariates: Sequence[str]
) -> tuple[Visits, Strata]:
    """The visits and strata that the options name, or the reason why they cannot be used."""
    require(cohort.for_methods is cohort and len(cohort.schema), ONE_ROW)
    source = read_source(
        str(options.visits), encoding=cohort.cast.encoding if cohort.cast else None
    )
    visits = Visits.read(
        source,
        cohort,
        str(options.visit_time),
        options.visit_origin,
        covariates,
        options.visit_scale,
        options.visit_convert,
    )
    return visits, strata_of(cohort, options.visit_strata)


def follow_up_for(case: Case, options: Options, leading: bool) -> FollowUp | None:
    """The entry of ``ANALYSES``."""
    if not (leading and options.visits and case.model):
        return None
    cohort = case.model.read(case.cohort)
    visits, strata = read_visits(cohort, options, case.covariates)
    reference = None
    with suppress(InputError):  # the analysis of outcomes flags a cluster that is not there
        reference = case.partition.number_of(options.reference) if options.reference else None
    return follow(case.model, cohort, case.partition, visits, strata, options.visit_grid, reference)


def roles_of(cohort: Table) -> dict[str, Any]:
    """The roles that read a table's cells again as it was read."""
    cast, codes = cohort.cast, cohort.origin_of("").codes

    def each(values: dict[str, tuple[str, ...]]) -> list[str]:
        return [f"{name}={value}" for name, own in values.items() for value in own]

    roles = {"id": cohort.id_column, "missing_codes": [*codes.shared, *each(codes.own)]}
    if cast:
        roles |= {"survival": [*map(":".join, cast.survival)], "censored": each(cast.censored)}
        roles["encoding"] = cast.encoding
    return roles


def baseline_columns(cohort: Table, options: Options) -> list[str]:
    """The columns that follow-up reads beside the features."""
    source = cohort.origin_of("").whole
    names = [name for name, _ in settings(source, options.visit_strata, "--visit-strata")]
    names += [name for pair in cohort.cast.survival for name in pair] if cohort.cast else []
    clock = source.find(options.visit_origin or str(options.visit_time))
    return list(dict.fromkeys(filter(None, [*names, clock])))
