"""What turns a model into a study's solution, whichever search found it."""

from collections.abc import Sequence
from dataclasses import replace

from subphenotype.clinical.outcomes.kept import estimates_of
from subphenotype.clinical.profiles import profile
from subphenotype.core.arrays import UNASSIGNED
from subphenotype.core.model import Model
from subphenotype.core.table import Table
from subphenotype.metrics.agreement import adjusted_rand
from subphenotype.robustness.case import Case
from subphenotype.robustness.choice import Contest
from subphenotype.robustness.imputation import with_certainty
from subphenotype.robustness.sensitivity import Sensitivity, sensitivity
from subphenotype.robustness.shareable import for_sharing
from subphenotype.robustness.stability import Stability
from subphenotype.robustness.verdict.gaps import Gaps
from subphenotype.robustness.verdict.judgement import terrain_of, verdict_of
from subphenotype.robustness.verdict.structure import Evidence
from subphenotype.workflows.analyses import analyse
from subphenotype.workflows.options import Options
from subphenotype.workflows.plan import planned_families
from subphenotype.workflows.sample import FITTED_PATIENTS, SEARCH_PATIENTS, Sample
from subphenotype.workflows.shortcuts import calculator_for
from subphenotype.workflows.study import Solution


def solution_of(
    model: Model,
    case: Case,
    stability: Stability,
    gaps: Gaps,
    evidence: Evidence,
    options: Options,
    earlier: Sequence[Solution],
    shareable: Model | None = None,
) -> Solution:
    """Judge and describe the ``case`` of a model. The costly analyses are for the first alone."""
    table, seed, position = case.cohort, options.seed, len(earlier) + 1
    name, model = model.name, model.portraying(table)
    verdict = verdict_of(evidence, gaps)
    bedside = {} if earlier else calculator_for(case, options, verdict)
    analyses = {**analyse(replace(case, verdict=verdict), options, not earlier), **bedside}
    outcomes = estimates_of(analyses.values())
    model = replace(model, outcomes=outcomes, verdict=verdict)
    if shareable is not None:
        shareable = replace(shareable.portraying(table), outcomes=outcomes, verdict=verdict)
    elif model.rule.embeds_patients:
        shareable = model.without_patients(table)
    return Solution(
        name=f"{name}-{position}" if any(s.name == name for s in earlier) else name,
        column=f"cluster_{position}" if earlier else "cluster",
        model=model,
        shareable=for_sharing(shareable or model, table, model.labels),
        verdict=verdict,
        gaps=gaps,
        stability=stability,
        profile=replace(profile(table, model.labels, seed=seed), verdict=verdict),
        assignment=with_certainty(model.assign_training(table), model, table),
        agreement=adjusted_rand(earlier[0].labels, model.labels) if earlier else 1.0,
        sensitivity=_sensitivity(model, case) if "sensitivity" in options.checks else None,
        analyses=analyses,
    )


def likeliest_gaps(table: Table, evidence: Evidence, seed: int, jobs: int | None) -> Gaps:
    """For a verdict with no solution: those in the best of ``auto``'s first family."""
    if not evidence.significant:
        return Gaps((), ())
    sample = Sample.of(table, SEARCH_PATIENTS, seed).table
    families = planned_families(sample, Options())[:1]
    contest = Contest(families, sample, terrain_of(sample, evidence, seed), seed, jobs)
    return contest.gaps(contest.rankings[0][0])


def _sensitivity(model: Model, case: Case) -> Sensitivity:
    sample = Sample.of(case.cohort, FITTED_PATIENTS, case.seed, model.labels != UNASSIGNED)
    return sensitivity(model, sample.table, seed=case.seed, jobs=case.jobs)
