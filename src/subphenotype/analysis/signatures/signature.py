"""The smallest set of variables that predicts some labels, and a model that transfers them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from subphenotype.analysis.base import Analysis, Clustering
from subphenotype.analysis.classifier import balanced_accuracy
from subphenotype.analysis.signatures.selection import Candidates, Selection, fbed, widened
from subphenotype.cluster.transfer import GivenLabels, Transfer
from subphenotype.core.arrays import NOISE, UNASSIGNED, BoolArray, FloatArray, IntArray
from subphenotype.core.errors import InputError, listing
from subphenotype.core.executor import run, serial_blas
from subphenotype.core.privacy import MIN_POOLED
from subphenotype.data.eligibility import placeable
from subphenotype.data.roles import as_texts
from subphenotype.data.table import Table
from subphenotype.model.base import Model
from subphenotype.model.partition import Partition
from subphenotype.model.placing import PERCENTILES
from subphenotype.model.training import Training
from subphenotype.preprocessing.prepare import Encode

NEIGHBOURS = (1, 3, 5, 7, 11, 15, 21, 31)

MAX_PATIENTS = 5000
_MAX_RELABELLED = 20_000


def signature(
    cohort: Table | pd.DataFrame,
    labels: Any,
    *,
    exclude: Sequence[str] | str = (),
    seed: int = 0,
    jobs: int | None = None,
) -> "Signature":
    """Find the few variables that predict ``labels``, and a model that gives new patients theirs.

    Parameters
    ----------
    cohort : Table or DataFrame
        The patients.
    labels : Model, Solution, array-like of shape (patients,) or str
        A fitted model, a study's solution, a label for each patient, or the column that holds them.
    exclude : str or sequence of str, optional
        Names or globs of the variables that may not be chosen, such as costly ones.
    seed : int, default 0
        Seeds every random step.
    jobs : int, optional
        How many tasks run at once. By default one for each core.

    Returns
    -------
    Signature
        With the ``variables``, their held-out ``accuracy``, a ``model`` that assigns new patients,
        and its ``shareable`` surrogate, which holds no patient's row.

    References
    ----------
    Borboudakis G, Tsamardinos I (2019). Forward-backward selection with early dropping. Journal
    of Machine Learning Research 20(8), 1-39.

    Examples
    --------
    >>> import subphenotype as sub
    >>> frame = sub.datasets.without_subgroups("skewed", n=200, p=5).frame
    >>> found = sub.signature(frame, np.where(frame["x2"] > frame["x2"].median(), 1, 2))
    >>> found.variables
    ('x2',)
    >>> found.model.assign(frame[["x2"]].quantile([0.1, 0.9])).labels.tolist()
    [2, 1]
    """
    clustering, barred = Clustering.of(cohort, labels, seed=seed, jobs=jobs), as_texts(exclude)
    return signature_of(clustering.keeping_columns(barred), barred)


def signature_of(clustering: Clustering, exclude: tuple[str, ...] = ()) -> "Signature":
    """The signature, from a sample of a large cohort."""
    with serial_blas():
        pool = Candidates.of(clustering, exclude, MAX_PATIENTS)
        folds, votes = _validated(clustering, pool, lambda pool, rows: fbed(pool, rows).variables)
        selection = fbed(pool, pool.trainings[0])
        variables = selection.variables
        model, shareable = (
            _models(clustering, pool, variables, votes) if variables else (None, None)
        )
        table = _tested(selection, folds)
    means = _means(pool, variables)
    return Signature(
        clustering.partition, table, means, votes, len(pool.table.schema), model, shareable
    )


def sturdiest_models(
    clustering: Clustering, exclude: tuple[str, ...], minimal: "Signature"
) -> tuple[Model, Model]:
    """A model and its surrogate on the :func:`widened` signature, unless that is clearly worse.

    Well-parted groups have a signature of one or two variables, which a new patient may lack.
    """
    pool = Candidates.of(clustering, exclude, MAX_PATIENTS)
    _, votes = _validated(clustering, pool, widened)
    own, rival = (len(pool.classes) - each.right.sum() for each in (votes, minimal.votes))
    if minimal.variables and own - rival > np.sqrt(own + rival):  # a standard error
        return minimal.model, minimal.shareable
    return _models(clustering, pool, widened(pool, pool.trainings[0]), votes)


@dataclass(frozen=True, eq=False)
class HeldOutVotes:
    """The votes on held-out patients. Those whom ``assign`` would refuse are not among them.

    Attributes
    ----------
    shares : ndarray of shape (``NEIGHBOURS``, patients, noise and clusters)
        .
    known : ndarray
        The label of a member identical to the patient, or -1.
    complete : ndarray
        Whether the patient has every variable of the signature.
    """

    labels: IntArray
    folds: IntArray
    complete: BoolArray
    known: IntArray
    shares: FloatArray

    @classmethod
    def of_fold(
        cls, pool: Candidates, rows: BoolArray, variables: list[int], k: int, seed: int
    ) -> Self:
        """Learn from ``rows`` and poll the others. With no variables, the sizes are the vote."""
        table, labels = pool.table.select(np.array(variables, int)), pool.clusters[pool.classes]
        held = ~rows & placeable(table, "use")
        if variables:
            rule = _transfer_of(pool, rows, variables, k, seed)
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
        """The classifier's best ``neighbours`` and ``recognises``."""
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


