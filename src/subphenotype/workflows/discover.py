"""The main job: find subgroups, judge them and describe them."""

from dataclasses import replace
from operator import methodcaller
from typing import Any

import pandas as pd

from subphenotype.core.eligibility import placeable
from subphenotype.core.errors import require
from subphenotype.core.executor import limited_to, run, serial_blas
from subphenotype.core.memory import require_memory
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.partition import Partition
from subphenotype.core.rare_levels import with_rare_levels_pooled
from subphenotype.core.significance import DRAWS
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.robustness.case import Case
from subphenotype.robustness.checks import check_candidates
from subphenotype.robustness.choice import Contest
from subphenotype.robustness.clustall.protocol import NAME
from subphenotype.robustness.consensus.method import Consensus
from subphenotype.robustness.explore import Exploration
from subphenotype.robustness.imputation import pooled
from subphenotype.robustness.residualised import residualised
from subphenotype.robustness.stability import stability
from subphenotype.robustness.verdict.judgement import terrain_of
from subphenotype.robustness.verdict.sample import require_testable
from subphenotype.robustness.verdict.structure import weigh_evidence
from subphenotype.robustness.verdict.test import StructureTest
from subphenotype.robustness.verdict.trajectories import summarised
from subphenotype.transforms.coordinates import as_table
from subphenotype.workflows.analyses import warnings_of, with_covariates
from subphenotype.workflows.cautions import cautions
from subphenotype.workflows.clustall import clustall
from subphenotype.workflows.imputing import imputations_of, set_aside, with_diagnostics
from subphenotype.workflows.options import MOST_K, Options
from subphenotype.workflows.plan import planned_families, repeats_for, suited
from subphenotype.workflows.running import long_running
from subphenotype.workflows.sample import FITTED_PATIENTS, SEARCH_PATIENTS, Sample
from subphenotype.workflows.solutions import likeliest_gaps, solution_of
from subphenotype.workflows.study import Solution, Study

SOLUTIONS = 3  # or one for each method that was named, if that is more
_COPIES = 4  # of the features, that a study holds at its peak
_CANDIDATE_REPEATS = 20
_BOOTSTRAPS = 99
_GAP_DRAWS = 20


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
    given = set_aside(keywords)
    options = Options.from_keywords({**vars(options or Options()), **keywords})
    if NAME in options.method:
        return clustall(cohort, options, **{} if given is None else {"imputations": given})
    require(
        options.reference in (None, *map(str, range(1, max(options.k, default=MOST_K) + 1))),
        f'--reference "{options.reference}" is no cluster that the search can find. Give its '
        "number, counting from the largest, or one of --names.",
    )
    table = stand_in(cohort, options.seed)
    require_memory(_COPIES * table.values.nbytes, f"A study of {len(table):,} patients")
    table, options = with_covariates(table, suited(options, table))
    table = with_rare_levels_pooled(table)
    imputations, options = imputations_of(table, options, given)
    table = imputations.cohort if imputations else table
    seed, jobs = options.seed, options.jobs
    usable = table.take(fit_for_use := placeable(table, options.missing))
    require_testable(usable)
    most = FITTED_PATIENTS if _can_sample(table, options) else len(table)
    sample = Sample.of(table, most, seed, fit_for_use)
    searched = sample.table
    if options.method == ("auto",) and table.trajectories is None and len(usable) > SEARCH_PATIENTS:
        searched = Sample.of(usable, SEARCH_PATIENTS, seed).table
    families = planned_families(searched, options)

    with serial_blas(), limited_to(jobs):
        seen = residualised(usable, options.residualize, seed)
        evidence = weigh_evidence(seen, draws=options.null_draws, seed=seed, jobs=jobs)
        del seen, usable
        terrain = terrain_of(residualised(searched, options.residualize, seed), evidence, seed)
        contest = Contest(families, searched, terrain, seed, jobs)
        named = len(options.method)
        chosen = contest.shortlist(max(SOLUTIONS, named), leaders=max(2, named))
        models = [contest.model(at) for at in chosen]
        if searched is not sample.table:
            fit = methodcaller("fit", sample.table, seed)
            models = run(fit, [m.method for m in models], jobs=jobs, title="Fitting the best")
        if searched is not table:
            terrain = terrain_of(residualised(table, options.residualize, seed), evidence, seed)
        if imputations:
            table, sample = imputations.attached, replace(sample, cohort=imputations.attached)
        solutions: list[Solution] = []
        for at, model in zip(chosen, models, strict=True):
            model = pooled(model, imputations)
            refits = stability(model, sample.table, repeats_for(table, options), seed, jobs)
            model, refits = sample.extend(model, refits)
            case = Case(table, Partition.of(model), model.method, seed=seed, jobs=jobs, model=model)
            gaps = terrain.gaps(model.labels)
            solution = solution_of(model, case, refits, gaps, evidence, options, solutions)
            solutions.append(replace(solution, preferred_k=contest.preferred_k(at)))
        choice, exploration = (
            contest.reason(chosen[0]),
            _exploration(contest, chosen, solutions, options),
        )
    ks = [c.method.settings.get("k", 0) for c in contest.candidates]
    flagged = warnings_of(solutions[0].analyses, table, options)
    warnings = (*flagged, *cautions(table, evidence, solutions, ks))
    study = Study(table, options, evidence, exploration, tuple(solutions), choice, warnings)
    return with_diagnostics(study, imputations)


def stand_in(cohort: Table | Trajectories | Pairwise | pd.DataFrame, seed: int) -> Table:
    """The table for the verdict and the map. Methods see the cohort as it was given."""
    if isinstance(cohort, Trajectories):
        return summarised(cohort, seed).standing_for(cohort)
    return as_table(cohort)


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
    table = summarised(cohort, seed) if isinstance(cohort, Trajectories) else as_table(cohort)
    options = Options(seed=seed, null_draws=null_draws, jobs=jobs)
    with serial_blas(), limited_to(options.jobs):
        evidence = weigh_evidence(table, draws=options.null_draws, seed=seed, jobs=jobs)
        return StructureTest(evidence, likeliest_gaps(table, evidence, seed, jobs))


def _can_sample(table: Table, options: Options) -> bool:
    """A consensus draws a sample of its own, and a matrix has no rule for patients outside one."""
    own = "consensus" in options.set or any(isinstance(m, Consensus) for m in options.method)
    return table.for_methods is table and not (own or options.imputations)


def _exploration(
    contest: Contest, chosen: list[int], solutions: list[Solution], options: Options
) -> Exploration:
    candidates = list(contest.candidates)
    for at, solution in zip(chosen, solutions, strict=True):
        candidates[at] = replace(candidates[at], stability=solution.stability)
    further = {"repeats": _CANDIDATE_REPEATS, "bootstraps": _BOOTSTRAPS, "null_draws": _GAP_DRAWS}
    counts = further if "candidates" in options.checks else {}
    checked = check_candidates(
        candidates, contest.cohort, **counts, seed=options.seed, jobs=options.jobs
    )
    return Exploration(tuple(checked))
