"""The estimates that a model keeps of its training cohort's outcomes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from subphenotype.clinical.outcomes.analysis import Outcomes
from subphenotype.clinical.outcomes.finding import Finding
from subphenotype.core.portrait import Estimate
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.robustness.case import Analysis


def estimates_of(analyses: Iterable[Analysis]) -> tuple[Estimate, ...]:
    """Rates, means, incidences and effects, but none that rests on a cluster of few patients."""
    return tuple(
        replace(estimate, landmark=float(getattr(found.outcome, "landmark", 0)))
        for outcomes in analyses
        if isinstance(outcomes, Outcomes)
        for found in outcomes.findings
        for estimate in _estimates(found, ", ".join(column.name for column in outcomes.adjust))
        if np.isfinite(estimate.estimate)
    )


def _estimates(found: Finding, adjust: str) -> Iterator[Estimate]:
    name, shown = found.outcome.name, set()
    for row in found.summary.to_dict("records"):
        if row["n"] >= LEAST_POOLED and not row.get("corrected"):
            shown.add(cluster := int(row["cluster"]))
            event, measure = row.get("level", found.outcome.event), row.get("measure", "incidence")
            figures = {end: float(row[end]) for end in ("estimate", "lower", "upper")}
            yield Estimate(name, event, measure, cluster, time=row.get("time"), **figures)
    for effect in found.effects:
        if {effect.cluster, effect.reference} <= shown and not effect.corrected:
            yield Estimate(
                *(name, effect.event, effect.measure, effect.cluster),
                *map(float, (effect.estimate, effect.lower, effect.upper)),
                reference=int(effect.reference),
                adjusted_for=adjust * effect.adjusted,
            )
