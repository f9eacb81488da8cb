"""What a results folder keeps so that ``run`` can make it again."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.errors import InputError
from subphenotype.core.matrices import MatrixKind
from subphenotype.core.names import input_heading
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.parsing.screening import IDENTIFIER
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.core.table import Table
from subphenotype.core.timing import NONE
from subphenotype.core.trajectories import Trajectories
from subphenotype.io.results_folder import PATIENT_LEVEL, STUDY
from subphenotype.workflows.evaluate import Evaluation
from subphenotype.workflows.options import Options
from subphenotype.workflows.settings import Settings
from subphenotype.workflows.study import Study
from subphenotype.workflows.study_file import study_text, where_text

COHORT = f"{PATIENT_LEVEL}/cohort.parquet"
_CODEBOOK = f"{PATIENT_LEVEL}/codebook.parquet"
_WHERE = f"{PATIENT_LEVEL}/where.toml"


def record(study: Study | Evaluation, settings: Settings | None, draft: Path, folder: Path) -> None:
    """Write the study file into ``draft``, which is to become ``folder``.

    Without ``settings`` no file is known to hold the cohort, so the folder keeps a copy of it.
    """
    given = settings or _keep_cohort(study, draft, folder)
    resolved = replace(
        given,
        **{field.name: getattr(study.options, field.name) for field in fields(Options)},
        names={at: name for at, name in enumerate(study.solutions[0].partition.names, 1) if name},
    )
    private = any(_points_to_patients(condition, study.cohort) for condition in given.where)
    if private:
        (draft / _WHERE).write_text(where_text(given), encoding="utf-8")
    text = study_text(resolved, folder, _WHERE if private else None)
    (draft / STUDY).write_text(text, encoding="utf-8", errors="replace")


def _keep_cohort(study: Study | Evaluation, draft: Path, folder: Path) -> Settings:
    """Save the features as they were read, with a codebook that leaves nothing to be inferred."""
    cohort, options = study.cohort, study.options
    if cohort.pairs is not None:
        return _keep_matrix(cohort.pairs, draft, folder)
    if cohort.trajectories is not None:
        return _keep_records(cohort.trajectories, draft, folder)
    schema, frame = cohort.schema, cohort.frame
    site, confounders = (cohort.cast.site, cohort.cast.confounders) if cohort.cast else (None, ())
    for column in (column for column in schema if column.levels):
        frame[column.name] = frame[column.name].cat.as_ordered()  # or levels are sorted anew
    if asked := [
        name for name in (site, *confounders, *options.residualize, *options.match) if name
    ]:
        covariates = cohort.covariates(asked).frame
        frame = covariates.drop(columns=list(frame), errors="ignore").join(frame)
    labels = study.name if isinstance(study, Evaluation) else None
    if labels:
        labels = input_heading(labels, schema.names)
        frame[labels] = study.assignments["cluster"].astype("string")
    if cohort.id_column:
        frame[cohort.id_column] = cohort.ids
    if schema.group not in (None, cohort.id_column):
        frame[schema.group] = cohort.groups
    frame.to_parquet(draft / COHORT, index=False)
    codebook = [(column.name, column.label, str(column.kind)) for column in schema]
    pd.DataFrame(codebook, columns=["Variable", "Label", "Type"]).to_parquet(draft / _CODEBOOK)
    return Settings(
        data=str(folder / COHORT),
        codebook=str(folder / _CODEBOOK) if codebook else None,
        id=cohort.id_column,
        group=schema.group,
        site=site,
        confounders=confounders,
        labels=labels,
        features=schema.names,
        weights=tuple(f"{c.name}={c.weight}" for c in schema if c.weight != 1),
        missing_codes=("none",),
    )


def _keep_records(cohort: Trajectories, draft: Path, folder: Path) -> Settings:
    """Save the prepared readings. A patient who has none keeps their place by a blank row."""
    schema, plan, known = cohort.schema, cohort.schema.preparation, cohort.patients
    taken = (*schema.names, *(() if known is None else known.as_given))
    id = cohort.id_column or input_heading("row", taken)
    time = input_heading(plan.time or "time", (*taken, id))
    blank = np.flatnonzero(cohort.lengths == 0)
    frame = pd.DataFrame(cohort.values, cohort.owners, list(schema.names))
    frame = pd.concat([frame.assign(**{time: cohort.times}), pd.DataFrame(index=blank)])
    frame = frame.fillna({time: schema.steps[0]}).sort_index(kind="stable")
    files = {
        "data": frame.assign(**{id: cohort.ids[frame.index]}),
        "codebook": pd.DataFrame({"Variable": schema.names, "Label": [c.label for c in schema]}),
        "limits": pd.DataFrame(plan.limits, columns=["channel", "low", "high"]),
        "patients": pd.DataFrame() if known is None else known.as_given.assign(**{id: cohort.ids}),
    }
    paths: dict[str, Any] = {"limits": NONE}
    for option, table in files.items():
        if len(table):
            name = COHORT if option == "data" else f"{PATIENT_LEVEL}/{option}.parquet"
            table.to_parquet(draft / name, index=False)
            paths[option] = str(folder / name)
    if cast := known and known.cast:
        paths |= {"site": cast.site, "confounders": cast.confounders, "group": cast.group}
    return Settings(
        **paths,
        id=id,
        time=time,
        window=plan.window,
        bin=plan.bin or 0.0,
        min_complete=plan.min_complete,
        features=schema.names,
        weights=tuple(f"{c.name}={c.weight}" for c in schema if c.weight != 1),
        missing_codes=("none",),
    )


def _keep_matrix(pairs: Pairwise, draft: Path, folder: Path) -> Settings:
    matrix = pairs.square if pairs.ceiling is None else pairs.ceiling - pairs.square
    name = f"{PATIENT_LEVEL}/matrix.{'parquet' if pairs.id_column else 'npy'}"
    if pairs.id_column:
        ids = pd.Index(pairs.ids, name=pairs.id_column)
        pd.DataFrame(matrix, ids, ids.astype(str).rename(None)).to_parquet(draft / name)
    else:
        np.save(draft / name, matrix)
    kind: MatrixKind = "distance" if pairs.ceiling is None else "similarity"
    return Settings(data=str(folder / name), matrix=kind)


def _points_to_patients(condition: str, cohort: Table) -> bool:
    """Whether a ``--where`` condition cites identifiers, or values that few patients have."""
    name, equals, value = condition.rpartition("=")
    if not equals:  # the rest of a list of values, judged with its first
        return False
    try:
        column = cohort.source_column(name.strip())
    except InputError:  # a glob, or an "=" inside the value
        return True
    identifies = cohort.left_out.get(column.name) == IDENTIFIER
    if identifies or column.name in (cohort.id_column, cohort.schema.group):
        return True
    if ":" in value and column.name in cohort.schema.names and column.dtype.kind == "f":
        return False  # the ends of a range of measurements are nobody's values
    counts = column.value_counts()
    return bool(counts.empty or counts[counts > 0].min() < LEAST_POOLED)
