"""Proportional hazards regression (Cox, 1972), with Efron's treatment of ties."""

import numpy as np

from subphenotype.clinical.survival.partial_likelihood import HazardFit, PartialLikelihood
from subphenotype.clinical.survival.risk_sets import FromEntry, Intervals, RiskSets
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray


def cox(
    time: FloatArray,
    event: BoolArray,
    x: FloatArray,
    *,
    start: FloatArray | None = None,
    groups: IntArray | None = None,
) -> HazardFit:
    """Regress the hazard on the columns of ``x``, which has no intercept and no gaps.

    Parameters
    ----------
    start : each row is at risk in (start, time], so a patient's covariates can change.
    groups : codes from 0 for rows that are not independent; the covariance is then robust.
    """
    times = np.unique(time[event])
    sets: RiskSets = FromEntry(times, time) if start is None else Intervals.of(times, start, time)
    fit = PartialLikelihood(time, event, x, sets, efron=True).fit()
    return fit if groups is None else fit.sandwich(fit.state().scores(), groups)
