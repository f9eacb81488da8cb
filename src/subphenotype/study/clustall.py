"""ClustALL as a whole study."""

from dataclasses import replace
from typing import Any

import pandas as pd

from subphenotype.data.base import Data
from subphenotype.resampling.clustall.protocol import (
    NAME,
    SETTINGS,
)
from subphenotype.study.config.options import Options
from subphenotype.study.execution import long_running
from subphenotype.study.pipeline import carry_out, prepare
from subphenotype.study.preparation import (
    options_and_imputations,
)
from subphenotype.study.sources.clustall import ClustAll
from subphenotype.study.study import Study


@long_running
def clustall(cohort: Data | pd.DataFrame, options: Options | None = None, **keywords: Any) -> Study:
    """Stratify a table in hundreds of ways, and keep what survives resampling and choice of method.

    Each representative is a solution with its own column, model and verdict. There may be none.

    Parameters
    ----------
    repeats : bootstraps; by default 1,000.
    imputations : if the table has gaps: how many (by default 100), or those made elsewhere.
    options, **keywords : the other fields of :class:`Options`, such as ``k``, ``seed`` and
        ``jobs``, and those of :class:`Protocol` and :class:`Thresholds`, such as ``linkage``.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=150, p=6, k=2, separation=8)
    >>> study = sub.clustall(cohort.frame, repeats=20, null_draws=39)
    >>> study.verdict, study.solutions[0].k
    ('distinct', 2)
    >>> study.with_thresholds(least_group=100).solutions
    ()
    """
    own = {name: keywords.pop(name) for name in SETTINGS if name in keywords}
    options, imputed = options_and_imputations(options, keywords)
    method = (NAME,) if options.method == ("auto",) else options.method
    options = replace(options, method=method, set=options.set | own)
    return carry_out(prepare(ClustAll(imputed), cohort, options))
