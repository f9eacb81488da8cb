"""The estimates that a model keeps of its training cohort's outcomes."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from subphenotype.clinical.outcomes.analysis import Outcomes
from subphenotype.clinical.outcomes.finding import Finding
from subphenotype.core.portrait import Estimate
from subphenotype.core.privacy import is_small, least_pooled
from subphenotype.core.schema import Column
from subphenotype.robustness.case import Analysis


def estimates_of(analyses: Iterable[Analysis]) -> tuple[Estimate, ...]:
    """Rates, means, incidences and effects, but none that rests on a cluster of few patients."""
    return tuple(
        estimate
        for outcomes in analyses
        if isinstance(outcomes, Outcomes)
        for found in outcomes.findings
        for estimate in _estimates(found, ", ".join(map(_term, outcomes.adjust)))
        if np.isfinite(estimate.estimate)
    )


def _term(column: Column) -> str:
    """A stage by level is another adjustment than a stage with one slope."""
    return column.name + " (by level)" * (len(column.levels) > 2)


def _estimates(found: Finding, adjust: str) -> Iterator[Estimate]:
    def kept(row: dict[str, Any], event: str, **more: Any) -> Estimate:
        more |= {end: float(row[end]) for end in ("estimate", "lower", "upper")}
        return Estimate(
            outcome=found.outcome.name,
            event=event,
            measure=row.get("measure", "incidence"),
            cluster=int(row["cluster"]),
            landmark=float(getattr(found.outcome, "landmark", 0)),
            **more,
        )

    shown = set()
    for row in found.summary.to_dict("records"):
        if row["n"] >= least_pooled() and not row.get("corrected"):
            shown.add(row["cluster"])
            if "time" not in row and (is_small(row["count"]) or is_small(row["n"] - row["count"])):
                continue  # the rate would give the count away
            yield kept(row, row.get("level", found.outcome.event), time=row.get("time"))
    for effect in found.effects:  # each cohort has its own periods, so those do not compare
        if {effect.cluster, effect.reference} <= shown and not (effect.corrected or effect.period):
            against = {"reference": int(effect.reference), "adjusted_for": adjust * effect.adjusted}
            yield kept(vars(effect), effect.event, **against)
