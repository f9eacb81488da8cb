"""The outcomes of any groups, from Python."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import pandas as pd

from subphenotype.clinical.outcomes.analysis import Outcomes, outcomes_of
from subphenotype.clinical.outcomes.corrected import is_correctable
from subphenotype.clinical.outcomes.questions import Questions
from subphenotype.core.errors import InputError, require
from subphenotype.core.executor import serial_blas
from subphenotype.core.method import Method
from subphenotype.core.parsing.cast import Cast
from subphenotype.core.parsing.frames import in_pandas
from subphenotype.core.roles import Roles
from subphenotype.core.significance import DRAWS
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.robustness.case import Case
from subphenotype.robustness.verdict.judgement import terrain_of, verdict_of
from subphenotype.robustness.verdict.structure import weigh_evidence
from subphenotype.workflows.discover import stand_in
from subphenotype.workflows.options import Options

Names = str | Sequence[str] | None


def outcomes(
    cohort: Table | Trajectories | pd.DataFrame,
    labels: Any = None,
    outcome: Names = None,
    survival: Names = None,
    treatment: str | None = None,
    adjust: Names = None,
    reference: int | str | None = None,
    horizons: float | str | Sequence[float] = (),
    *,
    censored: Names = None,
    landmark: float | None = None,
    null_draws: int = DRAWS,
    seed: int = 0,
    jobs: int | None = None,
) -> Outcomes:
    """Compare the clusters' outcomes, and the effect of a treatment within each cluster.

    Parameters
    ----------
    cohort : a DataFrame has no features but its model's. For other roles, make it a :class:`Table`.
    labels : a model, a study's solution, a label for each patient, or the column that holds them.
    outcome, survival, censored, treatment, adjust : as in :class:`Roles`; by default the table's.
    reference, horizons, landmark : as in :class:`Options`.
    null_draws : for the verdict on a bare mixture, which is corrected unless that is ``none``.

    Examples
    --------
    >>> frame = pd.DataFrame({"type": [*"a" * 20, *"b" * 10], "died": [1] * 4 + [0] * 21 + [1] * 5})
    >>> outcomes(frame, "type", outcome="died").effects[["cluster", "reference", "estimate"]]
      cluster reference  estimate
    0       b         a       4.0
    """
    options = Options(
        reference=None if reference is None else str(reference),
        horizons=horizons,  # type: ignore[arg-type]
        landmark=landmark,
        null_draws=null_draws,
        seed=seed,
        jobs=jobs,
    )
    given = {"outcome": outcome, "survival": survival, "censored": censored}
    given |= {"treatment": treatment, "adjust": adjust}
    roles = {name: value for name, value in given.items() if value is not None}
    case = _case(cohort, labels, roles, options)
    questions = Questions.of(case.cohort, options.horizons, options.landmark)
    if questions is None:
        raise InputError('Name an outcome, as in outcome="died" or survival="days:status".')
    require(len(case.partition.clusters) > 1, "The labels make only one group. Give two or more.")
    if options.reference:
        case.partition.number_of(options.reference)
    with serial_blas():
        if case.model and not case.verdict and is_correctable(case.model, questions.outcomes):
            evidence = weigh_evidence(case.seen, draws=options.null_draws, seed=seed, jobs=jobs)
            gaps = terrain_of(case.seen, evidence, seed).gaps(case.labels)
            case = replace(case, verdict=verdict_of(evidence, gaps))
        return outcomes_of(case, questions, options.reference)


def _case(cohort: Any, labels: Any, roles: dict[str, Any], options: Options) -> Case:
    cohort = in_pandas(cohort)
    if isinstance(cohort, pd.DataFrame):
        schema = getattr(getattr(labels, "model", labels), "schema", None)
        group = schema.group if schema and schema.group in cohort else None
        cohort = Table(cohort, group=group, exclude="*" * (not isinstance(labels, Method)), **roles)
    table = _recast(stand_in(cohort, options.seed), roles)
    labels = table.cast.labels if labels is None and table.cast else labels
    require(labels is not None, "Give the labels: a model, a label for each patient or a column.")
    case = Case.of(table, labels, seed=options.seed, jobs=options.jobs)
    return replace(case, verdict=getattr(labels, "verdict", None))


def _recast(table: Table, roles: dict[str, Any]) -> Table:
    """The table with these roles in place of its own. An outcome or a treatment is no feature."""
    if not roles:
        return table
    new = Cast.of(Roles(**roles), table.origin_of(str(next(iter(roles.values())))).whole)
    own, names = table.cast or new, {"outcome": "outcomes"}
    if "censored" in roles and "survival" not in roles and own.survival:
        return _recast(table, roles | {"survival": [":".join(pair) for pair in own.survival]})
    changed = [names.get(role, role) for role in roles]
    table = copy(table.without(list(new.barred), "outcome or treatment"))
    table.cast = replace(own, **{name: getattr(new, name) for name in changed})
    return table
