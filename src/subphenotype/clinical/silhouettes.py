"""How well patients sit in their clusters, in the space where the clusters were found."""

import numpy as np
import pandas as pd

from subphenotype.clinical.parameters import chain_of
from subphenotype.cluster.kmeans import Centres
from subphenotype.cluster.medoids import NearestExemplar, as_pairwise
from subphenotype.core.arrays import NOISE, sample_rows
from subphenotype.core.model import Model
from subphenotype.core.table import Table
from subphenotype.metrics.pooling import pooled_bands
from subphenotype.metrics.validity import silhouette_widths
from subphenotype.transforms.distances import pairwise

MOST_PATIENTS = 1500
_MOST_CELLS = 600_000
_FEW_PATIENTS = 300


def silhouette_bands(model: Model, cohort: Table) -> pd.DataFrame:
    """Pooled silhouette widths of the training cohort; none unless the rule is a nearest centre."""
    chain = chain_of(model)
    if not isinstance(chain.last, Centres | NearestExemplar):
        return pd.DataFrame()
    rows = np.flatnonzero(model.labels > NOISE)
    most = int(np.clip(_MOST_CELLS // len(cohort.schema), _FEW_PATIENTS, MOST_PATIENTS))
    rows = rows[sample_rows(len(rows), most, np.random.default_rng(model.seed))]
    seen, labels = chain.transform(cohort.take(rows)), model.labels[rows]
    if isinstance(chain.last, Centres):
        seen = pairwise(seen, chain.last.distance)
    return pooled_bands(silhouette_widths(as_pairwise(seen).square, labels), labels)
