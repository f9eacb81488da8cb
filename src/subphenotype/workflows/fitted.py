"""What the two sources that fit models share: the search and ClustALL."""

from dataclasses import replace
from typing import Any

from subphenotype.clinical.outcomes.kept import estimates_of
from subphenotype.core.arrays import UNASSIGNED
from subphenotype.robustness.case import Case
from subphenotype.robustness.sensitivity import sensitivity
from subphenotype.robustness.shareable import for_sharing
from subphenotype.workflows.sample import FITTED_PATIENTS, Sample
from subphenotype.workflows.shortcuts import calculator_for
from subphenotype.workflows.solution import Solution
from subphenotype.workflows.study import LabelSource, Study


class FittingSource(LabelSource):
    """A source whose solutions have new models, to be saved and used on other patients."""

    fits_models = True

    def complete(self, solution: Solution, case: Case, study: Study) -> Solution:
        """Give the models what ``validate`` will compare, and the first solution its calculator."""
        model, options = solution.model, study.options
        assert model is not None
        features, analyses = case.cohort.features, dict(solution.analyses)
        if case.is_first:
            analyses |= calculator_for(case, options.signature_exclude)
        if "sensitivity" in options.checks:
            sample = Sample.of(case.cohort, FITTED_PATIENTS, case.seed, model.labels != UNASSIGNED)
            found = sensitivity(model, sample.part.features, seed=case.seed, jobs=case.jobs)
            solution = replace(solution, sensitivity=found)
        kept: dict[str, Any] = {
            "outcomes": estimates_of(analyses.values()),
            "verdict": case.verdict,
        }
        shareable = model = replace(model.portraying(features), **kept)
        if solution.shareable:
            shareable = replace(solution.shareable.portraying(features), **kept)
        elif model.rule.embeds_patients:
            shareable = model.without_patients(features)
        shareable = for_sharing(shareable, case.cohort, model.labels)
        return replace(solution, model=model, shareable=shareable, analyses=analyses)
