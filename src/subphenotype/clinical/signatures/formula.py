"""A multinomial logistic model in clinical units, simple enough to work out by hand."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from subphenotype.clinical.regression.multinomial import Multinomial
from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.parsing.sentinels import rounded_span
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.core.schema import Column, Kind
from subphenotype.core.suppression import limits_of_extremes
from subphenotype.transforms.scaling import mean_and_sd

_RIDGE = 0.1  # a prior SD of about 3 on standardised log-odds, so no answer is falsely certain
_USUAL = (0.01, 0.99)
_REACH = 0.5  # beyond each end of the usual range, as a share of it: 4.7 SDs in all, if normal


@dataclass(frozen=True)
class Input:
    """One variable of a formula, and the values that it takes.

    Attributes
    ----------
    offered : a category's levels, by position. A nominal level of very few patients is left out.
    shift : if positive, a measurement enters as ``log(value + shift)``.
    usual, limits : a measurement's 1st to 99th percentile, and the range beyond which it is
        refused. Both are rounded outwards.
    refuses_zero : whether the training values are all but always above 0, which then more likely
        stands for an unknown value.
    """

    column: Column
    offered: tuple[int, ...] = ()
    shift: float = 0.0
    usual: tuple[float, ...] = ()
    limits: tuple[float, ...] = ()
    refuses_zero: bool = False

    @classmethod
    def of(cls, column: Column, values: FloatArray, shift: float) -> Self:
        seen = values[~np.isnan(values)]
        if column.levels:
            counts = np.bincount(seen.astype(int), minlength=len(column.levels))
            kept = (counts >= LEAST_POOLED) | (column.kind is not Kind.NOMINAL)
            return cls(column, tuple(np.flatnonzero(kept).tolist()))
        seen = np.clip(seen, *limits_of_extremes(seen, seen))  # the page is shared
        ends, shift = np.quantile(seen, _USUAL), float(f"{shift:.1g}")
        ends = ends if ends[0] < ends[1] else np.array([seen.min(), seen.max()])
        scaled = np.log(ends.clip(0) + shift) if shift else ends
        wider = scaled + _REACH * np.ptp(scaled) * np.array([-1, 1])
        wider = np.exp(wider) - shift if shift else wider
        usual, (low, high) = (_outwards(span, bool(shift)) for span in (ends, wider))
        floor = 0.0 if shift or seen.min() >= 0 else -np.inf
        usual = max(usual[0], floor), usual[1]
        limits = max(min(low, usual[0]), floor), max(high, usual[1])
        positive = ends[0] > 0 and np.count_nonzero(seen <= 0) < LEAST_POOLED
        return cls(column, (), shift, usual, limits, bool(positive))

    def accepts(self, values: FloatArray) -> np.ndarray:
        if self.column.levels:
            return np.isin(values, self.offered)
        within = (values >= self.limits[0]) & (values <= self.limits[1])
        return within & (values != 0) if self.refuses_zero else within

    def terms(self, values: FloatArray) -> FloatArray:
        """(terms, patients), for values that it accepts. Ordered levels are equally spaced."""
        if self.column.kind is Kind.NOMINAL:
            return (np.array(self.offered)[:, None] == values).astype(float)
        return (np.log(values + self.shift) if self.shift else values)[None]


@dataclass(frozen=True, eq=False)
class Formula:
    """A cluster's score is its intercept plus its weight times each term.

    Attributes
    ----------
    weights : (clusters, terms), in the order of ``inputs``.
    """

    inputs: tuple[Input, ...]
    intercepts: FloatArray
    weights: FloatArray

    @classmethod
    def fit(cls, inputs: tuple[Input, ...], values: FloatArray, classes: IntArray, k: int) -> Self:
        """To the (patients, inputs) values of patients whom every input accepts."""
        terms = _terms(inputs, values)
        centre, scale = mean_and_sd(terms.T)
        fit = Multinomial.fit(((terms.T - centre) / scale).T, classes, k, _RIDGE)
        weights = fit.coefficients[:, 1:] / scale
        return cls(inputs, fit.coefficients[:, 0] - weights @ centre, weights)

    def probabilities(self, values: FloatArray) -> FloatArray:
        """(patients, clusters), for patients whom every input accepts."""
        return softmax(self.intercepts + (self.weights @ _terms(self.inputs, values)).T, axis=1)

    @property
    def coefficients(self) -> list[FloatArray]:
        """Per input, (rows, clusters): a measurement's one row, or what each level adds."""
        units = [
            e.terms(np.array(e.offered, float)) if e.offered else np.eye(1) for e in self.inputs
        ]
        parts = np.split(self.weights, np.cumsum([len(unit) for unit in units])[:-1], axis=1)
        return [(part @ unit).T + 0.0 for part, unit in zip(parts, units, strict=True)]

    def table(self, clusters: IntArray) -> pd.DataFrame:
        """A row per cluster and term: ``intercept``, ``value``, ``log`` or ``level``."""
        rows: list[dict[str, object]] = [{"term": "intercept"}]
        for entry in self.inputs:
            named = {"variable": entry.column.name, "title": entry.column.title}
            rows += [
                named | {"term": "level", "level": entry.column.levels[i]} for i in entry.offered
            ]
            if entry.limits:
                term = {"term": "log", "shift": entry.shift} if entry.shift else {"term": "value"}
                rows.append({**named, **term, "low": entry.limits[0], "high": entry.limits[1]})
        terms = pd.DataFrame(
            rows, columns=["variable", "title", "term", "level", "shift", "low", "high"]
        )
        table = pd.DataFrame({"cluster": clusters}).merge(terms, how="cross")
        return table.assign(coefficient=np.vstack([self.intercepts, *self.coefficients]).T.ravel())


def _outwards(span: FloatArray, logged: bool) -> tuple[float, float]:
    """On a log scale, 0 can be far below a small lower end, which so keeps two digits itself."""
    low, high = rounded_span(span)
    return rounded_span(span[0] * np.array([1, 2]))[0] if logged and span[0] > 0 else low, high


def _terms(inputs: tuple[Input, ...], values: FloatArray) -> FloatArray:
    return np.vstack([entry.terms(own) for entry, own in zip(inputs, values.T, strict=True)])
