"""The main job: find subgroups, judge them and describe them."""

from typing import Any

import pandas as pd

from subphenotype.core.executor import limited_to, serial_blas
from subphenotype.core.significance import DRAWS
from subphenotype.data.pairwise import Pairwise
from subphenotype.data.table import Table
from subphenotype.data.trajectories import Trajectories
from subphenotype.resampling.clustall.protocol import NAME
from subphenotype.structure.embedding import as_cohort
from subphenotype.structure.verdict import StructureTest, VerdictTests
from subphenotype.study.config.options import Options
from subphenotype.study.execution import long_running
from subphenotype.study.pipeline import carry_out, prepare
from subphenotype.study.preparation import options_and_imputations
from subphenotype.study.sources.clustall import ClustAll
from subphenotype.study.sources.search import MethodSearch, likeliest_gaps
from subphenotype.study.study import LabelSource, Study


@long_running
def discover(
    cohort: Table | Trajectories | Pairwise | pd.DataFrame,
    options: Options | None = None,
    **keywords: Any,
) -> Study:
    """Say whether a cohort holds subgroups, and find the best ways to divide it.

    Solutions are returned whatever the verdict, except by :func:`clustall`, which may find none.

    Parameters
    ----------
    cohort : a :class:`Table`, or a DataFrame whose usable columns are all features. For a
        bare :class:`Pairwise` matrix, the verdict and the map rest on its principal coordinates.
        :class:`Trajectories` get a solution per method, at the first one's number of clusters.
    options, **keywords : the fields of :class:`Options`, such as ``method``, ``k`` and ``seed``.
    imputations : how many to pool each solution across; or the imputations themselves, from
        :func:`impute` or in any form that :func:`read_imputations` takes.
    scheduler : a Dask scheduler's address, or a ``Client``; see :func:`on_cluster`.
    checkpoints : a folder of its own, from which an interrupted call goes on when repeated.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=200, p=4, k=3, separation=8)
    >>> study = sub.discover(cohort.frame, k=range(2, 5), repeats=10)
    >>> study.verdict, study.solutions[0].k
    ('distinct', 3)
    """
    options, imputed = options_and_imputations(options, keywords)
    return carry_out(prepare(searching(options, imputed), cohort, options))


def searching(options: Options, imputed: Any = None) -> LabelSource:
    """The source of labels that ``options.method`` names, with any imputations made elsewhere."""
    return ClustAll(imputed) if NAME in options.method else MethodSearch(imputed)


def structure_test(
    cohort: Table | Trajectories | Pairwise | pd.DataFrame,
    seed: int = 0,
    *,
    null_draws: int = DRAWS,
    jobs: int | None = None,
) -> StructureTest:
    """The verdict alone: ``none``, ``overlapping`` or ``distinct``.

    Gaps are sought in the best of ``auto``'s first family, with no check of its stability.

    Examples
    --------
    >>> import subphenotype as sub
    >>> sub.structure_test(sub.datasets.without_subgroups("skewed", n=200).frame).verdict
    'none'
    """
    options = Options(seed=seed, null_draws=null_draws, jobs=jobs)
    patients = as_cohort(cohort, seed).keeping_columns(())
    with serial_blas(), limited_to(options.jobs):
        tests = VerdictTests.of(patients, null_draws=options.null_draws, seed=seed, jobs=jobs)
        return StructureTest(tests.evidence, likeliest_gaps(tests, jobs))
