"""How well patients sit in their clusters, in the space where the clusters were found."""

import numpy as np
import pandas as pd

from subphenotype.cluster.kmeans import Centres
from subphenotype.cluster.medoids import NearestExemplar, as_pairwise
from subphenotype.cluster.members import MemberRows, Members
from subphenotype.core.arrays import NOISE, IntArray, rows_afforded, sample_rows
from subphenotype.core.model import Model
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.table import Table
from subphenotype.metrics.pooling import pooled_bands
from subphenotype.metrics.validity import silhouette_widths
from subphenotype.robustness.coassignment import binned_means
from subphenotype.transforms.chain import chain_of
from subphenotype.transforms.distances import pairwise

MOST_PATIENTS = 1500
_MOST_CELLS = 600_000
_FEW_PATIENTS = 300


def silhouette_bands(model: Model, cohort: Table) -> pd.DataFrame:
    """Pooled silhouette widths of the training cohort; none unless the rule goes by distance."""
    if not isinstance(chain_of(model).last, Centres | NearestExemplar | Members):
        return pd.DataFrame()
    pairs, labels = _sample(model, cohort)
    return pooled_bands(silhouette_widths(pairs.square, labels), labels)


def ordered_matrix(model: Model, cohort: Table) -> pd.DataFrame:
    """The mean ``distance`` or ``similarity`` of bins of patients, by cluster and silhouette.

    There is none unless the method clustered those.
    """
    if not isinstance(chain_of(model).last, NearestExemplar | Members):
        return pd.DataFrame()
    pairs, labels = _sample(model, cohort)
    square = pairs.square
    table = binned_means(labels, silhouette_widths(square, labels), square)
    means = table.pop("mean")
    if pairs.ceiling is None:
        return table.assign(distance=means)
    return table.assign(similarity=pairs.ceiling - means)


def sample_size(cohort: Table) -> int:
    """The most patients that silhouettes and the ordered matrix rest on."""
    return rows_afforded(MOST_PATIENTS, len(cohort.schema), _FEW_PATIENTS, _MOST_CELLS)


def _sample(model: Model, cohort: Table) -> tuple[Pairwise, IntArray]:
    """Some clustered patients as the method compares them, and their labels."""
    chain, rows = chain_of(model), np.flatnonzero(model.labels > NOISE)
    rows = rows[sample_rows(len(rows), sample_size(cohort), np.random.default_rng(model.seed))]
    seen = chain.transform(cohort.take(rows).for_methods)
    if isinstance(chain.last, Centres):
        seen = pairwise(seen, chain.last.distance)
    elif isinstance(chain.last, MemberRows) and isinstance(seen, Table):
        seen = chain.last.distance.apply(seen)
    return as_pairwise(seen), model.labels[rows]
