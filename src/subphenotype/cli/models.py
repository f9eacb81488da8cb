"""The commands that use a saved model: ``assign`` and ``rename``."""

import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from subphenotype.cli.terminal import say
from subphenotype.core.arrays import NOISE
from subphenotype.core.assignment import FITS, Assignment
from subphenotype.core.channels import Channels
from subphenotype.core.data import Data
from subphenotype.core.errors import InputError, require
from subphenotype.core.model import Model
from subphenotype.core.table import Table
from subphenotype.core.timing import number
from subphenotype.core.trajectories import Trajectories
from subphenotype.io.csv_writer import with_exact_ids, write_csv
from subphenotype.io.matrix_file import read_new_rows
from subphenotype.io.model_file import load
from subphenotype.io.readers import read_for
from subphenotype.io.records import read_records_for
from subphenotype.io.results_folder import STUDY, model_files

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".tsv", ".gz", ".zip")


def assign_command(
    model: str,
    data: str,
    out: str,
    overwrite: bool = False,
    keep_columns: bool = False,
    quiet: bool = False,
    until: str | None = None,
    **roles: Any,
) -> None:
    """Write each patient's cluster, and say how well the patients fit."""
    file, target = model_files(model)[0], Path(out).expanduser()
    read = filter(None, [data, roles.get("patients")])
    span = None if until is None else number("--until", until)
    _require_free(target, overwrite, inputs=[file, *(Path(p).expanduser() for p in read)])
    fitted = load(file)
    cohort = _new_patients(data, fitted, keep_columns, **roles)
    assignment = fitted.assign(cohort, keep_columns=keep_columns, until=span)
    write_csv(with_exact_ids(assignment.table), target)
    say(*_account(assignment))
    if "agreement" in fitted.metrics:
        say(
            "This is the shareable imitation of a model. It agreed with the exact one for "
            f"{fitted.metrics['agreement']:.1%} of the training patients."
        )
    if isinstance(cohort, Table | Trajectories):
        say(*cohort.notes, *(f"Warning: {text}" for text in cohort.warnings))
    say(f"Wrote {out}")


def rename_command(model: str, naming: list[str]) -> None:
    """Rewrite a model, and its shareable surrogate if a results folder is given, with names."""
    renamed = {file: load(file).rename(naming) for file in model_files(model)}
    for file, named in renamed.items():
        named.save(file)
        say(f"{file}: {', '.join(f'{at} = {title}' for at, title in enumerate(named.titles, 1))}")
    study = file.parent.parent / STUDY
    if study.exists():
        names = ",".join(f"{at}={name}" for at, name in enumerate(named.names, 1) if name)
        again = ["subphenotype", "run", str(study), f"--names={names or '1='}", "--out", "DIR"]
        say("To put the first solution's names in the report too:", f"  {shlex.join(again)}")


def _new_patients(
    data: str, model: Model, keep_columns: bool, matrix: str | None = None, **roles: Any
) -> Data:
    if isinstance(model.schema, Channels):
        require(not matrix and "transpose" not in roles, "This model takes records over time.")
        return read_records_for(data, model.schema, **roles)
    require("patients" not in roles, "--patients is for a model of trajectories.")
    if model.schema is not None:
        require(not matrix, "This model was fitted on features. Give those, without --matrix.")
        return read_for(data, model.schema, **roles)
    kind = model.matrix and model.matrix.kind
    if model.matrix is None or matrix not in (None, kind):
        raise InputError(
            f"This model was fitted on a {kind} matrix. Give it the same kind, with a row for "
            "each new patient and a column for each training patient."
        )
    sheet = roles.pop("sheet", None)
    require(not roles and not keep_columns, "A matrix has no columns to choose or to keep.")
    return read_new_rows(data, model.matrix, sheet)


def _require_free(out: Path, overwrite: bool, inputs: list[Path]) -> None:
    exists = os.path.exists  # Path.exists raises for a name that is too long
    if exists(out):
        require(not out.is_dir(), f"{out} is a folder. Give --out a file, such as assigned.csv.")
        require(
            not any(exists(file) and out.samefile(file) for file in inputs),
            f"{out} is this command's own input, so it is never replaced. Choose another --out.",
        )
        require(overwrite, f"{out} already exists. Pass --overwrite, or choose another --out.")
    require(
        out.suffix.lower() not in _OTHER_FORMATS,
        f"assign writes CSV, not {out.suffix}. Give --out a name that ends in .csv.",
    )
    require(
        os.access(out.parent, os.W_OK),
        f"Cannot write {out}. Choose a folder that exists and can be written to.",
    )


def _account(assignment: Assignment) -> list[str]:
    table, labels = assignment.table, assignment.labels
    fits = table["fit"].value_counts()
    lines = [f"Assigned {fits.sum():,} of {len(table):,} patients."]
    clusters = assignment.clusters[lambda rows: rows["cluster"] != NOISE]
    for title, row in zip(assignment.titles, clusters.itertuples(), strict=True):
        lines.append(
            f"  {title}: {row.n:,} ({row.share:.0%}; {row.training_share:.0%} in training)"
        )
    if noise := np.count_nonzero(labels == NOISE):
        lines.append(f"  In no cluster (0): {noise:,}")
    if fits.sum():
        lines.append(f"Fit: {', '.join(f'{fits.get(f, 0) / fits.sum():.0%} {f}' for f in FITS)}.")
    if unplaced := len(table) - fits.sum():
        lines.append(f"Warning: {unplaced:,} could not be assigned; the reason column says why.")
    if noted := np.count_nonzero(table["note"] != ""):
        lines.append(f"Warning: {noted:,} have a caveat; the note column says what.")
    return lines
