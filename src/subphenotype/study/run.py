"""A whole study from its settings: read every file, then do the work."""

import warnings
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from subphenotype.core.errors import require, wording_for
from subphenotype.core.options import require_known
from subphenotype.data.base import Data
from subphenotype.data.table import Table
from subphenotype.io.matrix_file import read_matrix
from subphenotype.io.readers import read_table, read_trajectories
from subphenotype.io.results_folder import Destination, model_files
from subphenotype.resampling.residualised import covariates_of
from subphenotype.study.config.settings import Settings
from subphenotype.study.config.study_file import read_study
from subphenotype.study.discover import searching
from subphenotype.study.execution import checkpoints_of, on_cluster, resuming
from subphenotype.study.further_cohorts import read_external, read_others, validated
from subphenotype.study.pipeline import PreparedStudy, carry_out, prepare
from subphenotype.study.provenance import changed_inputs
from subphenotype.study.sources.evaluate import UserLabels
from subphenotype.study.sources.validate import FrozenModel, as_model
from subphenotype.study.study import Study
from subphenotype.study.visits import baseline_of


def run(
    path: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> Study:
    """Run the study in a study file, as ``subphenotype run`` does.

    Parameters
    ----------
    path : str or path
        The study file, such as a results folder's ``study.toml``.
    out : str or path, optional
        A results folder to write. An interrupted run then resumes when it is repeated. Without
        one, nothing is written until :meth:`Study.write` is called.
    overwrite : bool, default False
        Whether an earlier results folder may be replaced.
    **options
        Any key of the study file, such as ``k`` or ``seed``, to replace the file's setting.

    Returns
    -------
    Study
        With a study of each further cohort in its ``validations``.
    """
    file = Path(path).expanduser().absolute()
    settings = read_study(file)
    require_known(options, list(vars(Settings(data=""))))
    settings = replace(settings, **options)
    if changed := changed_inputs(settings, file):
        warnings.warn(changed, stacklevel=2)
    with wording_for("study file"):
        if out is None:
            with on_cluster(settings.scheduler):
                return StudyFromFiles.read(settings).carry_out()
        Destination(out, overwrite, [*settings.files.values()]).check()
        files = StudyFromFiles.read(settings)
        with on_cluster(settings.scheduler), resuming(checkpoints_of(files.settings, out)):
            study = files.carry_out()
            study.write(out, overwrite)
    return study


@dataclass(frozen=True, eq=False)
class StudyFromFiles:
    """A study whose files have all been read and checked.

    Attributes
    ----------
    others : dict
        The patients of each further cohort, by its folder.
    """

    settings: Settings
    prepared: PreparedStudy
    others: dict[str, Data]

    @classmethod
    def read(cls, settings: Settings) -> "StudyFromFiles":
        """Read every file that the settings name, and refuse what cannot be used."""
        options = settings.options
        if settings.model:
            settings = replace(settings, model=str(model_files(settings.model)[0]))
            model = as_model(settings.model)
            layout, covariates = model.schema or model.matrix, covariates_of(model.method)
            patients = model.read(read_external(settings, layout, covariates))
            return cls(settings, prepare(FrozenModel(model), patients, options), {})
        if settings.labels:
            require(not settings.names, "evaluate keeps your own labels. Leave out --names.")
            return cls(settings, prepare(UserLabels(), _read(settings), options), {})
        most = max(settings.k, default=None)
        for number, name in settings.names.items():
            require(
                most is None or number <= most,
                f"--names names cluster {number}, but --k allows at most {most} clusters.",
            )
            if name == options.reference:
                options = replace(options, reference=str(number))
        patients = _read(settings)
        prepared = prepare(searching(options, settings.imputed), patients, options)
        return cls(settings, prepared, read_others(patients, prepared, settings))

    def carry_out(self) -> Study:
        """Do the work: the study itself, then its first solution in each further cohort."""
        self.settings.digests  # noqa: B018 (taken now, in case a file changes during the work)
        study = replace(carry_out(self.prepared), settings=self.settings)
        if self.settings.names:
            study = study.rename(self.settings.names)
        return validated(study, self.others, self.settings) if self.others else study


def _read(settings: Settings) -> Data:
    if settings.matrix:
        return read_matrix(settings.data, settings.matrix, settings.sheet, settings.encoding)
    if settings.time:
        options = settings.keywords | settings.timing
        return read_trajectories(settings.data, settings.sheet, **options)
    if settings.visits:
        return Table(baseline_of(settings, settings.id), **settings.keywords)
    return read_table(settings.data, settings.sheet, settings.transpose, **settings.keywords)
