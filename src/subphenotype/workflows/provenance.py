"""What a results folder keeps so that ``run`` can make it again."""

import platform
import posixpath
from collections.abc import Callable
from dataclasses import fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.channels import Channels, Preparation
from subphenotype.core.matrices import MatrixKind
from subphenotype.core.names import input_heading
from subphenotype.core.pairwise import DistancesToTraining, Pairwise
from subphenotype.core.table import Table
from subphenotype.core.timing import NONE
from subphenotype.core.trajectories import Trajectories
from subphenotype.io.imputed import stacked
from subphenotype.io.results_folder import PATIENT_LEVEL, STUDY, read_summary
from subphenotype.workflows.evaluate import Evaluation
from subphenotype.workflows.flow import points_to_patients
from subphenotype.workflows.options import VALIDATE, Options
from subphenotype.workflows.running import PACKAGES
from subphenotype.workflows.settings import COHORT_KEYS, Settings
from subphenotype.workflows.study import Study
from subphenotype.workflows.study_file import study_text, where_text
from subphenotype.workflows.validate import Validation
from subphenotype.workflows.visits import baseline_columns, roles_of

COHORT = f"{PATIENT_LEVEL}/cohort.parquet"
_CODEBOOK = f"{PATIENT_LEVEL}/codebook.parquet"
_MODEL = f"{PATIENT_LEVEL}/model.zip"
_IMPUTED = f"{PATIENT_LEVEL}/imputed.parquet"
_WHERE = "where.toml"


def record(
    study: Study | Evaluation, settings: Settings | None, draft: Path, folder: Path, part: str = ""
) -> Settings:
    """Write the study file into ``draft``, which is to become ``folder``, and give its settings.

    Without ``settings`` no file is known to hold the cohort, so the folder keeps a copy of it.
    For a further cohort, these are its own folders, and ``part`` is their place in the study's.
    """
    if isinstance(study, Validation):
        given = settings or _keep_validation(study, draft, folder)
        resolved = replace(given, **{name: getattr(study.options, name) for name in VALIDATE})
    else:
        given = settings or _keep_cohort(study, draft, folder)
        names = next((solution.partition.names for solution in study.solutions), ())
        resolved = replace(
            given,
            **{field.name: getattr(study.options, field.name) for field in fields(Options)},
            names={at: name for at, name in enumerate(names, 1) if name},
        )
    private = {at: f"{PATIENT_LEVEL}/{at}/{_WHERE}" for at in given.cohorts}
    private = {at: file for at, file in private.items() if (draft / file).exists()}
    if any(points_to_patients(condition, study.cohort) for condition in given.where):
        (draft / PATIENT_LEVEL / _WHERE).write_text(where_text(given), encoding="utf-8")
        private[""] = posixpath.relpath(posixpath.join(PATIENT_LEVEL, part, _WHERE), part or ".")
    text = study_text(resolved, folder, private)
    (draft / STUDY).write_text(text, encoding="utf-8", errors="replace")
    return resolved


def provenance(settings: Settings, digest: Callable[[str], str | None]) -> dict[str, Any]:
    """What was read, by its SHA-256, and the software that read it."""
    return {
        "inputs": {
            option: {"file": Path(path).name, "sha256": digest(path)}
            for option, path in settings.files.items()
        },
        "versions": {"python": platform.python_version(), **{n: version(n) for n in PACKAGES}},
        "platform": f"{platform.system()} {platform.machine()}",
        "seed": settings.seed,
        "settings": STUDY,
    }


def changed_inputs(settings: Settings, folder: Path) -> list[str]:
    """The study's files that are not those which made ``folder``, if it is a results folder."""
    match read_summary(folder):
        case {"provenance": {"inputs": dict(then)}}:
            now = provenance(settings, settings.digests.get)["inputs"]
            return [now[name]["file"] for name in now if now[name] != then.get(name, now[name])]
    return []


def _keep_validation(study: Validation, draft: Path, folder: Path) -> Settings:
    """Save the cohort, and the model as it must be to read that copy."""
    model, patients = study.model, study.patients
    if model.matrix and isinstance(patients, DistancesToTraining):
        ceiling, name = model.matrix.ceiling, f"{PATIENT_LEVEL}/matrix.npy"
        np.save(draft / name, patients.matrix if ceiling is None else ceiling - patients.matrix)
        kept = Settings(data=str(folder / name))
    else:
        cohort = study.cohort
        if isinstance(patients, Table):  # with the features that nobody has
            cohort = cohort.with_values(
                patients.values, replace(cohort.schema, columns=patients.schema.columns)
            )
        kept = _keep_cohort(replace(study, cohort=cohort), draft, folder)
    if isinstance(model.schema, Channels):
        plan = Preparation(kept.time, window=kept.window, bin=kept.bin or None)
        plan = replace(plan, min_complete=model.schema.preparation.min_complete)
        model = replace(model, schema=replace(model.schema, preparation=plan))
    model.save(draft / _MODEL)
    return Settings(**{n: getattr(kept, n) for n in COHORT_KEYS}, model=str(folder / _MODEL))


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
    followed: dict[str, Any] = {}
    if options.visits:  # that file is read as it is, so it still needs the missing codes
        lacking = [name for name in baseline_columns(cohort, options) if name not in frame]
        frame, followed = frame.join(cohort.as_given[lacking]), roles_of(cohort)
        followed["missing_codes"] += ["none"]
    frame.to_parquet(draft / COHORT, index=False)
    codebook = [(column.name, column.label, str(column.kind)) for column in schema]
    pd.DataFrame(codebook, columns=["Variable", "Label", "Type"]).to_parquet(draft / _CODEBOOK)
    imputed = None
    if isinstance(study, Study) and study.imputations and study.imputations.made_elsewhere:
        stacked(study.imputations).to_parquet(draft / _IMPUTED, index=False)
        imputed = str(folder / _IMPUTED)
    kept = Settings(
        data=str(folder / COHORT),
        imputed=imputed,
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
    return replace(kept, **followed)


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
