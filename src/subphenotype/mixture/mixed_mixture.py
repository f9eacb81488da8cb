"""Mixtures of columns of every kind."""

from dataclasses import dataclass

import numpy as np

from subphenotype.core.arrays import FloatArray, IntArray
from subphenotype.core.schema import ANY_KIND, CATEGORICAL, Kind, Schema
from subphenotype.mixture.categorical import CategoricalEmission, level_counts
from subphenotype.mixture.counts import CountEmission
from subphenotype.mixture.emission import Emission
from subphenotype.mixture.gaussian import Form
from subphenotype.mixture.gaussian_mixture import GaussianMixture
from subphenotype.transforms.transform import Needs

_SCALE_LEVELS = 4


@dataclass(frozen=True)
class MixedMixture(GaussianMixture):
    """Gaussian, categorical and count columns in one likelihood, which skips missing values.

    ``covariance`` applies to the continuous columns, and with ``rounding`` to ordinal ones of
    four or more levels as well. The other columns are independent within a class.
    """

    needs = Needs(kinds=ANY_KIND, complete=False, weights="refused")

    def gaussian_columns(self, schema: Schema) -> IntArray:
        scales = schema.of_kind([Kind.ORDINAL]) & (level_counts(schema) >= _SCALE_LEVELS)
        return np.flatnonzero(schema.of_kind([Kind.CONTINUOUS]) | scales & bool(self.rounding))

    def emissions(
        self, values: FloatArray, schema: Schema, form: Form, dtype: type
    ) -> list[Emission]:
        emissions = super().emissions(values, schema, form, dtype)
        items = np.flatnonzero(schema.of_kind(CATEGORICAL))
        if len(items := np.setdiff1d(items, self.gaussian_columns(schema))):
            levels = level_counts(schema)[items]
            emissions.append(CategoricalEmission(values, items, levels, dtype=dtype))
        if len(counts := np.flatnonzero(schema.of_kind([Kind.COUNT]))):
            emissions.append(CountEmission(values, counts))
        return emissions
