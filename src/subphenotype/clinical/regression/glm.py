"""Logistic and linear regression, on known groups and on weighted membership of groups."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from subphenotype.clinical.regression.fit import Fit
from subphenotype.clinical.regression.newton import Maximum, Objective, maximise
from subphenotype.core.arrays import FloatArray, IntArray

# From linear predictors to the cumulant function and its derivatives, the mean and the variance.
Family = Callable[[FloatArray], tuple[FloatArray, FloatArray, FloatArray]]

_EXACT_FIT = 1e-20  # a residual variance, as a share of the outcome's, that is only rounding


def binomial(predictor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    mean = expit(predictor)
    return np.logaddexp(0, predictor), mean, mean * (1 - mean)


def gaussian(predictor: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    return predictor**2 / 2, predictor, np.ones_like(predictor)


def regress(
    family: Family, terms: FloatArray, values: FloatArray, units: IntArray | None = None
) -> Fit:
    """Fit ``values`` on an intercept and ``terms``. ``units`` are the subjects of nested rows."""
    columns = np.column_stack([np.ones(len(values)), terms])

    def objective(coefficients: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        predictor = columns @ coefficients
        cumulant, mean, variance = family(predictor)
        information = (columns.T * variance) @ columns
        return values @ predictor - cumulant.sum(), (values - mean) @ columns, information

    maximum = _maximum(family, objective, columns.shape[1])
    residuals = values - family(columns @ maximum.coefficients)[1]
    fit = Fit.of(maximum)
    fit = fit if units is None else fit.sandwich(columns * residuals[:, None], units)
    fit = fit.without_intercept()
    if family is not gaussian:
        return fit
    df, squares = len(values) - columns.shape[1], residuals @ residuals
    if df < 1 or squares <= _EXACT_FIT * len(values) * values.var():
        return replace(fit, covariance=fit.covariance * np.nan, df=0)
    return replace(fit, covariance=fit.inverse * squares / df, df=df) if units is None else fit


def regress_on_membership(
    family: Family, weights: FloatArray, terms: FloatArray, values: FloatArray, units: IntArray
) -> Fit:
    """Fit with each row in every group, at its (rows, groups) ``weights``; errors are robust.

    The coefficients are each group's intercept, then those of ``terms``.
    """
    k = weights.shape[1]

    def evaluate(coefficients: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        predictor = coefficients[:k] + (terms @ coefficients[k:])[:, None]
        cumulant, mean, variance = family(predictor)
        residuals, variance = weights * (values[:, None] - mean), weights * variance
        crossed, own = variance.T @ terms, (terms.T * variance.sum(axis=1)) @ terms
        return (
            np.sum(weights * (values[:, None] * predictor - cumulant)),
            np.hstack([residuals, terms * residuals.sum(axis=1)[:, None]]),
            np.block([[np.diag(variance.sum(axis=0)), crossed], [crossed.T, own]]),
        )

    def objective(coefficients: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        value, scores, information = evaluate(coefficients)
        return value, scores.sum(axis=0), information

    maximum = _maximum(family, objective, k + terms.shape[1])
    return Fit.of(maximum).sandwich(evaluate(maximum.coefficients)[1], units)


def _maximum(family: Family, objective: Objective, size: int) -> Maximum:
    """Least squares needs one step, though rounding in huge units may keep the search going."""
    maximum = maximise(objective, np.zeros(size))
    return replace(maximum, converged=True) if family is gaussian else maximum
