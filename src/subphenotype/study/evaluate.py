"""Judging and describing groups that were made somewhere else."""

from dataclasses import fields
from typing import Any

import pandas as pd

from subphenotype.core.errors import require
from subphenotype.data.roles import Roles
from subphenotype.data.table import Table
from subphenotype.data.trajectories import Trajectories
from subphenotype.study.config.options import Options
from subphenotype.study.execution import long_running
from subphenotype.study.pipeline import carry_out, prepare
from subphenotype.study.sources.evaluate import ONE_ROW, UserLabels
from subphenotype.study.study import Study


@long_running
def evaluate(
    cohort: Table | pd.DataFrame,
    labels: Any = None,
    options: Options | None = None,
    **keywords: Any,
) -> Study:
    """Give groups from any source their profiles, verdict, corroboration and confound checks.

    Parameters
    ----------
    cohort : a :class:`Table`, or a DataFrame, which has only the ``features`` that are named.
    labels : the column that holds the groups, or a label for each patient. Blanks are unassigned.
    options, **keywords : ``method`` (the one that made the groups, for the checks that cluster
        again), ``repeats`` (its runs, if it is a consensus), ``residualize``, ``match``,
        ``null_draws``, ``seed`` and ``jobs``; with a DataFrame, also the fields of :class:`Roles`.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=200, p=4, k=2, separation=8)
    >>> frame = cohort.frame.assign(kind=np.where(cohort.labels == 1, "cold", "hot"))
    >>> sub.evaluate(frame, "kind", features="x*", null_draws=39).verdict
    'distinct'
    """
    require(not isinstance(cohort, Trajectories), ONE_ROW)
    if not isinstance(cohort, Table):
        roles = {f.name: keywords.pop(f.name) for f in fields(Roles) if f.name in keywords}
        roles |= {"labels": labels} if isinstance(labels, str) else {}
        featureless = not (roles.get("features") or roles.get("labels"))
        cohort = Table(cohort, **roles | ({"exclude": "*"} if featureless else {}))
    options = Options.from_keywords({**vars(options or Options()), **keywords})
    return carry_out(prepare(UserLabels(labels), cohort, options))
