"""What a Gaussian emission fixes from the whole cohort before fitting."""

import numpy as np

from subphenotype.core.arrays import FloatArray, sample_rows, zero_filled
from subphenotype.core.errors import FitError
from subphenotype.core.table import Table
from subphenotype.mixture.gaussian import COLLAPSED, Covariance, Form
from subphenotype.transforms.scaling import mean_and_sd, scaled

_LEAST_BLUR = 0.004
_MOST_PATIENTS = 20_000  # enough to see how a column was rounded
_PEAK_DENSITY = 0.4  # of a standard normal
MOST_CORRELATED = 500  # columns; a full covariance costs their cube


def choose_form(table: Table, covariance: Covariance, rounding: bool, tails: float | None) -> Form:
    """The scale of each column, its blur, and the directions in which the cohort is flat."""
    n, p = table.values.shape
    diagonal = covariance[2] == "I"
    if not diagonal and p >= min(n, MOST_CORRELATED):
        raise FitError(
            f"{p:,} columns are too many for a full covariance with {n:,} patients. "
            "Use covariance VVI or EEI, or the method pca-gmm."
        )
    centre, scale = mean_and_sd(table.values)
    scores = scaled(table.values, centre, scale)
    blur = np.zeros(p)
    if rounding:
        sample = scores[sample_rows(n, _MOST_PATIENTS, np.random.default_rng(0))]
        blur = np.array([rounding_variance(column) for column in sample.T]) + _LEAST_BLUR
    missing, observed = np.isnan(scores), zero_filled(scores)
    variances = np.einsum("ij,ij->j", observed, observed) / n
    if not diagonal:
        # EM carries a gap's blur forward, so only the observed share of it is added each step.
        blur *= 1 - missing.mean(axis=0)
        if 0 < p < len(complete := scores[~missing.any(axis=1)]):
            variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(complete.T)))
    flat = int(np.sum(variances < COLLAPSED))
    return Form(covariance, centre, scale, blur, float(tails or np.inf), flat)


def rounding_variance(scores: FloatArray) -> float:
    """``step**2 / 12`` for a standardised column (Sheppard, 1897).

    The step is the mean over patients of the distance to the next value. A lone point mass, as
    at a detection limit, counts as the width that so many patients would fill in a normal column.
    """
    values, counts = np.unique(scores.compress(~np.isnan(scores)), return_counts=True)
    if len(values) < 2:
        return 0.0
    spacings = np.diff(values, prepend=-np.inf, append=np.inf)
    steps = np.minimum(spacings[:-1], spacings[1:])
    shares = counts / counts.sum()
    return max(float(shares @ steps), shares.max() / _PEAK_DENSITY) ** 2 / 12