@dataclass(frozen=True, eq=False, repr=False)
class Signature(Analysis):
    """The variables that predict the labels. Every accuracy is on held-out patients.

    Attributes
    ----------
    table : DataFrame
        A row per variable, in order of entry: its likelihood-ratio test given the others, and the
        share of folds that chose it too.
    means : DataFrame
        Per cluster and term, the mean in standard deviations from the cohort's.
    transfer, surrogate : Model or None
        What ``model`` and ``shareable`` give, before any renaming.
    """

    table: pd.DataFrame
    means: pd.DataFrame
    votes: HeldOutVotes
    candidates: int
    transfer: Model | None
    surrogate: Model | None

    @property
    def variables(self) -> tuple[str, ...]:
        """The chosen variables, in order of entry."""
        return tuple(self.table["variable"])

    @property
    def model(self) -> Model:
        """Assigns new patients from the signature's columns alone. It holds patients' rows."""
        return _named(self.transfer, self.partition)

    @property
    def shareable(self) -> Model:
        """The row-free surrogate of ``model``."""
        return _named(self.surrogate, self.partition)

    @property
    def accuracy(self) -> float:
        """The held-out accuracy. Variables and neighbours were chosen without the patient."""
        return float(self.votes.right.mean())

    @property
    def summary(self) -> pd.DataFrame:
        """One row of every measure."""
        votes = self.votes
        right, tuned = pd.Series(votes.right), votes.table.query("chosen")
        row = {
            "variables": len(self.table),
            "candidates": self.candidates,
            "neighbours": votes.best[0],
            "n": len(right),
            "accuracy": self.accuracy,
            "balanced_accuracy": balanced_accuracy(votes.labels, votes.predicted),
            "auc": tuned["auc"].item(),
            "errors": int((~right).sum()),
            "n_incomplete": int((~votes.complete).sum()),
            "accuracy_complete": right[votes.complete].mean(),
            "accuracy_incomplete": right[~votes.complete].mean(),
            "largest_share": np.bincount(votes.labels).max() / len(right),
        }
        return pd.DataFrame([row])

    def tables(self) -> dict[str, pd.DataFrame]:
        pairs = pd.DataFrame({"cluster": self.votes.labels, "predicted": self.votes.predicted})
        confusion = pairs.value_counts().sort_index().reset_index(name="n")
        return {
            "signature": self.table,
            "signature_means": self.partition.labelled(self.means),
            "transfer": self.summary,
            "transfer_neighbours": self.votes.table,
            "transfer_confusion": self.partition.labelled(confusion),
        }

    def headline(self) -> str:
        if not self.variables:
            return f"None of {self.candidates:,} variables predicts the groups."
        return (
            f"The signature has {len(self.table)} of {self.candidates:,} variables: "
            f"{listing(self.table['title'], 10)}. From these, the nearest neighbours give "
            f"{self.accuracy:.1%} of held-out patients their group; naming the largest group "
            f"would give {self.summary['largest_share'].item():.1%}."
        )


