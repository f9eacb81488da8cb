"""A consensus partition with the runs behind it, and its rule for new patients."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

import numpy as np

from subphenotype.cluster.by_distance import ByDistance
from subphenotype.cluster.mean_trajectories import MeanTrajectories
from subphenotype.cluster.members import members_rule
from subphenotype.cluster.warped import ByWarping
from subphenotype.core.arrays import UNASSIGNED, IntArray, among
from subphenotype.core.data import Data
from subphenotype.core.errors import require
from subphenotype.core.method import Method
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.runs import Runs
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.robustness.consensus.votes import Tally, Votes
from subphenotype.transforms.chain import Chain
from subphenotype.transforms.distances import pairwise
from subphenotype.transforms.pipeline import Clusterer, Pipeline
from subphenotype.transforms.transform import Mapping, Quantizer


@dataclass(frozen=True, eq=False)
class Accord:
    """The ``runs`` on some ``rows`` of a cohort of ``patients``, and the ``labels`` they agree on.

    ``resampled`` says whether the runs were on subsamples.
    """

    runs: Runs
    labels: IntArray
    rows: IntArray
    patients: int
    resampled: bool

    @property
    def everyone(self) -> IntArray:
        """The whole cohort's labels; -1 for a patient that no run sampled."""
        return among(self.labels, self.rows, self.patients)

    def in_input_order(self, order: IntArray) -> Self:
        """The same accord, where the patient at place ``i`` is now at ``order[i]``."""
        rows, places = np.unique(order[self.rows], return_inverse=True)
        runs, labels = self.runs.among(places, len(rows)), among(self.labels, places, len(rows))
        return replace(self, runs=runs, labels=labels, rows=rows)

    @cached_property
    def tally(self) -> Tally:
        return Votes(self.runs.labels).tally(self.labels)


@dataclass(frozen=True, eq=False)
class Agreed(Chain):
    """A consensus's rule. The runs stay with it until it is saved or shared."""

    accord: Accord | None = field(default=None, metadata={"saved": False})

    def in_input_order(self, order: IntArray) -> Self:
        accord = self.accord and self.accord.in_input_order(order)
        return replace(super().in_input_order(order), accord=accord)

    def own_refits(self, training: IntArray) -> Runs | None:
        if self.accord is None or not self.accord.resampled:
            return None
        placed = np.flatnonzero(training != UNASSIGNED)
        return self.accord.runs.among(placed[self.accord.rows], len(training))

    def measure(self, data: Data, labels: IntArray) -> dict[str, float]:
        metrics = super().measure(data, labels)
        if self.accord is None:
            return metrics
        tally = self.accord.tally
        own = {"pac": tally.pac, "cdf_area": tally.area}
        own["cluster_consensus"] = float(np.fmin.reduce(tally.clusters))
        return metrics | {name: value for name, value in own.items() if np.isfinite(value)}

    def without_patients(self, data: Data, labels: IntArray) -> Chain:
        return Chain(self.mappings, self.last).without_patients(data, labels)


def accord_rule(accord: Accord, method: Method, data: Data, seed: int) -> Agreed:
    """Nearest members, among the patients as ``method`` prepares and compares them.

    For trajectories it is the nearest mean.
    """
    pipeline = Pipeline((), method) if isinstance(method, Clusterer) else method
    mappings: tuple[Mapping, ...] = ()
    seen: Any = data
    clusterer = None
    if isinstance(pipeline, Pipeline):
        clusterer, learned = pipeline.clusterer, pipeline.prepare(data, seed)[0]
        mappings = tuple(takewhile(lambda mapping: not isinstance(mapping, Quantizer), learned))
    for mapping in mappings:
        seen = mapping.apply(seen)
    if isinstance(seen, Trajectories):
        judged = clusterer.judge(seen, accord.everyone) if isinstance(clusterer, ByWarping) else {}
        return Agreed(mappings, MeanTrajectories.of(seen, accord.everyone, judged), accord)
    pairs, labels = _compared(seen, clusterer), accord.everyone
    metrics = clusterer.judge(pairs, labels) if isinstance(clusterer, ByDistance) else {}
    return Agreed(mappings, members_rule(pairs, labels, metrics), accord)


def _compared(seen: Any, clusterer: Clusterer | None) -> Pairwise:
    if isinstance(seen, Pairwise):
        return seen
    require(isinstance(seen, Table), "A consensus needs a table, or distances between patients.")
    if isinstance(clusterer, ByDistance):
        return clusterer.compared(seen)
    if clusterer and clusterer.needs.complete:
        return pairwise(seen, clusterer.settings.get("distance", "euclidean"))
    return pairwise(seen, "gower")  # a likelihood takes gaps and categories as they are
