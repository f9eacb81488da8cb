"""ClustALL as a whole study."""

from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import pandas as pd

from subphenotype.core.errors import option, require
from subphenotype.core.keywords import explicit_keywords
from subphenotype.core.options import require_known
from subphenotype.data.table import Table
from subphenotype.resampling.clustall.protocol import (
    NAME,
    SETTINGS,
    Protocol,
    Thresholds,
)
from subphenotype.study.config.options import Options
from subphenotype.study.config.settings import Settings
from subphenotype.study.discover import search
from subphenotype.study.execution import Checkpointing, long_running
from subphenotype.study.keywords import ClustAllKeywords
from subphenotype.study.study import Study


@long_running
@explicit_keywords(Settings, Checkpointing, Protocol, Thresholds)
def clustall(
    cohort: Table | pd.DataFrame | str | PathLike[str],
    options: Options | None = None,
    **keywords: Unpack[ClustAllKeywords],
) -> Study:
    """Stratify a table in hundreds of ways, and keep what survives resampling and choice of method.

    Parameters
    ----------
    cohort : Table, DataFrame, str or path
        The patients. A DataFrame or a file is read with keywords such as ``id`` and ``features``.
    options : Options, optional
        Settings to start from. A keyword replaces the one of its name.
    repeats : int, optional
        Bootstraps; by default 1,000.
    imputations : int, Imputations, DataFrame or list of DataFrame, optional
        If the table has missing values: how many imputations to make (by default 100), or those
        that were made elsewhere.

    Returns
    -------
    Study
        Each representative stratification is a solution with its own column, model and verdict.
        There may be none.

    References
    ----------
    Palomino-Echeverria S and others (2024). A robust clustering strategy for stratification unveils
    unique patient subgroups in acutely decompensated cirrhosis. Journal of Translational Medicine
    22, 599.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=150, p=6, k=2, separation=8)
    >>> study = sub.clustall(cohort.frame, repeats=20)
    >>> study.verdict, study.solutions[0].k
    ('distinct', 2)
    >>> study.with_thresholds(least_group=100).solutions
    ()
    """
    require_known(keywords, list(ClustAllKeywords.__annotations__))
    given: dict[str, Any] = dict(keywords)
    own = {name: given.pop(name) for name in SETTINGS if name in given}
    chosen = {name: given.pop(name) for name in ("method", "set") if name in given}
    options = replace(options or Options(), **chosen)
    method = (NAME,) if options.method == ("auto",) else options.method
    require(
        NAME in method,
        "clustall compares its own methods, so it runs alone.",
        f"Leave out {option('method')}.",
    )
    return search(cohort, replace(options, method=method, set=options.set | own), given)
