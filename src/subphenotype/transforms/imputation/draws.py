"""One column's gaps, drawn given the other columns. Both models need only cross-products."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from subphenotype.core.arrays import FloatArray, IntArray

DONORS = 5  # the usual pool (van Buuren, Flexible Imputation of Missing Data, section 3.4)
# A weak prior on standardised coefficients, worth this many patients. It settles collinear and
# constant predictors, and those that vary only among the patients with gaps.
_RIDGE = 0.25
_TIED = 9  # decimals at which predictions are the same but for rounding


def regression(products: FloatArray, rng: np.random.Generator) -> FloatArray:
    """(predictors, 2) fitted coefficients and a draw from their posterior (Rubin, 1987, p. 167).

    ``products`` are those of a column of ones, the predictors and, last, the response.
    """
    factor, p = _root(products), len(products) - 1
    sigma = factor[p, p] / np.sqrt(rng.chisquare(max(products[0, 0] - p, 1)))
    sides = np.array([factor[p, :p], factor[p, :p] + sigma * rng.standard_normal(p)])
    return dtrtrs(factor[:p, :p], sides.T, lower=1, trans=1)[0]


def match(donors: FloatArray, recipients: FloatArray, rng: np.random.Generator) -> IntArray:
    """For each recipient's predicted mean, one of the donors whose own are nearest (Little, 1988).

    Donors who tie with the pool join it, and all have the weights of a Bayesian bootstrap. No draw
    of the coefficients varies a pool that is tied, or that serves many recipients in a tail.
    """
    order, pool = donors.argsort(), min(DONORS, len(donors))
    ranked = donors[order].round(_TIED)
    first = nearest(ranked, recipients, pool)
    low, high = first, first + pool
    if (ranked[1:] == ranked[:-1]).any():
        low, high = ranked.searchsorted(ranked[low]), ranked.searchsorted(ranked[high - 1], "right")
    weight = np.concatenate([[0], rng.standard_exponential(len(ranked)).cumsum()])
    drawn = weight[low] + (weight[high] - weight[low]) * rng.random(len(low))
    return order[np.minimum(weight.searchsorted(drawn, "right"), high) - 1]


def nearest(ranked: FloatArray, values: FloatArray, count: int = 1) -> IntArray:
    """Where the run of each value's ``count`` nearest neighbours starts among sorted values."""
    return (ranked[:-count] + ranked[count:]).searchsorted(2 * values)


def discriminant(
    products: FloatArray,
    sums: FloatArray,
    counts: IntArray,
    recipients: FloatArray,
    rng: np.random.Generator,
) -> IntArray:
    """A level for each of the (patients, predictors) ``recipients``, by discriminant analysis.

    The levels' shares, their means and the common covariance are all drawn from their posterior.
    ``products`` are the donors' predictors', and ``sums`` their (levels, predictors) totals.
    """
    scores = np.log(rng.gamma(counts + 0.5)) + rng.gumbel(size=(len(recipients), len(counts)))
    if p := len(products):
        means = sums / counts[:, None]
        factor = _root(products - means.T @ sums)
        # Bartlett's decomposition of the Wishart precision, in the whitened predictors.
        freedom = np.maximum(counts.sum() - len(counts) - np.arange(p), 1)
        bartlett = np.tril(rng.standard_normal((p, p)), -1) + np.diag(rng.chisquare(freedom) ** 0.5)
        whiten = dtrtrs(factor, bartlett, lower=1, trans=1)[0]
        centres = means @ whiten + rng.standard_normal(means.shape) / np.sqrt(counts)[:, None]
        scores += recipients @ (whiten @ centres.T) - (centres * centres).sum(axis=1) / 2
    return scores.argmax(axis=1)


def _root(products: FloatArray) -> FloatArray:
    """The lower Cholesky factor, with the ridge."""
    ridged = products.copy(order="F")
    ridged.flat[:: len(ridged) + 1] += _RIDGE
    return dpotrf(ridged, lower=1, overwrite_a=1)[0]
