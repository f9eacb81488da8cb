"""Gaussian mixtures."""

from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray, sample_rows
from subphenotype.core.errors import FitError, require
from subphenotype.core.executor import Failure, tolerant
from subphenotype.core.method import require_choice, require_count
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.mixture.em import EM, State
from subphenotype.mixture.emission import Emission
from subphenotype.mixture.fitted import Mixture
from subphenotype.mixture.form import choose_form
from subphenotype.mixture.gaussian import Covariance, Form, GaussianEmission
from subphenotype.mixture.starts import kmeans_starts, reseeded, roughly_filled
from subphenotype.transforms.pipeline import Clusterer
from subphenotype.transforms.transform import Needs

_SEARCH_PATIENTS = 2000
_FINALISTS = 2
_ANOTHER_MAXIMUM = 1.0  # a smaller gain in log-likelihood may be the same one, reached again
_SINGLE_CELLS = 15_000  # memberships from which single precision is quicker
_SINGLE_TOLERANCE = 1e-6  # the least gain per patient that it can see


@dataclass(frozen=True)
class GaussianMixture(Clusterer):
    """A mixture of Gaussians, with missing values integrated out.

    Parameters
    ----------
    covariance : ``"EEI"`` (shared diagonal), ``"VVI"`` (diagonal), ``"EEE"`` (shared) or
        ``"VVV"`` (free), as in mclust. Unset, the best by BIC of those with fewer parameters
        than there are patients.
    rounding : allow for the rounding of values, so that no component can settle on tied ones.
    tails : degrees of freedom, for Student components that outliers do not distort.
    tolerance : EM stops when a cycle gains less log-likelihood than this per patient.
    """

    k: int = 2
    covariance: Covariance | None = None
    starts: int = 6
    rounding: bool = False
    tails: float | None = None
    tolerance: float = 1e-6

    needs = Needs(complete=False, weights="refused")

    def check(self) -> None:
        require_count("k", self.k)
        require_count("starts", self.starts)
        require_choice("covariance", self.covariance, (*get_args(Covariance), None))
        require_choice("rounding", self.rounding, (False, True))
        require(self.tails is None or self.tails > 2, "tails must be more than 2, or unset.")
        require(self.tolerance > 0, "tolerance must be positive.")

    def partition(self, data: Table, seed: int) -> Mixture:
        rng = np.random.default_rng(seed)
        sample = data.take(sample_rows(len(data), _SEARCH_PATIENTS, rng))
        memberships = kmeans_starts(sample, self.k, self.starts, rng)
        columns = self.gaussian_columns(data.schema)

        def fit(covariance: Covariance) -> Mixture:
            """The starts compete on a sample with its gaps filled; the winner meets the data."""
            form = choose_form(data.select(columns), covariance, self.rounding, self.tails)
            values = sample.values if form.diagonal else roughly_filled(sample.values, columns, rng)
            state, recurrences = self._compete(values, data.schema, form, memberships)
            # Only in a large cohort: in a small one, so rare a group is a few outliers.
            if len(sample) < len(data) and (rival := self._rival(values, data.schema, form, state)):
                state, recurrences = rival
            unfinished = len(sample) < len(data) or values is not sample.values
            if unfinished or state.joint.dtype != float:
                em = EM(self.emissions(data.values, data.schema, form, float))
                state = em.expect(state.shares / state.shares.sum(), state.parts)
                if unfinished or self.tolerance < _SINGLE_TOLERANCE:
                    state, _ = em.converge(state, 1, self.tolerance)
            return Mixture.from_state(state, recurrences)

        forms = get_args(Covariance)[: None if len(columns) else 1]
        fits = list(map(tolerant(fit), [self.covariance] if self.covariance else forms))
        if isinstance(fits[0], Failure) and all(isinstance(fit, Failure) for fit in fits):
            raise FitError(fits[0].reason)
        valid = [fit for fit in fits if isinstance(fit, Mixture)]
        return min(
            [fit for fit in valid if fit.parameters < len(data)] or valid[:1],
            key=lambda fit: fit.parameters * np.log(len(data)) - 2 * fit.log_likelihood,
        )

    def _compete(
        self, values: FloatArray, schema: Schema, form: Form, memberships: FloatArray
    ) -> tuple[State, int]:
        """In single precision, unless a component is too narrow for it."""

        def converge(dtype: type, tolerance: float) -> tuple[State, int]:
            em = EM(self.emissions(values, schema, form, dtype))
            return em.converge(em.step(memberships), _FINALISTS, tolerance)

        if memberships.size >= _SINGLE_CELLS:
            with suppress(np.linalg.LinAlgError):
                return converge(np.float32, max(self.tolerance, _SINGLE_TOLERANCE))
        return converge(float, self.tolerance)

    def _rival(
        self, values: FloatArray, schema: Schema, form: Form, winner: State
    ) -> tuple[State, int] | None:
        """A higher maximum, if freeing one of the winner's components for a rare group finds it."""
        memberships = reseeded(winner.posterior[0], winner.joint[0].max(axis=0))
        if not len(memberships):
            return None
        with suppress(FitError, np.linalg.LinAlgError):
            state, recurrences = self._compete(values, schema, form, memberships)
            if state.log_likelihood[0] > winner.log_likelihood[0] + _ANOTHER_MAXIMUM:
                return state, recurrences
        return None

    def gaussian_columns(self, schema: Schema) -> IntArray:
        """The positions of the columns that get the Gaussian emission."""
        return np.arange(len(schema))

    def emissions(
        self, values: FloatArray, schema: Schema, form: Form, dtype: type
    ) -> list[Emission]:
        """The distributions of the columns."""
        columns = self.gaussian_columns(schema)
        return [GaussianEmission(values, columns, form, dtype)] if len(columns) else []
