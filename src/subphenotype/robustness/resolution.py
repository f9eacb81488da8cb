"""How clusters split and merge as the resolution rises."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from subphenotype.core.model import Model
from subphenotype.metrics.agreement import Contingency
from subphenotype.robustness.candidates import Candidate


def resolution_sweep(candidates: Sequence[Candidate], through: Model | None = None) -> list[Model]:
    """The models that differ only in ``gamma``, by rising gamma; none if it did not vary.

    Where other settings vary too, they are those of ``through``, or else of the first.
    """
    models = [c.model for c in candidates if c.model and "gamma" in c.method.settings]
    anchors = [m for m in (through, *models) if m and "gamma" in m.method.settings]
    sweep = [
        m for m in models if m.method.with_settings(gamma=gamma_of(anchors[0])) == anchors[0].method
    ]
    return sorted(sweep, key=gamma_of) if len(sweep) > 1 else []


def gamma_of(model: Model) -> float:
    return model.method.settings["gamma"]


def flows(sweep: Sequence[Model]) -> pd.DataFrame:
    """How many patients go from each cluster to each cluster at the next gamma."""
    rows = []
    for model, following in pairwise(sweep):
        counts = Contingency.of(model.labels, following.labels).counts
        rows += [
            (gamma_of(model), model.k, a, gamma_of(following), following.k, b, counts[a, b])
            for a, b in np.argwhere(counts)
        ]
    names = ["gamma", "k", "cluster", "next_gamma", "next_k", "next_cluster", "n"]
    return pd.DataFrame(rows, columns=names)
