"""The cohorts in which a study validates a model: reading and checking them, then the work."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from subphenotype.core.data import Data
from subphenotype.core.eligibility import placeable
from subphenotype.core.errors import prefixed, require
from subphenotype.core.extrapolation import with_spans
from subphenotype.core.matrices import TrainingMatrix
from subphenotype.core.parsing.source import Source
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.io.new_patients import read_new_patients
from subphenotype.mixture.longitudinal.design import covariate_names
from subphenotype.workflows.analyses import with_covariates
from subphenotype.workflows.settings import Settings
from subphenotype.workflows.study import Study
from subphenotype.workflows.validate import READING, require_no_search, validate
from subphenotype.workflows.visits import baseline_of


def read_external(
    settings: Settings, layout: Schema | TrainingMatrix | None, covariates: Iterable[str] = ()
) -> Data:
    """The patients to validate in, once every column that will be read has been."""
    require_no_search(settings.options)
    given = {n: value for n in READING if (value := getattr(settings, n)) not in (None, ())}
    data: str | Source = settings.data
    if settings.visits and type(layout) is Schema:
        data = baseline_of(settings, settings.id or layout.id)
    patients = read_new_patients(data, layout, **given)
    require(
        placeable(patients, "use").any(),
        f"No patient of {settings.data} has enough of the model's features to be assigned.",
    )
    table = patients
    if isinstance(patients, Trajectories):
        table = Table.from_values(np.empty((len(patients), 0))).standing_for(patients)
    if isinstance(table, Table):
        with_covariates(table, settings.options)
        table.matching([*covariates], "the model needs it")
    return patients


def read_others(training: Table, settings: Settings) -> dict[str, Data]:
    """Every further cohort by its folder, read as the study's model will read it."""
    cohorts, others = settings.cohorts, {}
    seen = training.trajectories or training
    schema = with_spans(seen.schema, seen.values) if cohorts else None
    covariates = training.matching(settings.residualize, "--residualize")
    covariates += [n for text in settings.set.get("covariates", ()) for n in covariate_names(text)]
    for folder, own in cohorts.items():
        with prefixed(f"In the cohort {folder}: "):
            others[folder] = read_external(own, schema, covariates)
            if own.reads_the_file_of(settings):
                _require_apart(training, others[folder])
    return others


def validated(study: Study, others: Mapping[str, Data], settings: Settings) -> Study:
    """The study with its first solution validated in each of the other cohorts."""
    if not others:
        return study
    if not study.solutions or study.solutions[0].k < 2:
        warning = "No other cohort was analysed, since no solution divides the training patients."
        return replace(study, warnings=(warning, *study.warnings))
    found, warnings = {}, []
    for folder, own in settings.cohorts.items():
        with prefixed(f"In the cohort {folder}: "):
            found[folder] = each = validate(study, others[folder], own.options)
        if doubted := each.k - each.replication["replicates"].sum():
            warnings.append(f"Not shown to replicate in {folder}: {doubted} of {each.k} clusters.")
    return replace(study, validations=found, warnings=(*warnings, *study.warnings))


def _require_apart(training: Table, other: Data) -> None:
    """Patients who made the clusters would vouch for them."""
    if isinstance(other, Table):
        rows = [table.origin_of("").whole.rows for table in (training, other)]
    else:
        rows = [training.ids.astype(str), other.ids.astype(str)]
    shared = len(np.intersect1d(rows[0], rows[1]))
    require(
        not shared,
        f"{shared:,} of its patients are in the training cohort too. Give it its own data, or "
        "give the two cohorts conditions (where) that no patient meets both of.",
    )
