"""The continuum that a study holds beside its clusters."""

from dataclasses import replace

import numpy as np

from subphenotype.analysis.scores import Scores, score_table
from subphenotype.continuum.fitted import continuum_of
from subphenotype.continuum.methods import best_continuum
from subphenotype.core.errors import SubphenotypeError
from subphenotype.data.eligibility import placeable
from subphenotype.data.units.ranges import with_spans
from subphenotype.model.base import Model
from subphenotype.study.sample import Sample
from subphenotype.study.shareable import for_sharing
from subphenotype.study.study import Study

MAX_PATIENTS = 20_000  # from whom the covariates' effects are learned; the fit itself takes fewer


def with_continuum(study: Study) -> Study:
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
    labels = np.where(table["score_1"].notna(), 1, -1)
    return replace(study, continuum=Scores(model, for_sharing(shareable, cohort, labels), table))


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