def _transfer_of(
    pool: Candidates, rows: BoolArray, variables: list[int], k: int, seed: int
) -> Transfer:
    """A nearest-neighbour classifier, from the ``rows`` that have enough of the ``variables``."""
    table = pool.table.select(np.array(variables))
    rows = rows & placeable(table, "use")
    return Transfer.of(table.take(rows), pool.clusters[pool.classes[rows]], k, seed)


def _validated(
    clustering: Clustering, pool: Candidates, choose: Callable[[Candidates, BoolArray], list[int]]
) -> tuple[list[list[int]], HeldOutVotes]:
    """The variables chosen without each fold, and their votes on its patients."""
    k, seed = clustering.partition.k, clustering.seed

    def validate(rows: BoolArray) -> tuple[list[int], HeldOutVotes]:
        variables = choose(pool, rows)
        return variables, HeldOutVotes.of_fold(pool, rows, variables, k, seed)

    folds = run(validate, pool.trainings[1:], jobs=clustering.jobs, title="Selecting a signature")
    return [chosen for chosen, _ in folds], HeldOutVotes.joined([votes for _, votes in folds])


def _tested(selection: Selection, folds: list[list[int]]) -> pd.DataFrame:
    rows = []
    for at in selection.variables:
        column, test = selection.pool.table.schema.columns[at], selection.without(at)[0]
        chosen = np.mean([at in fold for fold in folds])
        rows.append((column.name, column.title, test.statistic, test.df, test.p_value, chosen))
    return pd.DataFrame(rows, columns=["variable", "title", "statistic", "df", "p_value", "folds"])


def _means(pool: Candidates, variables: list[int]) -> pd.DataFrame:
    """Each cluster's standardised mean of each term; empty where it has too few patients."""
    table, terms = pool.table.select(np.array(variables, int)), pool.terms_of(variables)
    values = np.where(
        np.isnan(pool.table.values[:, pool.source[terms]]), np.nan, pool.terms[terms].T
    )
    titles = [c.title for c in Encode().learn(table, 0).apply(table).schema] if variables else []
    groups = pd.DataFrame(values).groupby(pool.clusters[pool.classes])
    means = groups.mean().where(groups.count() >= MIN_POOLED)
    columns = {"cluster": np.repeat(pool.clusters, len(terms)), "term": titles * pool.k}
    return pd.DataFrame({**columns, "mean": means.to_numpy().ravel()})


def _models(
    clustering: Clustering, pool: Candidates, variables: list[int], votes: HeldOutVotes
) -> tuple[Model, Model]:
    """The exact model, whose ``labels`` are the given ones, and its surrogate."""
    k, labels, (neighbours, recognises) = clustering.partition.k, clustering.labels, votes.best
    rule = _transfer_of(pool, pool.trainings[0], variables, k, clustering.seed)
    rule = replace(rule, neighbours=neighbours, recognises=recognises)
    sample = pool.table.select(np.array(variables))
    training = Training.of(GivenLabels(), sample)
    placement = rule.place(sample.take(training.usable))
    accuracy = float(votes.right.mean())
    model = Model(
        method=GivenLabels(),
        seed=clustering.seed,
        schema=training.schema,
        rule=rule,
        numbers=np.arange(1, k + 1),
        sizes=clustering.partition.sizes,
        distances=np.percentile(placement.distance, PERCENTILES),
        metrics=rule.measure(sample, placement.labels) | {"transfer_accuracy": accuracy},
        training=np.where(training.usable, pool.clusters[pool.classes], UNASSIGNED),
        noise=int(np.sum(labels == NOISE)),
        placed=clustering.partition.sizes,
    ).with_training_summary(sample)
    # With these, the model knows its own cohort; placing a huge one would take too long.
    relabelled = model.label(clustering.features) if len(labels) <= _MAX_RELABELLED else None
    given: dict[str, Any] = {"training": labels.copy(), "relabelled": relabelled}
    return replace(model, **given), replace(model.without_patients(sample), **given)


def _named(model: Model | None, partition: Partition) -> Model:
    """The model with labels other than 1 to k as its names, so that ``assign`` writes them."""
    if model is None:
        raise InputError("No variable predicts these groups, so there is no model to transfer.")
    own = tuple(map(str, partition.own))
    if own and own != tuple(map(str, range(1, partition.k + 1))):
        with suppress(InputError):  # labels too long to be names
            return model.rename(dict(enumerate(own, 1)))
    return replace(model, names=partition.names)
