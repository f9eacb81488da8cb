"""Newton's method, which fits every regression that has a likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import FloatArray

# Coefficients to the log-likelihood, its gradient and the information matrix.
Objective = Callable[[FloatArray], tuple[float, FloatArray, FloatArray]]

_MOST_STEPS = 50
_MOST_HALVINGS = 30
_GAIN = 1e-10  # in log-likelihood, expected of the next step
_SHORT_STEP = 0.01


@dataclass(frozen=True, eq=False)
class Maximum:
    """Where a log-likelihood is highest."""

    coefficients: FloatArray
    log_likelihood: float
    information: FloatArray
    converged: bool


def maximise(objective: Objective, start: FloatArray, penalised: bool = False) -> Maximum:
    """Climb a concave log-likelihood, halving any step that goes down.

    If every coefficient is ``penalised``, the information is never singular and steps are cheaper.
    """
    solve = np.linalg.solve if penalised else lambda a, b: np.linalg.lstsq(a, b)[0]
    coefficients = start
    value, gradient, information = objective(coefficients)
    for _ in range(_MOST_STEPS):
        step = solve(information, gradient)
        if gradient @ step / 2 < _GAIN:
            # A long step that gains nothing runs off along a ridge, and could overflow there.
            last = step if np.all(np.abs(step) < _SHORT_STEP) else 0
            return Maximum(coefficients + last, value, information, True)
        for _ in range(_MOST_HALVINGS):
            tried = objective(coefficients + step)
            if tried[0] >= value - 1e-12 * abs(value):  # rounding is no descent
                break
            step = step / 2
        else:
            break
        coefficients, (value, gradient, information) = coefficients + step, tried
    return Maximum(coefficients, value, information, False)
