"""The main job: find subgroups, judge them and describe them."""

from numbers import Number
from os import PathLike
from typing import Any, Unpack

import pandas as pd

from subphenotype.core.errors import option, require
from subphenotype.core.executor import limited_to, serial_blas
from subphenotype.core.keywords import explicit_keywords
from subphenotype.core.options import require_known
from subphenotype.data.pairwise import Pairwise
from subphenotype.data.table import Table
from subphenotype.data.trajectories import Trajectories
from subphenotype.structure.embedding import as_cohort
from subphenotype.structure.verdict import StructureTest, VerdictTests
from subphenotype.study.config.options import Options
from subphenotype.study.config.settings import Settings
from subphenotype.study.execution import Checkpointing, long_running
from subphenotype.study.keywords import DiscoverKeywords
from subphenotype.study.run import StudyFromFiles, read_cohort, settings_of
from subphenotype.study.sources.search import likeliest_gaps
from subphenotype.study.study import Study


@long_running
@explicit_keywords(Settings, Checkpointing)
def discover(
    cohort: Table | Trajectories | Pairwise | pd.DataFrame | str | PathLike[str],
    options: Options | None = None,
    **keywords: Unpack[DiscoverKeywords],
) -> Study:
    """Say whether a cohort holds subgroups, and find the best ways to divide it.

    Solutions are returned whatever the verdict, except by :func:`clustall`, which may find none.

    Parameters
    ----------
    cohort : Table, Trajectories, Pairwise, DataFrame, str or path
        The patients. A DataFrame or a file is read with keywords such as ``id``, ``features`` and
        ``time``; by default its usable columns are all features. For a bare :class:`Pairwise`
        matrix, the verdict and the map rest on its principal coordinates. :class:`Trajectories`
        get a solution per method, at the first one's number of clusters.
    options : Options, optional
        Settings to start from. A keyword replaces the one of its name.
    imputations : int, Imputations, DataFrame or list of DataFrame, optional
        How many imputations to pool each solution across; or the imputations themselves, from
        :func:`impute` or in any form that :func:`read_imputations` takes.

    Returns
    -------
    Study
        The verdict and the solutions, best first. :meth:`Study.write` makes the results folder.

    References
    ----------
    Schwarz G (1978). Estimating the dimension of a model. Annals of Statistics 6, 461-464.

    Vuong QH (1989). Likelihood ratio tests for model selection and non-nested hypotheses.
    Econometrica 57, 307-333.

    Hennig C (2007). Cluster-wise assessment of cluster stability. Computational Statistics & Data
    Analysis 52, 258-271.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=200, p=4, k=3, separation=8)
    >>> study = sub.discover(cohort.frame, k=range(2, 5), repeats=10)
    >>> study.verdict, study.solutions[0].k
    ('distinct', 3)
    """
    return search(cohort, options, dict(keywords))


def structure_test(
    cohort: Table | Trajectories | Pairwise | pd.DataFrame,
    seed: int = 0,
    *,
    null_draws: int | None = None,
    jobs: int | None = None,
) -> StructureTest:
    """The verdict alone: ``none``, ``unclear``, ``overlapping`` or ``distinct``.

    The best subgroups are compared with the best continuum. If they win, density gaps are sought
    in the best solution of ``auto``'s first family, with no check of its stability.

    Parameters
    ----------
    cohort : Table, Trajectories, Pairwise or DataFrame
        The patients.
    seed : int, default 0
        Seed of every random step.
    null_draws : int, optional
        Also run the copula test, with so many cohorts drawn from its null population.
    jobs : int, optional
        Cores to use; by default all.

    Returns
    -------
    StructureTest
        With the ``verdict`` and the ``explanations`` that were compared.

    References
    ----------
    Schwarz G (1978). Estimating the dimension of a model. Annals of Statistics 6, 461-464.

    Vuong QH (1989). Likelihood ratio tests for model selection and non-nested hypotheses.
    Econometrica 57, 307-333.

    Examples
    --------
    >>> import subphenotype as sub
    >>> sub.structure_test(sub.datasets.without_subgroups("skewed", n=200).frame).verdict
    'none'
    """
    options = Options(seed=seed, null_draws=null_draws, jobs=jobs)
    seed, jobs = options.seed, options.jobs
    patients = as_cohort(cohort, seed).keeping_columns(())
    with serial_blas(), limited_to(jobs):
        tests = VerdictTests.of(patients, null_draws=options.null_draws, seed=seed, jobs=jobs)
        return StructureTest(tests.explanations, tests.evidence, likeliest_gaps(tests, jobs))


def search(cohort: Any, options: Options | None, keywords: dict[str, Any]) -> Study:
    """The work of :func:`discover`."""
    require_known(keywords, list(DiscoverKeywords.__annotations__))
    imputed = None
    if not isinstance(keywords.get("imputations"), Number | str | None):
        imputed = keywords.pop("imputations")
    settings = settings_of(cohort, options, keywords)
    require(
        imputed is None or settings.imputed is None,
        f"{option('imputations')} and {option('imputed')} both give imputations.",
        "Keep one of the two.",
        code="conflicting_options",
    )
    patients = read_cohort(settings, cohort)
    return StudyFromFiles.of_search(patients, settings, imputed).carry_out()
