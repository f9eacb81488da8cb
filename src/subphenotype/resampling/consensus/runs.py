"""The runs behind a consensus, and how it places new patients."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, Self, cast

import numpy as np

from subphenotype.cluster.by_distance import ByDistance
from subphenotype.cluster.dtw import ByWarping
from subphenotype.cluster.mean_trajectories import MeanTrajectories
from subphenotype.cluster.members import members_rule
from subphenotype.core.arrays import UNASSIGNED, IntArray, among
from subphenotype.core.errors import require
from subphenotype.core.executor import Failure, tolerant
from subphenotype.data.base import Data
from subphenotype.data.pairwise import Pairwise
from subphenotype.data.table import Table
from subphenotype.data.trajectories import Trajectories
from subphenotype.model.base import Method
from subphenotype.model.clusterer import Ks, Run, Runs
from subphenotype.preprocessing.chain import Chain
from subphenotype.preprocessing.distances import pairwise
from subphenotype.preprocessing.pipeline import Clusterer, Pipeline
from subphenotype.preprocessing.transform import FittedTransform, Quantizer
from subphenotype.resampling.consensus.votes import VoteCounts, Votes
from subphenotype.resampling.refit import LeaveOut, Perturbation, Refit, Subsample, refit_each


@dataclass(frozen=True)
class ConsensusSweep(Perturbation):
    """Runs that take each of ``methods`` on each of ``feature_sets`` in turn, equally often.

    Each has its own seed and, unless ``fraction`` is 1, its own subsample. They take the
    table's imputations in turn too, if ``imputations`` says how many it has.
    """

    methods: Sequence[Method]
    feature_sets: Sequence[Sequence[str]]
    fraction: float
    repeats: int
    imputations: int = 0

    def names(self, data: Data) -> list[str]:
        if self.feature_sets:
            require(isinstance(data, Table), "Feature sets need a table of features.")
            self._columns(cast(Table, data))
        if self.fraction < 1:
            Subsample(self.fraction).names(data)
        turn = len(self.methods) * max(len(self.feature_sets), 1)
        count = max(self.repeats, self.imputations)
        return [str(at + 1) for at in range(-(-count // turn) * turn)]

    def alter(self, trial: Refit, position: int) -> Refit:
        turn, method = divmod(position, len(self.methods))
        trial = replace(trial, method=self.methods[method])
        if self.imputations:
            table = cast(Table, trial.data).completed(position)
            trial = replace(trial, data=table, method=trial.method.only_for(table))
        if self.feature_sets:
            table = cast(Table, trial.data)
            columns = self._columns(table)[turn % len(self.feature_sets)]
            trial = replace(trial, data=table.select(np.array(columns)))
        return Subsample(self.fraction).alter(trial, position) if self.fraction < 1 else trial

    def runs(self, data: Data, ks: Ks, seed: int, jobs: int | None) -> list[Runs]:
        """For each k, labels of the sampled patients alone. Every k has the same subsamples."""
        shared = {}
        only_seeds_differ = self.fraction == 1 and not (self.feature_sets or self.imputations)
        if only_seeds_differ:
            shared = {id(m): m.sweep(data, _own(m, ks), seed) for m in self.methods}

        def carry_out(trial: Refit) -> list[Run | Failure]:
            method, sampled = trial.method, trial.sampled
            sampled &= method.can_place(trial.data)
            sweep = shared.get(id(method))
            sweep = sweep or method.sweep(trial.data.take(sampled), _own(method, ks), trial.seed)

            def at(k: int | None) -> Run:
                labels = among(sweep.labels(k, trial.seed), sampled, len(data))
                return Run.pack(labels, labels != UNASSIGNED)

            outcomes = {k: tolerant(at)(k) for k in set(_own(method, ks))}
            return [outcomes[k] for k in _own(method, ks)]

        return refit_each(self.methods[0], data, self, carry_out, len(ks), seed, jobs)

    def _columns(self, table: Table) -> list[Sequence[int]]:
        named = {str(at): names for at, names in enumerate(self.feature_sets, 1)}
        return list(LeaveOut.of(table.schema, named).blocks.values())


@dataclass(frozen=True, eq=False)
class ConsensusRuns:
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
        """The same runs, where the patient at place ``i`` is now at ``order[i]``."""
        rows, places = np.unique(order[self.rows], return_inverse=True)
        runs, labels = self.runs.among(places, len(rows)), among(self.labels, places, len(rows))
        return replace(self, runs=runs, labels=labels, rows=rows)

    @cached_property
    def tally(self) -> VoteCounts:
        return Votes(self.runs.labels).tally(self.labels)


@dataclass(frozen=True, eq=False)
class FittedConsensus(Chain):
    """A fitted consensus. The runs stay with it until it is saved or shared."""

    consensus_runs: ConsensusRuns | None = field(default=None, metadata={"saved": False})

    def in_input_order(self, order: IntArray) -> Self:
        consensus_runs = self.consensus_runs and self.consensus_runs.in_input_order(order)
        return replace(super().in_input_order(order), consensus_runs=consensus_runs)

    def own_refits(self, training: IntArray) -> Runs | None:
        if self.consensus_runs is None or not self.consensus_runs.resampled:
            return None
        placed = np.flatnonzero(training != UNASSIGNED)
        return self.consensus_runs.runs.among(placed[self.consensus_runs.rows], len(training))

    def measure(self, data: Data, labels: IntArray) -> dict[str, float]:
        metrics = super().measure(data, labels)
        if self.consensus_runs is None:
            return metrics
        tally = self.consensus_runs.tally
        own = {"pac": tally.pac, "cdf_area": tally.area}
        own["cluster_consensus"] = float(np.fmin.reduce(tally.clusters))
        return metrics | {name: value for name, value in own.items() if np.isfinite(value)}

    def without_patients(self, data: Data, labels: IntArray) -> Chain:
        return Chain(self.mappings, self.last).without_patients(data, labels)


def fitted_consensus(
    consensus_runs: ConsensusRuns, method: Method, data: Data, seed: int
) -> FittedConsensus:
    """Place patients by their nearest members, as ``method`` prepares and compares them.

    For trajectories it is the nearest mean.
    """
    pipeline = Pipeline((), method) if isinstance(method, Clusterer) else method
    mappings: tuple[FittedTransform, ...] = ()
    seen: Any = data
    clusterer = None
    if isinstance(pipeline, Pipeline):
        clusterer, learned = pipeline.clusterer, pipeline.prepare(data, seed)[0]
        mappings = tuple(takewhile(lambda fitted: not isinstance(fitted, Quantizer), learned))
    for fitted in mappings:
        seen = fitted.apply(seen)
    labels = consensus_runs.everyone
    if isinstance(seen, Trajectories):
        metrics = clusterer.judge(seen, labels) if isinstance(clusterer, ByWarping) else {}
        return FittedConsensus(mappings, MeanTrajectories.of(seen, labels, metrics), consensus_runs)
    pairs = _compared(seen, clusterer)
    metrics = clusterer.judge(pairs, labels) if isinstance(clusterer, ByDistance) else {}
    return FittedConsensus(mappings, members_rule(pairs, labels, metrics), consensus_runs)


def _own(method: Method, ks: Ks) -> Ks:
    """A method that finds k itself gives the same run for every k."""
    return ks if "k" in method.settings else [None] * len(ks)


def _compared(seen: Any, clusterer: Clusterer | None) -> Pairwise:
    if isinstance(seen, Pairwise):
        return seen
    require(isinstance(seen, Table), "A consensus needs a table, or distances between patients.")
    if isinstance(clusterer, ByDistance):
        return clusterer.compared(seen)
    if clusterer and clusterer.needs.complete:
        return pairwise(seen, clusterer.settings.get("distance", "euclidean"))
    return pairwise(seen, "gower")  # a likelihood takes missing values and categories as they are
