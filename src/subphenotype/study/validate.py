"""Validating a model in another cohort."""

from dataclasses import fields
from os import PathLike
from typing import Any

import pandas as pd

from subphenotype.core.errors import InputError
from subphenotype.data.base import Data
from subphenotype.data.parsing.source import is_frame
from subphenotype.data.roles import Roles
from subphenotype.io.readers import read_new_patients
from subphenotype.study.config.options import Options
from subphenotype.study.config.settings import FROM_THE_MODEL
from subphenotype.study.execution import long_running
from subphenotype.study.pipeline import carry_out, prepare
from subphenotype.study.sources.validate import FrozenModel, as_model
from subphenotype.study.study import Study

READING = (
    "sheet",
    "transpose",
    "patients",
    "matrix",
    "convert",
    *(field.name for field in fields(Roles)),
)


@long_running
def validate(
    model: Any,
    cohort: Data | pd.DataFrame | str | PathLike[str],
    options: Options | None = None,
    **keywords: Any,
) -> Study:
    """Assign another cohort with a frozen model, and say whether each cluster replicates in it.

    Parameters
    ----------
    model : a model or its file; a solution; or a study or its folder, for its first solution.
    cohort : a :class:`Table` or :class:`Trajectories`; or a DataFrame or file, read by the model.
    options, **keywords : ``null_draws``, ``seed``, ``jobs`` and the options of the analyses; with
        a DataFrame or file, also roles such as ``outcome``, ``adjust``, ``where`` and ``patients``.
        ``convert`` changes units, as in :meth:`Model.assign`.

    Examples
    --------
    >>> import subphenotype as sub
    >>> frame = sub.datasets.with_subgroups(n=400, p=4, k=2, separation=8).frame
    >>> model = sub.method("kmeans", k=2).fit(frame[:200])
    >>> sub.validate(model, frame[200:], null_draws=39).replication["replicates"].tolist()
    [True, True]
    """
    model = as_model(model)
    if isinstance(cohort, str | PathLike) or (model.schema and is_frame(cohort)):
        reading = {name: keywords.pop(name) for name in READING if name in keywords}
        for name in reading.keys() & set(FROM_THE_MODEL):
            raise InputError(f"The model knows its columns, so leave out {name}.")
        cohort = read_new_patients(cohort, model.schema or model.matrix, **reading)
    convert = keywords.pop("convert", ())
    options = Options.from_keywords({**vars(options or Options()), **keywords})
    return carry_out(prepare(FrozenModel(model), model.read(cohort, convert), options))
