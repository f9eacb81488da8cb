"""Everything that is found about one outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from subphenotype.clinical.outcomes.added_value import AddedValue, added_value
from subphenotype.clinical.outcomes.corrected import corrected
from subphenotype.clinical.outcomes.effects import Effect, Significance
from subphenotype.clinical.outcomes.hazards import Hazard
from subphenotype.clinical.outcomes.kinds import Generalised, Outcome, Response
from subphenotype.clinical.outcomes.periods import by_period, is_not_proportional
from subphenotype.clinical.outcomes.questions import Questions
from subphenotype.clinical.outcomes.sample import AnalysisSample, GroupComparison
from subphenotype.clinical.outcomes.treatment import Heterogeneity, OverallEffect
from subphenotype.clinical.survival.incidence import IncidenceCurves
from subphenotype.core.arrays import UNASSIGNED, BoolArray, FloatArray, IntArray
from subphenotype.core.nesting import is_nested, renumbered, units_of
from subphenotype.robustness.case import Case


@dataclass(frozen=True, eq=False)
class Finding:
    """Clusters go by their numbers here.

    Attributes
    ----------
    outcome : what was analysed, without its patients.
    left_out : how many were, by reason.
    summary : each cluster's rates, mean or incidence.
    imputed : the patients with a gap in a column that was adjusted for.
    curves : of every cause, kept with the first one.
    """

    outcome: Outcome
    n: int
    left_out: Mapping[str, int]
    summary: pd.DataFrame
    tests: tuple[Significance, ...] = ()
    effects: tuple[Effect, ...] = ()
    imputed: int = 0
    imputations: int = 0
    added: tuple[AddedValue, ...] = ()
    treatment: Heterogeneity | None = None
    curves: IncidenceCurves | None = None


def find(
    case: Case, questions: Questions, outcome: Outcome, reference: int, weights: FloatArray | None
) -> Finding:
    """Compare the clusters in one outcome. ``weights`` correct for uncertain membership."""
    kept, left_out = _eligible({"no cluster": case.labels == UNASSIGNED} | outcome.exclusions())
    own, groups, units = outcome.take(kept), case.labels[kept], _units(case, kept)
    found = Finding(outcome.take(np.arange(0)), len(groups), left_out, pd.DataFrame())
    if len(np.unique(groups)) < 2:
        note = "not testable: fewer than two clusters have patients with this outcome"
        return replace(found, tests=(own.test("not_testable", note=note),))
    found = replace(found, summary=own.summary(groups, units))
    if not isinstance(own, Response):
        return replace(found, tests=tuple(own.tests(groups, units, case.seed)))

    sample = _sample(case, questions, outcome, kept, case.labels)
    others = [cluster for cluster in case.partition.clusters.tolist() if cluster != reference]

    def comparisons(model: Response, adjusted: bool = False) -> list[GroupComparison]:
        row = model.effect(cluster=0, reference=reference, adjusted=adjusted)
        return [(replace(row, cluster=cluster), cluster, reference) for cluster in others]

    effects = [
        effect
        for model in own.models
        for adjusted in sample.stages
        for effect in sample.effects(model, comparisons(model, adjusted), adjusted)
    ]
    tests = _tests(sample)
    if is_not_proportional(tests):
        effects = by_period(sample, comparisons(own), effects)
    if isinstance(own, Generalised) and weights is not None:
        features = case.embedding.schema.names
        more, rates = corrected(sample, weights, comparisons(own), found.summary, features)
        effects += more
        found = replace(found, summary=pd.concat([found.summary, rates]))
    imputed = int(np.isnan(sample.adjust.values).any(axis=1).sum())
    return replace(
        found,
        tests=tuple(tests),
        effects=tuple(effects),
        imputed=imputed,
        imputations=len(sample.imputations) if imputed else 0,
        added=tuple(added_value(sample, case.embedding, np.flatnonzero(kept))),
        treatment=_heterogeneity(case, questions, outcome, kept),
        curves=own.curves(groups, units) if isinstance(own, Hazard) and own.number == 1 else None,
    )


def _eligible(exclusions: Mapping[str, BoolArray]) -> tuple[BoolArray, dict[str, int]]:
    """Who is kept, and how many are left out for each reason that is the first to apply."""
    gone = np.logical_or.accumulate(list(exclusions.values()))
    counts = np.diff(gone.sum(axis=1), prepend=0).tolist()
    return ~gone[-1], {reason: n for reason, n in zip(exclusions, counts, strict=True) if n}


def _units(case: Case, kept: BoolArray) -> IntArray | None:
    units = renumbered(units_of(case.embedding)[kept])
    return units if is_nested(units) else None


def _sample(
    case: Case, questions: Questions, outcome: Outcome, kept: BoolArray, groups: IntArray
) -> AnalysisSample:
    assert isinstance(outcome, Response)
    adjust = questions.adjust.take(kept)
    adjust = adjust.select(np.flatnonzero(~np.isnan(adjust.values).all(axis=0)))
    return AnalysisSample(
        outcome.take(kept), groups[kept], _units(case, kept), adjust, case.seed, case.jobs
    )


def _tests(sample: AnalysisSample) -> list[Significance]:
    """The usual tests count every row as a patient, so nested rows get a robust one instead."""
    response, groups = sample.response, sample.groups
    if sample.units is None:
        tests = [test for each in response.models for test in each.tests(groups, None, sample.seed)]
    else:
        rows = ((each, each.test("robust_wald", note=each.measure)) for each in response.models)
        tests = [sample.gain(row, each, sample.terms(adjusted=False)) for each, row in rows]
    return tests + sample.checks()


def _heterogeneity(
    case: Case, questions: Questions, outcome: Outcome, kept: BoolArray
) -> Heterogeneity | None:
    treatment = questions.treatment
    if treatment is None or not (kept := kept & ~np.isnan(treatment.values)).any():
        return None
    arms = np.nan_to_num(treatment.values).astype(int)
    questions = replace(questions, adjust=questions.adjust.without([treatment.name], "treatment"))
    # The trial's own effect needs no cluster, so it leaves nobody out for lack of one.
    everyone = ~np.isnan(treatment.values) & ~np.isnan(outcome.values)
    overall = OverallEffect.of(_sample(case, questions, outcome, everyone, arms), treatment)
    sample = _sample(case, questions, outcome, kept, case.labels * len(treatment.arms) + arms)
    return Heterogeneity.of(sample, treatment, case.partition.clusters.tolist(), overall)
