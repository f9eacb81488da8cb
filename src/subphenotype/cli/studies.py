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
from subphenotype.core.table import Table
from subphenotype.datasets import breast_cancer
from subphenotype.io.results_folder import REPORT, STUDY, model_files, read_summary
from subphenotype.report.publish import destination, write
from subphenotype.robustness.residualised import covariates_of
from subphenotype.workflows.copies import COHORT
from subphenotype.workflows.discover import discover
from subphenotype.workflows.evaluate import Evaluation
from subphenotype.workflows.external import read_external, read_others, validated
from subphenotype.workflows.options import Options, read_formats
from subphenotype.workflows.provenance import changed_inputs
from subphenotype.workflows.run import carry_out, read_cohort
from subphenotype.workflows.settings import Settings
from subphenotype.workflows.stratified import StratifiedStudy
from subphenotype.workflows.study import Solution, Study
from subphenotype.workflows.study_file import read_study
from subphenotype.workflows.validate import as_model, validate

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
    if Path(study).name == STUDY and (changed := changed_inputs(settings, Path(study).parent)):
        say(f"Warning: {listing(changed)} changed since that folder was made, so results may too.")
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
    destination(out, overwrite, None).check()
    say(f"Cell nuclei of breast masses (Wisconsin), without the diagnosis: {cohort.headline()}")
    with showing_progress(quiet):
        study = discover(cohort, options, scheduler=scheduler)
        write(study, out, overwrite, formats=formats)
    say(*_answer(study, out))


def _study(settings: Settings, out: str, overwrite: bool, quiet: bool) -> None:
    if settings.model:
        return _validation(settings, out, overwrite, quiet)
    destination(out, overwrite, settings).check()
    cohort = read_cohort(settings)
    others = read_others(cohort, settings)
    say(f"{Path(settings.data).name}: {cohort.headline()}", *_left_out(cohort))
    with running(settings, out, quiet):
        study = carry_out(cohort, settings)
        study = validated(study, others, settings) if isinstance(study, Study) else study
        write(study, out, overwrite, settings)
    return say(*_answer(study, out))


def _validation(settings: Settings, out: str, overwrite: bool, quiet: bool) -> None:
    settings = replace(settings, model=str(model_files(str(settings.model))[0]))
    destination(out, overwrite, settings).check()
    model = as_model(settings.model)
    patients = read_external(settings, model.schema or model.matrix, covariates_of(model.method))
    with running(settings, out, quiet):
        found = validate(model, patients, settings.options)
        write(found, out, overwrite, settings)
    say(f"{Path(settings.data).name}: {found.cohort.headline()}", *found.cohort.notes, "")
    say(found.headline(), *(f"  {text}" for text in found.replication["statement"]), "")
    say(f"This cohort's own verdict: {found.verdict or 'not judged'}")
    others = [each for each in found.analyses.values() if each is not found.refit]
    say(*_closing(found, others, out))


def _left_out(cohort: Table) -> list[str]:
    by_reason = defaultdict(list)
    for column, reason in cohort.left_out.items():
        by_reason[reason].append(column)
    return [
        f"  Left out, {reason}: {listing(columns, _COLUMNS_SHOWN)}"
        for reason, columns in by_reason.items()
    ]


def _answer(study: Study | Evaluation, out: str) -> list[str]:
    lines = ["", *[f"Verdict: {study.verdict}"] * bool(study.verdict), study.headline(), ""]
    if not study.solutions:
        return [
            *lines,
            "There is no solution, and no patient has a cluster.",
            *_closing(study, [], out),
        ]
    first = study.solutions[0]
    titles = {NOISE: "In no cluster", **dict(enumerate(first.partition.titles, 1))}
    lines.append(f"{'First solution' if isinstance(study, Study) else 'Groups'}: {first.name}")
    for row in first.clusters.itertuples():
        size = f"  {titles[row.cluster]} (n = {row.n:,}, {row.share:.0%})"
        lines.append(f"{size}: {row.description}" if row.description else size)
    results: list[Result] = [first.stability] if isinstance(first, Solution) else []
    if isinstance(study, Study) and study.comparison:
        results.append(study.comparison)
    if isinstance(study, StratifiedStudy):
        results.append(study.stratifications)
    return lines + _closing(study, [*results, *first.analyses.values()], out)


def _closing(study: Study | Evaluation, results: Sequence[Result], out: str) -> list[str]:
    headlines = [result.headline() for result in results]
    if isinstance(study, Study):
        headlines += [f"In {at}: {other.headline()}" for at, other in study.validations.items()]
    lines = [*(text for text in headlines if text not in study.warnings), ""]
    lines += [f"Warning: {warning}" for warning in study.warnings]
    return [*lines, f"Report: {Path(out) / REPORT}"]
