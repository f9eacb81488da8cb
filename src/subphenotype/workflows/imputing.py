"""A study's imputations."""

from dataclasses import replace
from numbers import Number
from typing import Any

import numpy as np

from subphenotype.core.errors import require
from subphenotype.core.table import Table
from subphenotype.io.imputed import read_imputations, stacked
from subphenotype.transforms.imputation.chained import impute
from subphenotype.transforms.imputation.imputations import NO_GAPS, Imputations
from subphenotype.workflows.options import Options
from subphenotype.workflows.study import Study


def set_aside(keywords: dict[str, Any]) -> Any:
    """Take from the ``keywords`` any ``imputations`` that are tables, and not a number of them."""
    counted = isinstance(keywords.get("imputations"), Number | str | None)
    return None if counted else keywords.pop("imputations")


def imputations_of(
    table: Table, options: Options, given: Any = None
) -> tuple[Imputations | None, Options]:
    """Those ``given``, or as many as the options ask for; and the options that say how many."""
    if given is None:
        if options.imputations is None:
            return None, options
        m, covariates = options.imputations, options.residualize
        return impute(table, m, options.seed, options.jobs, covariates=covariates), options
    if not isinstance(given, Imputations):
        found = read_imputations(table, given)
    elif given.cohort.schema == table.schema and np.array_equal(
        given.cohort.values, table.values, equal_nan=True
    ):
        found = Imputations(table, given.rows, given.cells)
    else:  # it has fewer features, or is another cohort, which the check will say
        found = read_imputations(table, stacked(given))
    require(
        (options.imputations or 0) <= len(found),
        f"--imputations asks for {options.imputations}, but only {len(found):,} were given. "
        "Leave it out to use them all.",
    )
    found = found[: options.imputations]
    return found, replace(options, imputations=len(found))


def with_diagnostics(study: Study, imputations: Imputations | None) -> Study:
    """The study with its imputations or, if it had no gaps for them to fill, a word on that."""
    if imputations is None:
        return study
    warnings = (*imputations.warnings(), *[NO_GAPS] * (not imputations.cells.size), *study.warnings)
    kept = imputations if imputations.cells.size else None
    return replace(study, cohort=imputations.cohort, imputations=kept, warnings=warnings)
