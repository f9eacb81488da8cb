"""The follow-up that a study's ``--visits`` asks for."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from subphenotype.analysis.base import Clustering
from subphenotype.analysis.follow_up.analysis import FollowUp, follow
from subphenotype.analysis.follow_up.transitions import Strata, strata_of
from subphenotype.analysis.follow_up.visits import Visits, with_survival
from subphenotype.core.errors import InputError, Message, option, require
from subphenotype.data.cohort import Cohort
from subphenotype.data.parsing.column_roles import settings
from subphenotype.data.parsing.source import Source
from subphenotype.data.table import Table
from subphenotype.io.files import read_source
from subphenotype.study.config.options import Options
from subphenotype.study.config.settings import Settings

ONE_ROW = Message(
    f"{option('visits')} needs a model of features, with one row per patient at baseline."
)


def baseline_of(study: Settings, id: str | None) -> Source:
    """The study's data, with any ``--survival`` columns that only its visits have."""
    read = partial(read_source, encoding=study.encoding)
    baseline = read(study.data, study.sheet, id or "", study.transpose)
    return with_survival(baseline, read(str(study.visits)), study, id)


def read_visits(cohort: Cohort, options: Options) -> dict[str, Any] | None:
    """The keywords of :func:`follow_up_for`, if the options name visits."""
    if not options.visits:
        return None
    require(cohort.is_table and len(cohort.schema), ONE_ROW)
    source = read_source(options.visits, encoding=cohort.roles.encoding)
    read = partial(
        Visits.read,
        source,
        time=str(options.visit_time),
        origin=options.visit_origin,
        covariates=options.residualize,
        scale=options.visit_scale,
        convert=options.visit_convert,
    )
    strata = strata_of(cohort.embedding, options.visit_strata)
    return {"visits": read(cohort.embedding), "read": read, "strata": strata, "options": options}


def follow_up_for(
    clustering: Clustering,
    visits: Visits,
    read: Callable[[Table], Visits],
    strata: Strata,
    options: Options,
) -> FollowUp | None:
    """Follow a solution's patients. A model with other features than the cohort reads its own."""
    if clustering.model is None:
        return None
    baseline = clustering.model.read(clustering.features)
    if baseline.schema != visits.table.schema:
        visits = read(baseline)
    reference = None
    with suppress(InputError):  # the analysis of outcomes flags a cluster that is not there
        reference = clustering.partition.number_of(options.reference) if options.reference else None
    return follow(
        clustering.model,
        baseline,
        clustering.partition,
        visits,
        strata,
        options.visit_grid,
        reference,
    )


def roles_of(cohort: Table) -> dict[str, Any]:
    """The roles that read a table's cells again as it was read."""
    cast, codes = cohort.source.roles, cohort.source.codes

    def each(values: dict[str, tuple[str, ...]]) -> list[str]:
        return [f"{name}={value}" for name, own in values.items() for value in own]

    roles = {"id": cohort.id_column, "missing_codes": [*codes.shared, *each(codes.own)]}
    roles |= {"survival": [*map(":".join, cast.survival)], "censored": each(cast.censored)}
    return roles | {"encoding": cast.encoding}


def baseline_columns(cohort: Table, options: Options) -> list[str]:
    """The columns that follow-up reads beside the features."""
    source = cohort.source.whole
    names = [name for name, _ in settings(source, options.visit_strata, option("visit_strata"))]
    names += [name for pair in cohort.source.roles.survival for name in pair]
    clock = source.find(options.visit_origin or str(options.visit_time))
    return list(dict.fromkeys(filter(None, [*names, clock])))
