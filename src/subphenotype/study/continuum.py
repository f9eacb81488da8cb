"""The continuum that a study holds beside its clusters."""

from dataclasses import replace

import numpy as np

from subphenotype.analysis.outcomes.risk_curves import RiskCurves, risk_curves_of
from subphenotype.analysis.outcomes.spec import OutcomeSpec
from subphenotype.analysis.scores import Scores, score_table
from subphenotype.continuum.fitted import continuum_of
from subphenotype.continuum.methods import best_continuum
from subphenotype.core.arrays import UNASSIGNED
from subphenotype.core.errors import SubphenotypeError
from subphenotype.data.eligibility import placeable
from subphenotype.data.nesting import is_nested, units_of
from subphenotype.data.units.ranges import with_spans
from subphenotype.model.base import Model
from subphenotype.resampling.scores import ScoreStability, score_stability
from subphenotype.study.analyses import Inputs
from subphenotype.study.sample import Sample
from subphenotype.study.shareable import for_sharing
from subphenotype.study.study import Study

MAX_PATIENTS = 20_000  # from whom the covariates' effects are learned; the fit itself takes fewer
MAX_OUTCOME_PATIENTS = 50_000
MAX_REFITS = 10


def with_continuum(study: Study, inputs: Inputs) -> Study:
    """A study of a table with its continuum, or with the reason why it has none."""
    cohort = study.cohort
    if study.continuum or not (study.source.fits_models and cohort.is_table):
        return study
    named = (each.model for each in study.solutions if each.model and continuum_of(each.model))
    try:
        model = next(named, None) or _best(study)
        table = score_table(model, cohort.features)
    except SubphenotypeError as error:
        return replace(study, why_no_continuum=error.problem)
    except np.linalg.LinAlgError as error:
        return replace(study, why_no_continuum=f"The fit failed: {error}.")
    shareable = model.without_patients(cohort.features) if model.rule.embeds_patients else model
    labels = np.where(table["score_1"].notna(), 1, UNASSIGNED)
    found = Scores(model, for_sharing(shareable, cohort, labels), table)
    if "outcomes" in inputs:
        found = replace(found, risks=_risks(found, study, inputs["outcomes"]["spec"]))
    if study.has_only_scores:
        found = replace(found, stability=_stability(model, study))
    return replace(study, continuum=found)


def _risks(found: Scores, study: Study, spec: OutcomeSpec) -> RiskCurves:
    seed, units = study.options.seed, units_of(study.cohort.embedding)
    rows = Sample.of(study.cohort, MAX_OUTCOME_PATIENTS, seed).rows
    nested = units if is_nested(units) else None
    return risk_curves_of(found.values, spec, rows, nested, seed, study.options.jobs)


def _stability(model: Model, study: Study) -> ScoreStability | None:
    """``None`` if no subsample can be fitted."""
    seed, repeats = study.options.seed, min(study.options.repeats or MAX_REFITS, MAX_REFITS)
    table = Sample.of(study.cohort, MAX_PATIENTS, seed).part.embedding
    try:
        return score_stability(model, table, repeats=repeats, seed=seed, jobs=study.options.jobs)
    except SubphenotypeError:
        return None


def _best(study: Study) -> Model:
    table, options = study.cohort.embedding, study.options
    usable = placeable(table, options.missing)
    sample = Sample.of(study.cohort, MAX_PATIENTS, options.seed, usable)
    model = best_continuum(
        sample.part.embedding, options.seed, options.residualize, options.missing
    )
    if sample.is_whole or model.schema is None:
        return model
    return replace(model, schema=with_spans(model.schema, table.values), training=None)
