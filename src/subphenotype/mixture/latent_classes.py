"""Latent class analysis."""

from dataclasses import dataclass, replace

import numpy as np

from subphenotype.cluster.kmeans import too_few_distinct
from subphenotype.core.errors import require
from subphenotype.core.method import require_count
from subphenotype.core.schema import CATEGORICAL
from subphenotype.core.table import Table
from subphenotype.mixture.categorical import CategoricalEmission, level_counts
from subphenotype.mixture.em import EM
from subphenotype.mixture.fitted import Mixture
from subphenotype.mixture.starts import random_starts
from subphenotype.transforms.pipeline import Clusterer
from subphenotype.transforms.transform import Needs


@dataclass(frozen=True)
class LatentClasses(Clusterer):
    """Categorical items that are independent within a class. Equal answers are fitted once."""

    k: int = 2
    starts: int = 20
    tolerance: float = 1e-10

    needs = Needs(kinds=CATEGORICAL, complete=False, weights="refused")

    def check(self) -> None:
        require_count("k", self.k)
        require_count("starts", self.starts)
        require(self.tolerance > 0, "tolerance must be positive.")

    def partition(self, data: Table, seed: int) -> Mixture:
        codes = np.nan_to_num(data.values, nan=-1).astype(np.int16)
        keys = codes.view(f"V{codes.shape[1] * codes.itemsize}").ravel()
        _, rows, counts = np.unique(keys, return_index=True, return_counts=True)
        if len(rows) < self.k:
            raise too_few_distinct(self.k)
        items = (data.values[rows], np.arange(len(data.schema)), level_counts(data.schema))
        em = EM([CategoricalEmission(*items)], counts.astype(float))
        memberships = random_starts(len(rows), self.k, self.starts, np.random.default_rng(seed))
        state, recurrences = em.converge(em.step(memberships), self.starts, self.tolerance)
        # The criteria are defined at the maximum, which the pseudo-count keeps the model just off.
        exact = replace(em, emissions=[CategoricalEmission(*items, pseudo_count=1e-12)])
        peak, _ = exact.converge(exact.step(state.posterior), 1, self.tolerance)
        return Mixture.from_state(replace(state, log_likelihood=peak.log_likelihood), recurrences)
