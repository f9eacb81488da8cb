"""The figures of each kind of result."""

from functools import singledispatch

from subphenotype.clinical.confounding.confounds import Confounds
from subphenotype.clinical.confounding.matching import Matching
from subphenotype.clinical.courses.comparison import MethodComparison
from subphenotype.clinical.courses.covariates import Characteristics
from subphenotype.clinical.courses.profiles import CourseProfile
from subphenotype.clinical.follow_up.analysis import FollowUp
from subphenotype.clinical.outcomes.analysis import Outcomes
from subphenotype.clinical.profiles import Profile
from subphenotype.clinical.replication import Replication
from subphenotype.clinical.shift import Shift
from subphenotype.clinical.signatures.calculator import Calculator
from subphenotype.clinical.signatures.signature import Signature
from subphenotype.clinical.subjects import Subjects
from subphenotype.core.assignment import Assignment
from subphenotype.core.model import Model
from subphenotype.core.trajectories import Trajectories
from subphenotype.io.readers import Inspection
from subphenotype.report.canvas import Chart
from subphenotype.report.charts import comparison, courses, patients
from subphenotype.report.charts.candidates import candidate_charts
from subphenotype.report.charts.clustall import search_charts
from subphenotype.report.charts.confounds import confound_charts, matching_charts, subject_charts
from subphenotype.report.charts.consensus import consensus_charts
from subphenotype.report.charts.corroboration import agreement_chart, corroboration_charts
from subphenotype.report.charts.evidence import gap_charts, null_chart
from subphenotype.report.charts.follow_up import follow_up_charts
from subphenotype.report.charts.imputation import imputation_charts
from subphenotype.report.charts.models import model_charts
from subphenotype.report.charts.outcomes import outcome_charts
from subphenotype.report.charts.profiles import profile_charts, units_chart
from subphenotype.report.charts.refits import sensitivity_charts, stability_charts
from subphenotype.report.charts.signatures import calculator_charts, signature_charts
from subphenotype.report.charts.validation import replication_charts, shift_charts
from subphenotype.report.key import Key
from subphenotype.robustness.agreement import Agreement
from subphenotype.robustness.clustall.selection import Stratifications
from subphenotype.robustness.consensus_analysis import ConsensusAnalysis
from subphenotype.robustness.corroboration import Corroboration
from subphenotype.robustness.explore import Exploration
from subphenotype.robustness.sensitivity import Sensitivity
from subphenotype.robustness.stability import Stability
from subphenotype.robustness.verdict.test import StructureTest
from subphenotype.transforms.imputation.imputations import Imputations
from subphenotype.workflows.shortcuts import NotMade

Charts = dict[str, Chart]


@singledispatch
def charts(result: object) -> Charts:
    """A result's figures. A new kind of result registers its own here."""
    raise TypeError(f"There are no figures for a {type(result).__name__}.")


@charts.register
def _structure_test(test: StructureTest) -> Charts:
    return {"null": null_chart(test.evidence), **gap_charts(test.gaps, Key())}


@charts.register
def _model(model: Model) -> Charts:
    return {"sizes": patients.size_chart(model), **model_charts(model)}


@charts.register
def _profile(profile: Profile) -> Charts:
    return profile_charts(profile, Key())


@charts.register
def _course_profile(profile: CourseProfile) -> Charts:
    over_time = courses.course_chart(profile.courses, profile.channels, Key())
    return {"courses": over_time, **profile_charts(profile, Key())}


@charts.register
def _characteristics(found: Characteristics) -> Charts:
    heading = "The patients of each cluster"
    return {"characteristics": units_chart(found.profile, Key.of(found.partition), heading)}


@charts.register
def _stability(stability: Stability) -> Charts:
    return stability_charts(stability, Key())


@charts.register
def _assignment(assignment: Assignment) -> Charts:
    key = Key(assignment.titles)
    return patients.projection_charts(assignment, key) | patients.confidence_charts(assignment, key)


@charts.register
def _inspection(inspection: Inspection) -> Charts:
    return {"missing": patients.missing_chart(inspection.columns, len(inspection.table))}


@charts.register
def _agreement(agreement: Agreement) -> Charts:
    return {"agreement": agreement_chart(agreement)}


charts.register(Trajectories, courses.cohort_charts)
charts.register(MethodComparison, comparison.comparison_charts)
charts.register(Outcomes, outcome_charts)
charts.register(Confounds, confound_charts)
charts.register(Replication, replication_charts)
charts.register(Shift, shift_charts)
charts.register(FollowUp, follow_up_charts)
charts.register(Matching, matching_charts)
charts.register(Subjects, subject_charts)
charts.register(Corroboration, corroboration_charts)
charts.register(ConsensusAnalysis, consensus_charts)
charts.register(Signature, signature_charts)
charts.register(Calculator, calculator_charts)
charts.register(NotMade, lambda _: {})
charts.register(Imputations, imputation_charts)
charts.register(Sensitivity, sensitivity_charts)
charts.register(Stratifications, search_charts)
charts.register(Exploration, candidate_charts)
