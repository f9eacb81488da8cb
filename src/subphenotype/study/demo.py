"""A first study, of data that come with the package."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

from subphenotype.core.keywords import explicit_keywords
from subphenotype.core.options import require_known
from subphenotype.data.table import Table
from subphenotype.datasets import breast_cancer
from subphenotype.io.results_folder import Destination, read_summary
from subphenotype.study.cohort_copy import COHORT
from subphenotype.study.config.options import read_formats
from subphenotype.study.config.settings import Settings
from subphenotype.study.discover import discover
from subphenotype.study.execution import Checkpointing
from subphenotype.study.keywords import DemoKeywords
from subphenotype.study.study import Study


@explicit_keywords(Settings, Checkpointing)
def demo(
    out: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    formats: str | Sequence[str] = (),
    **keywords: Unpack[DemoKeywords],
) -> Study:
    """Run :func:`discover` on real breast-cancer data, as ``subphenotype demo`` does.

    The cohort is that of :func:`datasets.breast_cancer`, without the diagnosis.

    Parameters
    ----------
    out : str or path, optional
        A results folder to write. An earlier demo's is replaced without asking.
    overwrite : bool, default False
        Whether any other results folder may be replaced.
    formats : str or sequence of str, optional
        ``"pdf"`` or ``"png"``, for figures beside the SVG ones.

    Returns
    -------
    Study
        The verdict and the solutions.
    """
    require_known(keywords, list(DemoKeywords.__annotations__))
    cohort, formats = demo_cohort(), read_formats(formats)
    if out is None:
        return discover(cohort, **keywords)
    overwrite = overwrite or _holds_a_demo(Path(out).expanduser(), cohort)
    Destination(out, overwrite).check()
    study = discover(cohort, **keywords)
    study.write(out, overwrite, formats)
    return study


def demo_cohort() -> Table:
    """The patients of :func:`demo`."""
    return Table(breast_cancer().frame)


def _holds_a_demo(folder: Path, cohort: Table) -> bool:
    summary = read_summary(folder) or {}
    has_its_features = summary.get("features") == list(cohort.schema.names)
    return has_its_features and COHORT in summary.get("files", ())
