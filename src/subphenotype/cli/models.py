"""The commands that use a saved model: ``assign`` and ``rename``."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from subphenotype.cli.terminal import command_line, say
from subphenotype.core.arrays import NOISE
from subphenotype.core.errors import require
from subphenotype.core.executor import run
from subphenotype.data.base import Data
from subphenotype.data.timing import number
from subphenotype.data.trajectories import Trajectories
from subphenotype.data.units.cohorts import UNLIKE
from subphenotype.io.checksums import output_file, rewriting
from subphenotype.io.model_file import load
from subphenotype.io.readers import read_new_patients
from subphenotype.io.results_folder import STUDY, model_files, read_summary
from subphenotype.io.streaming import TableStream
from subphenotype.io.table_writers import with_exact_ids, write_csv
from subphenotype.model.assignment import FITS, Assignment
from subphenotype.study.config.options import Options

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".tsv", ".gz", ".zip")
_PARTS_AT_ONCE = 4  # so that memory does not grow with the number of cores


def assign_command(
    model: str,
    data: str,
    out: str,
    overwrite: bool = False,
    keep_columns: bool = False,
    quiet: bool = False,
    until: str | None = None,
    jobs: str | None = None,
    **roles: Any,
) -> None:
    """Write each patient's cluster, and say how well the patients fit."""
    file, target = model_files(model)[0], Path(out).expanduser()
    read = filter(None, [data, roles.get("patients")])
    span = None if until is None else number("--until", until)
    threads = Options.from_keywords({"jobs": jobs}).jobs
    _require_free(target, overwrite, inputs=[file, *(Path(p).expanduser() for p in read)])
    fitted = load(file)
    require(fitted.schema or not keep_columns, "A matrix has no columns to choose or to keep.")
    cohort = read_new_patients(data, fitted.schema or fitted.matrix, TableStream, **roles)
    parts = cohort if isinstance(cohort, TableStream) else [cohort]
    account = _Account()
    assign = partial(fitted.assign, keep_columns=keep_columns, until=span)
    with output_file(target):
        write_csv(map(account.add, _assigned(assign, iter(parts), threads)), target)
    say(*account.lines())
    if "agreement" in fitted.metrics:
        say(
            "This is the shareable imitation of a model. It agreed with the exact one for "
            f"{fitted.metrics['agreement']:.1%} of the training patients."
        )
    if isinstance(cohort, TableStream | Trajectories):
        for line in (*cohort.notes, *(f"Warning: {text}" for text in cohort.warnings)):
            say(line)
    say(f"Wrote {out}")


def rename_command(model: str, naming: list[str]) -> None:
    """Rewrite a model, and its shareable surrogate if a results folder is given, with names."""
    renamed = {file: load(file).rename(naming) for file in model_files(model)}
    for file, named in renamed.items():
        with rewriting(file):
            named.save(file)
        say(f"{file}: {', '.join(f'{at} = {title}' for at, title in enumerate(named.titles, 1))}")
    study = file.parent.parent / STUDY
    first = (read_summary(study.parent) or {}).get("solutions") or [{}]
    if study.exists() and "labels" not in first[0]:  # an evaluation keeps the user's own
        names = ",".join(f"{at}={name}" for at, name in enumerate(named.names, 1) if name)
        again = ["subphenotype", "run", str(study), f"--names={names or '1='}", "--out", "DIR"]
        say(
            "To put the first solution's names in the report and the calculator too:",
            f"  {command_line(again)}",
        )


def _assigned(
    assign: Callable[[Data], Assignment], parts: Iterator[Data], jobs: int | None
) -> Iterator[Assignment]:
    while some := list(islice(parts, _PARTS_AT_ONCE)):
        yield from run(assign, some, jobs=jobs, title="Assigning", here=True)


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


class _Account:
    """How a cohort fits, added up over its parts."""

    def __init__(self) -> None:
        self.clusters: Counter[int] = Counter()
        self.fits: Counter[str] = Counter()
        self.patients = self.noted = self.unlike = 0

    def add(self, assignment: Assignment) -> pd.DataFrame:
        """Count one part, and give its rows to be written."""
        self.last, table = assignment, assignment.table
        self.clusters.update(table["cluster"].value_counts().to_dict())
        self.fits.update(table["fit"].value_counts().to_dict())
        self.patients += len(table)
        self.noted += int((table["note"] != "").sum())
        self.unlike += int(table["reason"].str.startswith(UNLIKE).sum())
        return with_exact_ids(table)

    def lines(self) -> list[str]:
        placed = self.fits.total()
        lines = [f"Assigned {placed:,} of {self.patients:,} patients."]
        shares = self.last.clusters.set_index("cluster")["training_share"]
        for at, title in enumerate(self.last.titles, 1):
            n = self.clusters[at]
            lines.append(
                f"  {title}: {n:,} ({n / max(placed, 1):.0%}; {shares[at]:.0%} in training)"
            )
        if noise := self.clusters[NOISE]:
            lines.append(f"  In no cluster (0): {noise:,}")
        if placed:
            lines.append(f"Fit: {', '.join(f'{self.fits[f] / placed:.0%} {f}' for f in FITS)}.")
        if unplaced := self.patients - placed:
            lines.append(
                f"Warning: {unplaced:,} could not be assigned; the reason column says why."
            )
        if self.unlike:
            lines.append(
                f"Warning: {self.unlike:,} of those are {UNLIKE}. Check their values and units; "
                "--convert changes a column's unit, and --convert none places them as they are."
            )
        if self.noted:
            lines.append(f"Warning: {self.noted:,} have a caveat; the note column says what.")
        return lines
