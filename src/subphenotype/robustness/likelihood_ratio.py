"""Whether a mixture needs its last component: the bootstrap likelihood-ratio test."""

from typing import cast

import numpy as np

from subphenotype.core.data import Data
from subphenotype.core.executor import Failure, spawn, tolerant
from subphenotype.core.model import Model
from subphenotype.core.significance import ALPHA
from subphenotype.mixture.fitted import Mixture, mixture_of
from subphenotype.transforms.chain import clusterers_view
from subphenotype.transforms.pipeline import Clusterer


def likelihood_ratio_test(
    model: Model, training: Data, bootstraps: int, seed: int
) -> dict[str, float]:
    """Test k components against k - 1 by the parametric bootstrap (McLachlan, 1987).

    Cohorts are drawn from the smaller mixture in the clusterer's own space, with the data's gaps.
    Drawing stops once significance is ruled out (Besag and Clifford, 1991). A draw that cannot be
    fitted is not counted. There is no result unless each cluster is one component.
    """
    mixture, clusterer = mixture_of(model), model.method.steps[-1]
    if not (mixture and isinstance(clusterer, Clusterer)):
        return {}
    if not 1 < mixture.k == len(mixture.shares) == clusterer.settings.get("k"):
        return {}
    larger = clusterer.with_settings(**mixture.chosen)
    smaller = larger.with_settings(k=mixture.k - 1)
    seen = clusterers_view(model, training)
    own, *seeds = spawn(seed, bootstraps + 1)
    null = _fit(smaller, seen, own)
    observed = max(2 * (mixture.log_likelihood - null.log_likelihood), 0.0)

    @tolerant
    def statistic(seed: int) -> float:
        drawn = null.simulate(seen, np.random.default_rng(seed))
        more, fewer = (_fit(each, drawn, seed).log_likelihood for each in (larger, smaller))
        return max(2 * (more - fewer), 0.0)

    settled = int(ALPHA * (bootstraps + 1)) + 1
    drawn = as_large = 0
    for value in map(statistic, seeds):
        if not isinstance(value, Failure):
            drawn += 1
            as_large += value >= observed
        if as_large == settled:
            break
    p_value = as_large / drawn if as_large == settled else (as_large + 1) / (drawn + 1)
    return {"blrt": observed, "blrt_p_value": p_value if drawn else np.nan, "bootstraps": drawn}


def _fit(clusterer: Clusterer, data: Data, seed: int) -> Mixture:
    return cast(Mixture, clusterer.partition(data, seed))
