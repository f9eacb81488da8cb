"""Information criteria in their textbook forms; lower is better for all."""

from math import log


def information_criteria(
    log_likelihood: float, parameters: int, n: int, entropy: float
) -> dict[str, float]:
    """``entropy`` is ``-sum(posterior * log(posterior))`` over patients and classes."""
    deviance = -2 * log_likelihood
    bic = deviance + parameters * log(n)
    clc = deviance + 2 * entropy
    return {
        "aic": deviance + 2 * parameters,
        "bic": bic,
        "caic": bic + parameters,
        "sabic": deviance + parameters * log((n + 2) / 24),
        "kic": deviance + 3 * (parameters + 1),
        "clc": clc,
        "icl": bic + 2 * entropy,
        "awe": clc + 2 * parameters * (1.5 + log(n)),
    }
