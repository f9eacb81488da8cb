"""The mixture methods: which emission each column gets, and where EM starts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from subphenotype.cluster.kmeans import too_few_distinct
from subphenotype.core.arrays import FloatArray, IntArray, sample_rows
from subphenotype.core.errors import FitError, require
from subphenotype.core.executor import Failure, tolerant
from subphenotype.core.method import require_choice, require_count
from subphenotype.core.schema import ANY_KIND, CATEGORICAL, Kind, Schema
from subphenotype.core.table import Table
from subphenotype.mixture.categorical import CategoricalEmission
from subphenotype.mixture.counts import CountEmission
from subphenotype.mixture.em import EM, State
from subphenotype.mixture.emission import Emission
from subphenotype.mixture.fitted import Mixture
from subphenotype.mixture.form import choose_form
from subphenotype.mixture.gaussian import Covariance, GaussianEmission
from subphenotype.mixture.starts import kmeans_starts, random_starts
from subphenotype.transforms.pipeline import Clusterer
from subphenotype.transforms.transform import Needs

PSEUDO_COUNT = 0.001  # so that no answer is impossible for a new patient
_SCALE_LEVELS = 4
_SEARCH_PATIENTS = 2000  # starts compete on a sample; the winner is finished on everyone


@dataclass(frozen=True)
class GaussianMixture(Clusterer):
    """A mixture of Gaussians, with missing values integrated out.

    Parameters
    ----------
    covariance : ``"EEI"`` (shared diagonal), ``"VVI"`` (diagonal), ``"EEE"`` (shared) or
        ``"VVV"`` (free), as in mclust. Unset, the best by BIC.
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
        require(self.tails is None or self.tails > 2, "tails must be more than 2, or unset.")
        require(self.tolerance > 0, "tolerance must be positive.")

    def partition(self, data: Table, seed: int) -> Mixture:
        rng = np.random.default_rng(seed)
        sample = data.take(sample_rows(len(data), _SEARCH_PATIENTS, rng))
        memberships = kmeans_starts(sample, self.k, self.starts, rng)

        def fit(covariance: Covariance) -> tuple[float, Mixture]:
            emit = self._emissions(data, covariance)
            em = EM(emit(sample.values))
            state, recurrences = em.converge(
                em.step(memberships), finalists=2, tolerance=self.tolerance
            )
            if len(sample) < len(data):
                em = EM(emit(data.values))
                state = em.expect(state.shares, state.parts)
                state, _ = em.converge(state, finalists=1, tolerance=self.tolerance)
            mixture = _mixture(state, recurrences)
            return mixture.parameters * np.log(len(data)) - 2 * state.log_likelihood[0], mixture

        forms = [self.covariance] if self.covariance else get_args(Covariance)
        fits = list(map(tolerant(fit), forms))
        valid = [fit for fit in fits if not isinstance(fit, Failure)]
        if not valid:
            raise FitError(fits[0].reason)
        return min(valid, key=lambda fit: fit[0])[1]

    def _emissions(
        self, data: Table, covariance: Covariance
    ) -> Callable[[FloatArray], list[Emission]]:
        columns = self.gaussian_columns(data.schema)
        form = choose_form(data.select(columns), covariance, self.rounding, self.tails)
        return lambda values: [GaussianEmission(values, columns, form)]

    def gaussian_columns(self, schema: Schema) -> IntArray:
        """The positions of the columns that get the Gaussian emission."""
        return np.arange(len(schema))


@dataclass(frozen=True)
class MixedMixture(GaussianMixture):
    """Gaussian, categorical and count columns in one likelihood, with gaps integrated out.

    ``covariance`` applies to the continuous columns, and with ``rounding`` to ordinal ones of
    four or more levels as well. The other columns are independent within a class.
    """

    needs = Needs(kinds=ANY_KIND, complete=False, weights="refused")

    def _emissions(
        self, data: Table, covariance: Covariance
    ) -> Callable[[FloatArray], list[Emission]]:
        columns = self.gaussian_columns(data.schema)
        items = np.setdiff1d(np.flatnonzero(data.schema.of_kind(CATEGORICAL)), columns)
        counts = np.flatnonzero(data.schema.of_kind([Kind.COUNT]))
        gaussian = super()._emissions(data, covariance) if len(columns) else lambda values: []

        def emit(values: FloatArray) -> list[Emission]:
            emissions = gaussian(values)
            if len(items):
                emissions.append(
                    CategoricalEmission(values, items, _levels(data.schema)[items], PSEUDO_COUNT)
                )
            if len(counts):
                emissions.append(CountEmission(values, counts))
            return emissions

        return emit

    def gaussian_columns(self, schema: Schema) -> IntArray:
        """The positions of the columns that get the Gaussian emission."""
        scales = schema.of_kind([Kind.ORDINAL]) & (_levels(schema) >= _SCALE_LEVELS)
        return np.flatnonzero(schema.of_kind([Kind.CONTINUOUS]) | scales & self.rounding)


@dataclass(frozen=True)
class LatentClasses(Clusterer):
    """Latent class analysis: categorical items that are independent within a class."""

    k: int = 2
    starts: int = 20
    tolerance: float = 1e-9

    needs = Needs(kinds=CATEGORICAL, complete=False, weights="refused")

    def check(self) -> None:
        require_count("k", self.k)
        require_count("starts", self.starts)
        require(self.tolerance > 0, "tolerance must be positive.")

    def partition(self, data: Table, seed: int) -> Mixture:
        codes = np.nan_to_num(data.values, nan=-1).astype(np.int16)
        keys = codes.view(f"V{codes.strides[0]}").ravel()
        _, rows, counts = np.unique(keys, return_index=True, return_counts=True)
        if len(rows) < self.k:
            raise too_few_distinct(self.k)
        items = (data.values[rows], np.arange(len(data.schema)), _levels(data.schema))
        em = EM([CategoricalEmission(*items, PSEUDO_COUNT)], counts.astype(float))
        memberships = random_starts(len(rows), self.k, self.starts, np.random.default_rng(seed))
        state, recurrences = em.converge(
            em.step(memberships), finalists=self.starts, tolerance=self.tolerance
        )
        # The criteria are defined at the maximum, which the pseudo-count keeps the model just off.
        exact = replace(em, emissions=[CategoricalEmission(*items, pseudo_count=1e-12)])
        peak, _ = exact.converge(exact.step(state.posterior), finalists=1, tolerance=self.tolerance)
        return replace(_mixture(state, recurrences), log_likelihood=float(peak.log_likelihood[0]))


def _levels(schema: Schema) -> IntArray:
    return np.array([len(column.levels) for column in schema])


def _mixture(state: State, recurrences: int) -> Mixture:
    shares, log_likelihood = state.shares[0], float(state.log_likelihood[0])
    return Mixture(shares, state.parts, np.arange(len(shares)), log_likelihood, recurrences)
