"""The runs behind a consensus, for several k at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from subphenotype.core.arrays import UNASSIGNED, among
from subphenotype.core.data import Data
from subphenotype.core.errors import require
from subphenotype.core.executor import Failure, tolerant
from subphenotype.core.method import Method
from subphenotype.core.runs import Run, Runs
from subphenotype.core.sweep import Ks
from subphenotype.core.table import Table
from subphenotype.robustness.perturbations import LeaveOut, Subsample
from subphenotype.robustness.refit import Perturbation, Trial, refit_each


@dataclass(frozen=True)
class Poll(Perturbation):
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

    def alter(self, trial: Trial, position: int) -> Trial:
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

        def carry_out(trial: Trial) -> list[Run | Failure]:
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


def _own(method: Method, ks: Ks) -> Ks:
    """A method that finds k itself gives the same run for every k."""
    return ks if "k" in method.settings else [None] * len(ks)
