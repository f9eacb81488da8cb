"""The commands that write a results folder: ``discover``, ``evaluate``, ``validate`` and so on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from subphenotype.cli.progress import running, showing_progress
from subphenotype.cli.terminal import say
from subphenotype.core.arrays import NOISE
from subphenotype.core.errors import listing, require, wording_for
from subphenotype.core.result import Result
from subphenotype.data.cohort import Cohort
from subphenotype.data.table import Table
from subphenotype.datasets import breast_cancer
from subphenotype.io.results_folder import REPORT, Destination, read_summary
from subphenotype.study.cohort_copy import COHORT
from subphenotype.study.config.options import Options, read_formats
from subphenotype.study.config.settings import Settings
from subphenotype.study.config.study_file import read_study
from subphenotype.study.discover import discover
from subphenotype.study.provenance import changed_inputs
from subphenotype.study.run import StudyFromFiles
from subphenotype.study.study import Study

_COLUMNS_SHOWN = 40


def discover_command(
    out: str, overwrite: bool = False, quiet: bool = False, **options: Any
) -> None:
    """Run the study that the options describe."""
    _study(Settings(**options), out, overwrite, quiet)


def evaluate_command(
    out: str, overwrite: bool = False, quiet: bool = False, **options: Any
) -> None:
    """Judge the groups in a column."""
    require(options.get("labels"), "evaluate needs --labels COL, the column that holds the groups.")
    _study(Settings(**options), out, overwrite, quiet)


def validate_command(
    out: str, overwrite: bool = False, quiet: bool = False, **options: Any
) -> None:
    """Say whether a saved model's clusters replicate in another cohort."""
    require(options["model"], "validate needs a model's .zip file, or a results folder.")
    _study(Settings(**options), out, overwrite, quiet)


def run_command(
    study: str, out: str, overwrite: bool = False, quiet: bool = False, **options: Any
) -> None:
    """Run the study in a file, with any options in place of its own."""
    settings = replace(read_study(study), **options)
    if changed := changed_inputs(settings, Path(study)):
        say(f"Warning: {changed}")
    with wording_for("study file"):
        _study(settings, out, overwrite, quiet)


def demo_command(
    out: str,
    overwrite: bool = False,
    quiet: bool = False,
    formats: Any = (),
    scheduler: str | None = None,
    **search: Any,
) -> None:
    """Study the breast-cancer data. An earlier demo's folder is replaced without asking."""
    options, formats = Options(**search), read_formats(formats)
    cohort = Table(breast_cancer().frame)
    earlier = read_summary(Path(out).expanduser()) or {}
    same_features = earlier.get("features") == list(cohort.schema.names)
    overwrite |= same_features and COHORT in earlier.get("files", ())
    Destination(out, overwrite).check()
    say(f"Cell nuclei of breast masses (Wisconsin), without the diagnosis: {cohort.headline()}")
    with showing_progress(quiet):
        study = discover(cohort, options, scheduler=scheduler)
        study.write(out, overwrite, formats)
    say(*_answer(study, out))


def _study(settings: Settings, out: str, overwrite: bool, quiet: bool) -> None:
    Destination(out, overwrite, [*settings.files.values()]).check()
    files = StudyFromFiles.read(settings)
    cohort = files.prepared.cohort
    details = cohort.notes if settings.model else _left_out(cohort)
    say(f"{Path(settings.data).name}: {cohort.headline()}", *details)
    with running(files.settings, out, quiet):
        study = files.carry_out()
        study.write(out, overwrite)
    say(*(_replication if settings.model else _answer)(study, out))


def _replication(study: Study, out: str) -> list[str]:
    refit = study.analyses["replication"]
    return [
        "",
        study.headline(),
        *(f"  {text}" for text in refit.table["statement"]),
        "",
        f"This cohort's own verdict: {study.verdict or 'not judged'}",
        *_closing(study, [each for each in study.analyses.values() if each is not refit], out),
    ]


def _left_out(cohort: Cohort) -> list[str]:
    by_reason = defaultdict(list)
    for column, reason in cohort.left_out.items():
        by_reason[reason].append(column)
    return [
        f"  Left out, {reason}: {listing(columns, _COLUMNS_SHOWN)}"
        for reason, columns in by_reason.items()
    ]


def _answer(study: Study, out: str) -> list[str]:
    lines = ["", *[f"Verdict: {study.verdict}"] * bool(study.verdict), study.headline(), ""]
    if not study.solutions:
        return [
            *lines,
            "There is no solution, and no patient has a cluster.",
            *_closing(study, [], out),
        ]
    first = study.solutions[0]
    titles = {NOISE: "In no cluster", **dict(enumerate(first.partition.titles, 1))}
    lines.append(f"{'First solution' if study.source.fits_models else 'Groups'}: {first.name}")
    for row in first.clusters.itertuples():
        size = f"  {titles[row.cluster]} (n = {row.n:,}, {row.share:.0%})"
        lines.append(f"{size}: {row.description}" if row.description else size)
    results = [first.stability, study.comparison, study.stratifications, *first.analyses.values()]
    return lines + _closing(study, [each for each in results if each], out)


def _closing(study: Study, results: Sequence[Result], out: str) -> list[str]:
    headlines = [result.headline() for result in results]
    headlines += [f"In {at}: {other.headline()}" for at, other in study.validations.items()]
    lines = [*(text for text in headlines if text not in study.warnings), ""]
    lines += [f"Warning: {warning}" for warning in study.warnings]
    return [*lines, f"Report: {Path(out) / REPORT}"]
