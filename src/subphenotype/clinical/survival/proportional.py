"""The score test of proportional hazards (Grambsch and Therneau, 1994)."""

from collections.abc import Sequence

import numpy as np

from subphenotype.clinical.survival.chi_square import NO_INFORMATION, ChiSquare
from subphenotype.clinical.survival.partial_likelihood import HazardFit
from subphenotype.clinical.survival.tally import before
from subphenotype.core.arrays import IntArray


def proportional_hazards(fit: HazardFit, columns: Sequence[int] | IntArray) -> ChiSquare:
    """Whether the effects of these columns of a Cox model drift with time.

    Time is measured by the Kaplan-Meier curve, so that a few late events do not decide the test.
    """
    of, state = fit.likelihood, fit.state()
    tested = [column for column in columns if fit.estimable[column]]
    if not tested:
        return ChiSquare(np.nan, 0)
    at_risk = of.sets.total(np.ones((len(of.x), 1)))[:, 0]
    clock = 1 - before(np.cumprod(1 - of.ties / at_risk), 1)[of.at, None]
    clock -= clock.mean()
    score = (clock * (of.x[of.failed] - state.mean)).sum(axis=0)
    constant, cross, drifting = (state.information(clock**power) for power in range(3))
    inverse = np.linalg.pinv(constant, NO_INFORMATION / np.abs(constant).max(), hermitian=True)
    variance = drifting - cross @ inverse @ cross
    return ChiSquare.of_score(score[tested], variance[np.ix_(tested, tested)])
