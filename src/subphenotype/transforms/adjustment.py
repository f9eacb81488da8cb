"""The regression of measurements on covariates, and its removal."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray
from subphenotype.core.schema import FEW_VALUES, MEASURED
from subphenotype.core.stored import Shape, Stored
from subphenotype.core.table import Table
from subphenotype.transforms.scaling import column_quantiles, mean_and_sd

# Shifting tied values by each site's own amount would make a spike per site, which is structure.
# So a column with few values is left alone, and so is a heap at a floor or ceiling.
_HEAP = 0.05
_LEAST_EIGENVALUE = 1e-9  # as a share of the largest; below it, covariates repeat each other


@dataclass(frozen=True, eq=False)
class Adjustment(Stored):
    """Subtracts ``design @ slopes`` from each column, or from its log if it is a ``ratio``.

    A value at a column's ``floor`` or ``ceiling`` stays there, and no other passes them.
    """

    slopes: Annotated[FloatArray, Shape("q", "p")]
    ratio: Annotated[BoolArray, Shape("p")]
    floor: Annotated[FloatArray, Shape("p")]
    ceiling: Annotated[FloatArray, Shape("p")]

    @classmethod
    def fit(cls, table: Table, design: FloatArray) -> Self:
        """From a (patients, q) ``design`` whose columns have mean 0.

        An effect is a ratio if the spread of residuals then depends less on the covariates.
        """
        chosen = adjustable(table)
        values = table.values[:, chosen]
        floor, ceiling = _heaps(values)
        free = np.where((values > floor) & (values < ceiling), values, np.nan)
        slopes, unevenness = _fit(free, design)
        ratio = np.fmin.reduce(values) >= 0
        logs = np.log(np.where(free > 0, free, np.nan)[:, ratio])
        log_slopes, log_unevenness = _fit(logs, design)
        better = log_unevenness < unevenness[ratio]
        ratio[ratio] = better
        slopes[:, ratio] = log_slopes[:, better]

        def widened(part: np.ndarray, fill: float) -> np.ndarray:
            whole = np.full((*part.shape[:-1], len(chosen)), fill, dtype=part.dtype)
            whole[..., chosen] = part
            return whole

        return cls(
            widened(slopes, 0), widened(ratio, 0), widened(floor, -np.inf), widened(ceiling, np.inf)
        )

    def apply(self, values: FloatArray, design: FloatArray) -> FloatArray:
        """The values that these patients would have with average covariates."""
        effect = design @ self.slopes
        adjusted = np.where(self.ratio, values * np.exp(-effect * self.ratio), values - effect)
        free = (values > self.floor) & (values < self.ceiling)
        return np.where(free, adjusted.clip(self.floor, self.ceiling), values)


def adjustable(table: Table) -> BoolArray:
    """Which features are measurements with enough different values to be shifted."""
    distinct = 1 + (np.diff(np.sort(table.values.T, axis=1)) > 0).sum(axis=1)
    return table.schema.of_kind(MEASURED) & (distinct > FEW_VALUES)


def _heaps(values: FloatArray) -> list[FloatArray]:
    least = np.maximum(_HEAP * (~np.isnan(values)).sum(axis=0), 3)
    ends = ((np.fmin.reduce(values), -np.inf), (np.fmax.reduce(values), np.inf))
    return [np.where((values == end).sum(axis=0) >= least, end, none) for end, none in ends]


def _fit(values: FloatArray, design: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Slopes by least squares with wild residuals pulled in, and how uneven their spread is."""
    terms = np.column_stack([np.ones(len(design)), design])
    gaps = np.isnan(values)
    gram = terms.T @ terms
    shared, gapped = _inverse(gram), np.flatnonzero(gaps.any(axis=0))

    def coefficients(target: FloatArray) -> FloatArray:
        sums = terms.T @ np.nan_to_num(target - (mean := mean_and_sd(target)[0]))
        solved = shared @ sums
        for j in gapped:
            absent = terms[gaps[:, j]]
            solved[:, j] = _inverse(gram - absent.T @ absent) @ sums[:, j]
        solved[0] += mean
        return solved

    fitted = terms @ coefficients(values)
    low, high = column_quantiles(values - fitted, np.array([0.05, 0.95]))
    tamed = fitted + (values - fitted).clip(2 * low - high, 2 * high - low)
    solved = coefficients(tamed)
    spread = np.abs(tamed - terms @ solved)
    mean = mean_and_sd(spread)[0]
    expected = np.where(gaps, np.nan, terms @ coefficients(spread))
    return solved[1:], np.nansum((expected - mean) ** 2, axis=0) / (mean**2 + 1e-300)


def _inverse(gram: FloatArray) -> FloatArray:
    return np.linalg.pinv(gram, _LEAST_EIGENVALUE, hermitian=True)
