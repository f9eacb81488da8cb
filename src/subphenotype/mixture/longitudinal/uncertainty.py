"""How well a mixture's curves are known."""

import numpy as np

from subphenotype.core.arrays import FloatArray
from subphenotype.core.memory import require_memory
from subphenotype.mixture.longitudinal.curves import CurveEmission, Curves, positions


def coefficient_covariances(
    emission: CurveEmission, curves: Curves, shares: FloatArray, posterior: FloatArray
) -> FloatArray:
    """(k, channels, terms, terms) covariances, by a sandwich whose units are patients.

    The bread is the observed information of the coefficients and shares (Louis, 1982), so
    uncertain membership counts. The filling keeps the result right when a patient's errors are
    correlated, which the model may deny. The variances are taken as known.
    """
    k, n = posterior.shape
    places = positions(k, curves.design)
    logits = places.max() + 1 + np.arange(k - 1)
    size = places.max() + k
    require_memory(8.0 * size * (3 * n + 6 * size), "The confidence bands", "Use fewer channels.")
    information, scores = np.zeros((size, size)), np.zeros((size, n))
    information[logits[:, None], logits] = n * (np.diag(shares) - np.outer(shares, shares))[1:, 1:]
    gradients, complete = emission.derivatives(curves, posterior)
    for group, weights in enumerate(posterior):
        at = np.r_[places[group], logits]
        prior = np.repeat((np.eye(k)[group] - shares)[1:, None], n, axis=1)
        own = np.vstack([gradients[group], prior])
        information[places[group, :, None], places[group]] += complete[group]
        information[at[:, None], at] -= own * weights @ own.T
        scores[at] += own * weights
    filling = scores @ scores.T
    information += filling
    unit = 1 / np.sqrt(np.abs(np.diag(information)) + 1e-12)
    bread = (
        unit[:, None] * np.linalg.pinv(unit[:, None] * information * unit, hermitian=True) * unit
    )
    by_channel = places.reshape(curves.coefficients.shape)
    return (bread @ filling @ bread)[by_channel[..., None], by_channel[..., None, :]]
