"""The partial likelihood (Cox, 1972) that the Cox and Fine-Gray models share."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from subphenotype.clinical.regression.newton import maximise
from subphenotype.clinical.survival.chi_square import NO_INFORMATION
from subphenotype.clinical.survival.risk_sets import RiskSets, membership
from subphenotype.core.arrays import BoolArray, FloatArray, IntArray

# A coefficient with a larger part in a direction without information is not estimable.
_LOADING = 1e-4


class PartialLikelihood:
    """Columns are centred and divided by their range, so that one tolerance suits any units.

    With ``efron``, the l-th of d tied events sees l / d of each of them gone (Efron, 1977);
    otherwise all see the whole risk set (Breslow, 1974).
    """

    def __init__(
        self, time: FloatArray, event: BoolArray, x: FloatArray, sets: RiskSets, efron: bool
    ) -> None:
        spans = np.ptp(x, axis=0)
        self.scale = np.where(spans > 0, spans, 1.0)
        self.x, self.sets = (x - x.mean(axis=0)) / self.scale, sets
        self.failed = np.flatnonzero(event)[np.argsort(time[event], kind="stable")]
        _, first, self.at, self.ties = np.unique(
            time[self.failed], return_index=True, return_inverse=True, return_counts=True
        )
        self.by_time = membership(self.at, len(first))
        rank = np.arange(len(self.at)) - first[self.at]
        self.gone = (efron * rank / self.ties[self.at])[:, None]

    def __call__(self, coefficients: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        # A step too far overflows to NaN, which the solver takes for a descent.
        with np.errstate(all="ignore"):
            state = State(self, coefficients)
            value = np.sum(np.log(state.risk[self.failed] / state.total))
            gradient = (self.x[self.failed] - state.mean).sum(axis=0)
            information = state.information()
        return float(value) if np.isfinite(information).all() else np.nan, gradient, information

    def fit(self) -> "HazardFit":
        """The maximum, with the inverse of the information as its covariance."""
        start = np.zeros(self.x.shape[1])
        null, _, at_start = self(start)
        best = maximise(self, start)
        sizes, directions = np.linalg.eigh(best.information)
        known = sizes > NO_INFORMATION
        inverse = directions[:, known] / sizes[known] @ directions[:, known].T
        return HazardFit(
            coefficients=best.coefficients / self.scale,
            covariance=inverse / np.outer(self.scale, self.scale),
            estimable=best.converged & (np.linalg.norm(directions[:, ~known], axis=1) < _LOADING),
            log_likelihood=best.log_likelihood,
            null_log_likelihood=null,
            df=int(np.sum(np.linalg.eigvalsh(at_start) > NO_INFORMATION)),
            likelihood=self,
        )


class State:
    """At given coefficients: each row's ``risk``, and each event's risk set's ``total`` risk and
    ``mean`` covariates."""

    def __init__(self, likelihood: PartialLikelihood, coefficients: FloatArray) -> None:
        self.likelihood = of = likelihood
        predictor = of.x @ coefficients
        self.risk = np.exp(predictor - predictor.max())[:, None]
        self.weighted = np.hstack([self.risk, self.risk * of.x])
        tied = of.by_time @ self.weighted[of.failed]
        sums = of.sets.total(self.weighted)[of.at] - of.gone * tied[of.at]
        self.total, self.mean = sums[:, :1], sums[:, 1:] / sums[:, :1]

    def expected(self, by_event: FloatArray | float = 1.0) -> FloatArray:
        """For each row, the sum over events of a value times the chance that the event was its."""
        of, hazard = self.likelihood, by_event / self.total
        exposure = of.sets.exposure(of.by_time @ hazard)
        exposure[of.failed] -= (of.by_time @ (of.gone * hazard))[of.at]
        return self.risk * exposure

    def information(self, by_event: FloatArray | float = 1.0) -> FloatArray:
        """The weighted sum over events of the covariance of their risk sets' covariates."""
        x = self.likelihood.x
        return x.T @ (self.expected(by_event) * x) - self.mean.T @ (by_event * self.mean)

    def scores(self) -> FloatArray:
        """Each row's part of the gradient (Lin and Wei, 1989)."""
        of = self.likelihood
        scores = self.expected(self.mean) - self.expected() * of.x
        scores[of.failed] += of.x[of.failed] - (of.by_time @ self.mean / of.ties[:, None])[of.at]
        return scores


@dataclass(frozen=True, eq=False)
class HazardFit:
    """Log hazard ratios, one per column.

    Attributes
    ----------
    coefficients : finite, and fit for ranking patients even where they are not ``estimable``.
    estimable : false for a column that others determine, or whose coefficient is infinite, as
        for a group with no events. Report those as "not estimable".
    df : the number of columns that vary independently, for likelihood-ratio tests.
    """

    coefficients: FloatArray
    covariance: FloatArray
    estimable: BoolArray
    log_likelihood: float
    null_log_likelihood: float
    df: int
    likelihood: PartialLikelihood = field(repr=False)

    @property
    def standard_errors(self) -> FloatArray:
        """NaN where the coefficient is not estimable."""
        return np.sqrt(np.where(self.estimable, np.diag(self.covariance), np.nan))

    def state(self) -> State:
        return State(self.likelihood, self.coefficients * self.likelihood.scale)

    def sandwich(self, scores: FloatArray, groups: IntArray | None) -> Self:
        """With the robust covariance, from :meth:`State.scores` summed within any ``groups``."""
        if groups is not None:
            scores = membership(groups, int(groups.max()) + 1) @ scores
        influence = scores * self.likelihood.scale @ self.covariance
        return replace(self, covariance=influence.T @ influence)
