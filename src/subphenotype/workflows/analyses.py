"""The analyses of a cohort and its labels, which ``discover`` and ``evaluate`` share.

A new one is a line in ``ANALYSES`` that returns an :class:`Analysis`. Its tables and warnings
then reach the results folder, and its figures (``report/figures.py``) and its template
(``report/templates/analyses/NAME.html``) the report. There, ``parts.say`` gives it a line on the
first screen and a sentence, with citations, in the methods paragraph.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from subphenotype.clinical.confounding.confounds import confounders_of, confounds_of
from subphenotype.clinical.confounding.matching import matching_of
from subphenotype.clinical.courses.covariates import characteristics_of
from subphenotype.clinical.multiplicity import as_tests
from subphenotype.clinical.outcomes.analysis import outcomes_of
from subphenotype.clinical.outcomes.questions import Questions
from subphenotype.clinical.signatures.pool import excluded
from subphenotype.clinical.subjects import subjects_of
from subphenotype.core.errors import listing, require
from subphenotype.core.nesting import is_nested, units_of
from subphenotype.core.partition import Partition
from subphenotype.core.table import Table
from subphenotype.robustness.case import Analysis, Case
from subphenotype.robustness.corroboration import corroboration_of
from subphenotype.robustness.learning import can_corroborate
from subphenotype.robustness.residualised import covariates_of
from subphenotype.transforms.adjustment import adjustable
from subphenotype.transforms.residualize import Residualize
from subphenotype.workflows.options import Options
from subphenotype.workflows.shortcuts import signature_for
from subphenotype.workflows.visits import follow_up_for, read_visits

Analyses = Mapping[str, Analysis]
Tables = dict[str, pd.DataFrame]


def _outcomes(case: Case, options: Options, leading: bool) -> Analysis | None:
    questions = Questions.of(case.cohort, options.horizons, options.landmark)
    return outcomes_of(case, questions, options.reference) if questions else None


def _confounds(case: Case, options: Options, leading: bool) -> Analysis | None:
    if not confounders_of(case):
        return None
    return confounds_of(case, null_draws=options.null_draws, refits=leading)


def _matching(case: Case, options: Options, leading: bool) -> Analysis | None:
    if not (leading and options.match and (case.partition.sizes > 0).sum() > 1):
        return None
    return matching_of(case, case.cohort.matching(options.match, "--match"))


def _subjects(case: Case, options: Options, leading: bool) -> Analysis | None:
    if not (case.cohort.schema.group and is_nested(units_of(case.cohort))):
        return None
    return subjects_of(case, options.null_draws, refits=leading)


def _corroboration(case: Case, options: Options, leading: bool) -> Analysis | None:
    asked = leading and "corroborate" in options.checks
    return corroboration_of(case) if asked and can_corroborate(case) else None


# Each gives None if it does not apply. Costly work is for the ``leading`` solution alone.
ANALYSES: dict[str, Callable[[Case, Options, bool], Analysis | None]] = {
    "characteristics": lambda case, *_: characteristics_of(case),
    "outcomes": _outcomes,
    "confounds": _confounds,
    "matching": _matching,
    "subjects": _subjects,
    "corroboration": _corroboration,
    "follow_up": follow_up_for,
    "signature": signature_for,
}


def analyse(case: Case, options: Options, leading: bool = True) -> Analyses:
    """Every analysis that the roles and options ask for, if the labels divide the patients."""
    if len(case.partition.clusters) < 2:
        return {}
    found = {name: analysis(case, options, leading) for name, analysis in ANALYSES.items()}
    return {name: analysis for name, analysis in found.items() if analysis is not None}


def with_covariates(cohort: Table, options: Options) -> tuple[Table, Options]:
    """Check every column that an analysis will read, before the work begins.

    The columns to residualise on leave the features, and the options name them in full.
    """
    require(
        cohort.trajectories is None or not options.residualize,
        "--residualize is for one row per patient. To adjust trajectories, use --method "
        "growth-mixture --set covariates=age+sex, or test the clusters with --confounders.",
    )
    require(
        cohort.trajectories is None
        or cohort.trajectories.patients is not None
        or not options.match,
        "--match needs columns with one value per patient. Give them with --patients.",
    )
    built_in = [n for m in options.method if not isinstance(m, str) for n in covariates_of(m)]
    names = cohort.matching([*options.residualize, *built_in], "--residualize")
    cohort, cast = cohort.without(names, "residualised on") if names else cohort, cohort.cast
    read = cohort.matching(options.match, "--match")
    read += [name for name in (cast.site, *cast.confounders, *cast.adjust) if name] if cast else []
    if read:
        cohort.covariates(read)
    require(
        Questions.of(cohort, options.horizons, options.landmark) or not options.reference,
        "--reference needs an --outcome or --survival to compare.",
    )
    if names:
        Residualize(names).require_effective(cohort)
    if options.visits:
        read_visits(cohort, options, names)
    candidates = {*cohort.schema.names, *names}
    barred = tuple(n for n in excluded(cohort, options.signature_exclude) if n in candidates)
    return cohort, replace(options, residualize=tuple(names), signature_exclude=barred)


def warnings_of(analyses: Analyses, cohort: Table, options: Options) -> list[str]:
    """What the analyses flag, and what residualising could not do."""
    warnings = [text for analysis in analyses.values() for text in analysis.warnings()]
    if not options.residualize:
        return warnings
    if kept := [column.title for column in cohort.select(~adjustable(cohort)).schema]:
        warnings.append(
            f"Categories and columns with few values cannot be residualised, so {listing(kept)} "
            f"may still reflect {listing(options.residualize)}."
        )
    if count := Residualize(options.residualize).unadjusted(cohort):
        warnings.append(
            f"{count:,} patients have a missing value or a rare level of "
            f"{listing(options.residualize)}, and were not adjusted for it."
        )
    return warnings


def renamed(analyses: Analyses, partition: Partition) -> Analyses:
    """The same findings, under the names of ``partition``."""
    return {name: replace(analysis, partition=partition) for name, analysis in analyses.items()}


def stacked(parts: Iterable[tuple[str, Tables]]) -> Tables:
    """The tables of one name joined, from (solution, tables) pairs, with a ``solution`` column."""
    each = defaultdict(list)
    for solution, tables in parts:
        for name, table in tables.items():
            each[name].append(table.assign(solution=solution)[["solution", *table]])
    joined = {name: pd.concat(tables, ignore_index=True) for name, tables in each.items()}
    return joined | ({"tests": as_tests(joined["tests"])} if "tests" in joined else {})
