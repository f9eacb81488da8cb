"""How many neighbours should vote, and how well they then place held-out patients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.clinical.signatures.pool import Pool
from subphenotype.cluster.transfer import Transfer
from subphenotype.core.arrays import UNASSIGNED, BoolArray, FloatArray, IntArray
from subphenotype.core.eligibility import placeable

NEIGHBOURS = (1, 3, 5, 7, 11, 15, 21, 31)


def transfer_of(pool: Pool, rows: BoolArray, variables: list[int], k: int, seed: int) -> Transfer:
    """The rule whose members are those of ``rows`` that have enough of the ``variables``."""
    table = pool.table.select(np.array(variables))
    rows = rows & placeable(table, "use")
    return Transfer.of(table.take(rows), pool.clusters[pool.classes[rows]], k, seed)


@dataclass(frozen=True, eq=False)
class HeldOutVotes:
    """The votes on held-out patients. Those whom ``assign`` would refuse are not among them.

    Attributes
    ----------
    shares : (``NEIGHBOURS``, patients, noise and clusters).
    known : the label of a member identical to the patient, or -1.
    complete : whether the patient has every variable of the signature.
    """

    labels: IntArray
    folds: IntArray
    complete: BoolArray
    known: IntArray
    shares: FloatArray

    @classmethod
    def of_fold(cls, pool: Pool, rows: BoolArray, variables: list[int], k: int, seed: int) -> Self:
        """Learn from ``rows`` and poll the others. With no variables, the sizes are the vote."""
        table, labels = pool.table.select(np.array(variables, int)), pool.clusters[pool.classes]
        held = ~rows & placeable(table, "use")
        if variables:
            rule = transfer_of(pool, rows, variables, k, seed)
            shares, known, _ = rule.poll(table.take(held), NEIGHBOURS)
        else:
            sizes = np.bincount(labels[rows], minlength=k + 1) / rows.sum()
            shares = np.tile(sizes, (len(NEIGHBOURS), held.sum(), 1))
            known = np.full(held.sum(), UNASSIGNED)
        return cls(labels[held], pool.folds[held], placeable(table, "drop")[held], known, shares)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        names = ("labels", "folds", "complete", "known")
        each = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**each, shares=np.concatenate([part.shares for part in parts], axis=1))

    @cached_property
    def best(self) -> tuple[int, bool]:
        """The rule's ``neighbours`` and ``recognises``."""
        plain, at = divmod(self._best_among(np.ones(len(self.labels), bool)), len(NEIGHBOURS))
        return NEIGHBOURS[at], not plain

    @cached_property
    def predicted(self) -> IntArray:
        """Each patient's label under the settings that did best on the other folds."""
        chosen = [self._best_among(self.folds != fold) for fold in range(self.folds.max() + 1)]
        return self._answers[np.array(chosen)[self.folds], np.arange(len(self.labels))]

    @property
    def right(self) -> BoolArray:
        return np.equal(self.predicted, self.labels)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per number of neighbours. The AUC is each cluster's against the rest, averaged."""
        answers = np.split(self._answers, 2)[not self.best[1]]
        errors = (answers != self.labels).sum(axis=1)
        columns = {"accuracy": 1 - errors / len(self.labels), "auc": self._auc, "errors": errors}
        table = pd.DataFrame({"neighbours": NEIGHBOURS, **columns, "n": len(self.labels)})
        return table.assign(chosen=table["neighbours"] == self.best[0])

    @property
    def _auc(self) -> FloatArray:
        areas = []
        for label in np.unique(self.labels):
            own = self.labels == label
            ranks = pd.DataFrame(self.shares[:, :, label].T).rank().to_numpy()
            areas.append((ranks[own].mean(axis=0) - (own.sum() + 1) / 2) / max((~own).sum(), 1))
        return np.mean(areas, axis=0)

    @cached_property
    def _answers(self) -> IntArray:
        """(settings, patients): each neighbourhood's label with recognition, then without."""
        voted = self.shares.argmax(axis=2)
        return np.vstack([np.where(self.known == UNASSIGNED, voted, self.known), voted])

    def _best_among(self, rows: BoolArray) -> int:
        """Ties go to recognition, then to the better Brier score.

        For that each poll has one undecided voter, or a lone neighbour, ever sure, would win.
        """
        errors = (self._answers != self.labels)[:, rows].sum(axis=1)
        truth = self.labels[rows, None] == np.arange(self.shares.shape[2])
        voters = np.array(NEIGHBOURS)[:, None, None]
        shares = (voters * self.shares[:, rows] + 1 / truth.shape[1]) / (voters + 1)
        brier = ((shares - truth) ** 2).sum(axis=(1, 2))
        return int(np.lexsort((np.tile(brier, 2), np.repeat([0, 1], len(brier)), errors))[0])
