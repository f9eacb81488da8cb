"""Writing imputations for other software, and for a later study."""

from collections.abc import Iterator
from os import PathLike

import numpy as np
import pandas as pd

from subphenotype.core.errors import require
from subphenotype.data.table import decoded
from subphenotype.io.checksums import output_file
from subphenotype.io.table_writers import with_exact_ids, write_csv
from subphenotype.preprocessing.imputation.imputations import Imputations
from subphenotype.study.output import free_csv

_NUMBER, _ROW = ".imp", ".id"  # as mice names them


def write_imputations(
    imputations: Imputations, out: str | PathLike[str], *, overwrite: bool = False
) -> None:
    """Write imputations as one stacked CSV file, as ``subphenotype impute`` does.

    It is the long format of mice: ``.imp`` numbers the completed tables, after the incomplete one
    as 0, and ``.id`` numbers the rows. Then come the cohort's id and its features. A patient who
    was too empty to impute keeps their missing values. :func:`read_imputations` reads it back.

    Parameters
    ----------
    imputations : Imputations
        From :func:`impute`.
    out : str or path
        The CSV file to write, whole or not at all. It holds patient-level data.
    overwrite : bool, default False
        Whether an earlier result may be replaced.

    References
    ----------
    van Buuren S, Groothuis-Oudshoorn K (2011). mice: multivariate imputation by chained equations
    in R. Journal of Statistical Software 45(3), 1-67.
    """
    cohort = imputations.cohort
    for name in (_NUMBER, _ROW):
        require(
            name not in (cohort.id_column, *cohort.schema.names),
            f'The cohort has a column called "{name}", which a file of imputations needs.',
            "Rename or exclude it.",
            column=name,
        )
    file = free_csv(out, overwrite, inputs=())
    with output_file(file):
        write_csv(_stacked(imputations), file)


def _stacked(imputations: Imputations) -> Iterator[pd.DataFrame]:
    cohort = imputations.cohort
    keys = pd.DataFrame({_NUMBER: 0, _ROW: np.arange(1, len(cohort) + 1)})
    if cohort.id_column:
        keys = keys.join(with_exact_ids(pd.DataFrame({cohort.id_column: cohort.ids})))
    values = cohort.values.copy()
    yield keys.join(decoded(cohort.schema, values))
    for number, completed in enumerate(imputations, 1):
        values[imputations.rows] = completed.values
        yield keys.assign(**{_NUMBER: number}).join(decoded(cohort.schema, values))
