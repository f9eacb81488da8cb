"""The commands that do one step of a study: ``verdict`` and ``impute``."""

from pathlib import Path
from typing import Any

from subphenotype.cli.progress import showing_progress
from subphenotype.cli.studies import left_out
from subphenotype.cli.terminal import say, warn
from subphenotype.core.options import as_texts, whole_number
from subphenotype.data.cohort import Cohort
from subphenotype.preprocessing.imputation.chained import impute
from subphenotype.structure.embedding import as_cohort
from subphenotype.study.config.options import MAX_REPEATS
from subphenotype.study.config.settings import Settings
from subphenotype.study.discover import structure_test
from subphenotype.study.impute import write_imputations
from subphenotype.study.output import free_csv
from subphenotype.study.run import read_cohort


def verdict_command(quiet: bool = False, **options: Any) -> None:
    """Say whether a cohort holds subgroups, and write nothing."""
    settings = Settings(**options)
    cohort = _read(settings)
    with showing_progress(quiet):
        test = structure_test(
            cohort, settings.seed, null_draws=settings.null_draws, jobs=settings.jobs
        )
    say("", f"Verdict: {test.verdict}", test.headline())


def impute_command(
    out: str,
    overwrite: bool = False,
    quiet: bool = False,
    iterations: str | None = None,
    covariates: list[str] | None = None,
    **options: Any,
) -> None:
    """Write a cohort's imputations to one stacked file."""
    settings = Settings(**options)
    own: dict[str, Any] = {"covariates": as_texts(",".join(covariates or ()))}
    if settings.imputations:
        own["m"] = settings.imputations
    if iterations is not None:
        own["iterations"] = whole_number(1, MAX_REPEATS).read("iterations", iterations)
    free_csv(out, overwrite, settings.files.values())
    cohort = _read(settings)
    with showing_progress(quiet):
        imputations = impute(cohort.features, seed=settings.seed, jobs=settings.jobs, **own)
    write_imputations(imputations, out, overwrite=overwrite)
    say("", imputations.headline(), f"Wrote {out}")


def _read(settings: Settings) -> Cohort:
    """Read the cohort, and say how it was read."""
    cohort = as_cohort(read_cohort(settings), settings.seed)
    say(f"{Path(settings.data).name}: {cohort.headline()}", *left_out(cohort))
    warn(*cohort.warnings)
    return cohort
