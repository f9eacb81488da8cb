"""A study's figures, by section of its report."""

from subphenotype.clinical.patient_map import PatientMap, patient_map
from subphenotype.core.model import Model
from subphenotype.mixture.fitted import mixture_of
from subphenotype.report.charts import comparison, courses, patients
from subphenotype.report.charts.candidates import candidate_charts
from subphenotype.report.charts.clustall import choice_charts, search_charts
from subphenotype.report.charts.consensus import consensus_charts
from subphenotype.report.charts.corroboration import agreement_chart
from subphenotype.report.charts.evidence import gap_charts, null_chart
from subphenotype.report.charts.flow import flow_chart
from subphenotype.report.charts.imputation import imputation_charts
from subphenotype.report.charts.matrices import similarity_charts
from subphenotype.report.charts.models import model_charts
from subphenotype.report.charts.profiles import map_charts, profile_charts
from subphenotype.report.charts.refits import sensitivity_charts, stability_charts
from subphenotype.report.figures import Charts, charts
from subphenotype.report.gate.sizes import Sizes
from subphenotype.report.key import Key
from subphenotype.robustness.imputation import across_imputations
from subphenotype.robustness.residualised import residualised
from subphenotype.workflows.evaluate import Evaluation
from subphenotype.workflows.stratified import StratifiedStudy
from subphenotype.workflows.study import Study

_MOST_CROSSED = 6


def map_of(study: Study | Evaluation) -> PatientMap | None:
    """The map of the first solution, among the features as they were clustered, if any."""
    if not (study.solutions and study.solutions[0].profile):
        return None
    seen = residualised(study.cohort, study.options.residualize, study.options.seed)
    return patient_map(seen, study.solutions[0].labels, study.options.seed)


def sections(study: Study | Evaluation, atlas: PatientMap | None) -> dict[str, Charts]:
    """A study's figures, by section of the report."""
    if isinstance(study, StratifiedStudy) and not study.solutions:
        ends = {"null": null_chart(study.evidence), "flow": flow_chart(study.flow)}
        return {name: {name: chart} for name, chart in ends.items()} | _clustall_sections(
            study, Key()
        )
    first = study.solutions[0]
    key, parts = Key.of(first.partition), {}
    if first.profile and first.gaps and study.evidence and atlas:
        parts = {
            "profiles": {} if study.cohort.matrix_kind else profile_charts(first.profile, key),
            "map": map_charts(atlas, key),
            "null": {"null": null_chart(study.evidence)},
            "gaps": gap_charts(first.gaps, key),
        }
    sizes = Sizes.of(first.partition).shown[first.clusters["cluster"]]
    parts["flow"] = {"flow": flow_chart(study.flow, sizes, key)}
    parts |= {name: charts(analysis) for name, analysis in first.analyses.items()}
    if not isinstance(study, Study):
        return parts | _course_sections(study, key)
    if isinstance(study, StratifiedStudy):
        return parts | _clustall_sections(study, key)
    return _trajectory_sections(study, key) | parts | _search_sections(study, key)


def patient_charts(study: Study | Evaluation, atlas: PatientMap | None) -> Charts:
    """The figures with a point or a line per patient, which are not to be shared."""
    if not study.solutions:
        return {}
    first, records = study.solutions[0], study.cohort.trajectories
    key = Key.of(first.partition)
    own = map_charts(atlas, key, patients=True) if atlas else {}
    if records is None:
        return own
    return own | {"lines": courses.patient_lines(records, first.labels, key, study.options.seed)}


def _clustall_sections(study: StratifiedStudy, key: Key) -> dict[str, Charts]:
    return {
        "agreement": _agreement_charts(study),
        "stability": stability_charts(study.solutions[0].stability, key) if study.solutions else {},
        "choice": choice_charts(study),
        "clustall": search_charts(study.stratifications, study.places),
        "imputation": charts(study.imputations) if study.imputations else {},
    }


def _course_sections(study: Study | Evaluation, key: Key) -> dict[str, Charts]:
    first, records = study.solutions[0], study.cohort.trajectories
    if records is None or first.profile is None:
        return {}
    table = first.profile.further_tables()["trajectories"]
    return {
        "courses": {"courses": courses.course_chart(table, records.schema, key)},
        "coverage": {"coverage": courses.coverage_chart(records, first.labels, key)},
    }


def _trajectory_sections(study: Study, key: Key) -> dict[str, Charts]:
    parts = _course_sections(study, key)
    if found := study.comparison:
        parts["method_courses"] = comparison.course_charts(found) if found.agreements else {}
        parts["crossings"] = comparison.crossing_charts(found)
        parts["davies_bouldin"] = comparison.index_charts(found)
        parts["early"] = comparison.early_charts(found)
    return parts


def _consensus_sections(study: Study, key: Key) -> dict[str, Charts]:
    """Those of a later solution carry its position, and the colours of the first."""
    parts = {}
    for at, solution in enumerate(study.solutions, 1):
        if analysis := study.consensuses.get(solution.name):
            found = study.comparison
            matched = found.partners(solution.name) if found else None
            key = Key(found.titles) if found else key
            own = consensus_charts(analysis, analysis.k_of(solution.model), key, matched)
            prefix = f"solution_{at}_" * (at > 1)
            parts[f"consensus {solution.name}"] = {prefix + n: chart for n, chart in own.items()}
    return parts


def _as_compared(study: Study) -> Model:
    """The first solution's model as it was among the candidates, before any pooling."""
    model, m = study.solutions[0].model, study.options.imputations
    fitted = (c.model for c in study.exploration.candidates if c.model and m)
    return next((c for c in fitted if across_imputations(c.method, m or 0) == model.method), model)


def _agreement_charts(study: Study) -> Charts:
    return {
        f"agreement_{at}": agreement_chart(study.agreements[first.name, s.name], first.name, s.name)
        for first in study.solutions[:1]
        for at, s in enumerate(study.solutions[1:_MOST_CROSSED], 2)
        if first.k and s.k and not (study.comparison and s.name in study.comparison.models)
    }


def _search_sections(study: Study, key: Key) -> dict[str, Charts]:
    first = study.solutions[0]
    compared = sum(candidate.model is not None for candidate in study.exploration.candidates) > 1
    return {
        "agreement": _agreement_charts(study),
        # A consensus brings a matrix that looks much the same.
        "stability": stability_charts(first.stability, key, matrix=not study.consensuses),
        "similarity": similarity_charts(first.model, study.cohort),
        **_consensus_sections(study, key),
        "sensitivity": sensitivity_charts(first.sensitivity) if first.sensitivity else {},
        "candidates": candidate_charts(study.exploration, _as_compared(study)) if compared else {},
        "imputation": imputation_charts(study.imputations) if study.imputations else {},
        "model": model_charts(first.model)
        | patients.silhouette_charts(first.model, study.cohort)
        | (patients.confidence_charts(first.assignment, key) if mixture_of(first.model) else {}),
    }
