"""Patients unlike anyone else. Each would be a tight cluster of one, so the test omits them."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtri

from subphenotype.core.arrays import BoolArray
from subphenotype.core.schema import MEASURED
from subphenotype.core.table import Table
from subphenotype.transforms.prepare import prepared_points
from subphenotype.transforms.spectrum import spectrum

_TAIL = 0.001
_NEIGHBOUR = 4  # five patients close together are a small group, not strays
_ISOLATED = 1.5  # times the usual distance to that neighbour
_ALONE = 0.65  # times the distance to the centre; a small, far group is nearer to itself
_MOST_SHARE = 0.05
_RIDGE = 0.05


def strays(tamed: Table) -> BoolArray:
    """Who is both far from the centre and far from their neighbours, in the measurements."""
    found = np.zeros(len(tamed), dtype=bool)
    measured = tamed.schema.of_kind(MEASURED)
    if not measured.any():
        return found
    scores, variances = spectrum(prepared_points(tamed.select(measured)))
    # With few patients per column whitening would put everyone at one distance, so it is damped.
    damped = variances + (_RIDGE + 5 * measured.sum() / len(tamed)) * variances.mean()
    white = scores / np.sqrt(damped)
    radii = np.einsum("ij,ij->i", white, white)
    freedom = np.sum(variances / damped) ** 2 / np.sum((variances / damped) ** 2)
    far = np.flatnonzero(radii > np.median(radii) * chdtri(freedom, _TAIL) / chdtri(freedom, 0.5))
    usual = np.arange(0, len(white), -(-len(white) // 200))
    reach = np.partition(cdist(white[np.r_[far, usual]], white), _NEIGHBOUR)[:, _NEIGHBOUR]
    bar = np.maximum(_ISOLATED * np.median(reach[len(far) :]), _ALONE * np.sqrt(radii[far]))
    lonely = far[reach[: len(far)] > bar]
    found[lonely[np.argsort(-radii[lonely])][: int(_MOST_SHARE * len(tamed))]] = True
    return found
