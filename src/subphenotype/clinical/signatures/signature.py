"""The smallest set of variables that predicts some labels, and the model that transfers them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.clinical.signatures.pool import Pool
from subphenotype.clinical.signatures.selection import Selection, fbed, widened
from subphenotype.clinical.signatures.tuning import HeldOutVotes, transfer_of
from subphenotype.cluster.transfer import GivenLabels
from subphenotype.core.arrays import NOISE, UNASSIGNED, BoolArray
from subphenotype.core.errors import InputError, listing
from subphenotype.core.executor import run, serial_blas
from subphenotype.core.model import Model
from subphenotype.core.partition import Partition
from subphenotype.core.placing import PERCENTILES
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.core.roles import as_texts
from subphenotype.core.table import Table
from subphenotype.core.training import Training
from subphenotype.robustness.case import Analysis, Case
from subphenotype.robustness.classifier import balanced_accuracy
from subphenotype.transforms.prepare import Encode

MOST_PATIENTS = 5000
_MOST_RELABELLED = 20_000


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
    labels : a model, a study's solution, a label for each patient, or the column that holds them.
    exclude : names or globs of the variables that may not be chosen, such as costly ones.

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
    case, barred = Case.of(cohort, labels, seed=seed, jobs=jobs), as_texts(exclude)
    return signature_of(case.keeping_columns(barred), barred)


def signature_of(case: Case, exclude: tuple[str, ...] = ()) -> "Signature":
    """The signature, from a sample of a large cohort."""
    with serial_blas():
        pool = Pool.of(case, exclude, MOST_PATIENTS)
        folds, votes = _validated(case, pool, lambda pool, rows: fbed(pool, rows).variables)
        selection = fbed(pool, pool.trainings[0])
        variables = selection.variables
        model, shareable = _models(case, pool, variables, votes) if variables else (None, None)
        table = _tested(selection, folds)
    means = _means(pool, variables)
    return Signature(case.partition, table, means, votes, len(pool.table.schema), model, shareable)


def sturdiest_models(
    case: Case, exclude: tuple[str, ...], minimal: "Signature"
) -> tuple[Model, Model]:
    """A model and its surrogate on the :func:`widened` signature, unless that is clearly worse.

    Well-parted groups have a signature of one or two variables, which a new patient may lack.
    """
    pool = Pool.of(case, exclude, MOST_PATIENTS)
    _, votes = _validated(case, pool, widened)
    own, rival = (len(pool.classes) - each.right.sum() for each in (votes, minimal.votes))
    if minimal.variables and own - rival > np.sqrt(own + rival):  # a standard error
        return minimal.model, minimal.shareable
    return _models(case, pool, widened(pool, pool.trainings[0]), votes)


@dataclass(frozen=True, eq=False, repr=False)
class Signature(Analysis):
    """The variables that predict the labels. Every accuracy is on held-out patients.

    Attributes
    ----------
    table : a row per variable, in order of entry: its likelihood-ratio test given the others,
        and the share of folds that chose it too.
    means : per cluster and term, the mean in standard deviations from the cohort's.
    transfer, surrogate : what ``model`` and ``shareable`` give, before any renaming.
    """

    table: pd.DataFrame
    means: pd.DataFrame
    votes: HeldOutVotes
    candidates: int
    transfer: Model | None
    surrogate: Model | None

    @property
    def variables(self) -> tuple[str, ...]:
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
        """With the variables and the number of neighbours chosen without the patient."""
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


def _validated(
    case: Case, pool: Pool, choose: Callable[[Pool, BoolArray], list[int]]
) -> tuple[list[list[int]], HeldOutVotes]:
    """The variables chosen without each fold, and their votes on its patients."""
    k, seed = case.partition.k, case.seed

    def validate(rows: BoolArray) -> tuple[list[int], HeldOutVotes]:
        variables = choose(pool, rows)
        return variables, HeldOutVotes.of_fold(pool, rows, variables, k, seed)

    folds = run(validate, pool.trainings[1:], jobs=case.jobs, title="Selecting a signature")
    return [chosen for chosen, _ in folds], HeldOutVotes.joined([votes for _, votes in folds])


def _tested(selection: Selection, folds: list[list[int]]) -> pd.DataFrame:
    rows = []
    for at in selection.variables:
        column, test = selection.pool.table.schema.columns[at], selection.without(at)[0]
        chosen = np.mean([at in fold for fold in folds])
        rows.append((column.name, column.title, test.statistic, test.df, test.p_value, chosen))
    return pd.DataFrame(rows, columns=["variable", "title", "statistic", "df", "p_value", "folds"])


def _means(pool: Pool, variables: list[int]) -> pd.DataFrame:
    """A mean of too few patients is left empty."""
    table, terms = pool.table.select(np.array(variables, int)), pool.terms_of(variables)
    values = np.where(
        np.isnan(pool.table.values[:, pool.source[terms]]), np.nan, pool.terms[terms].T
    )
    titles = [c.title for c in Encode().learn(table, 0).apply(table).schema] if variables else []
    groups = pd.DataFrame(values).groupby(pool.clusters[pool.classes])
    means = groups.mean().where(groups.count() >= LEAST_POOLED)
    columns = {"cluster": np.repeat(pool.clusters, len(terms)), "term": titles * pool.k}
    return pd.DataFrame({**columns, "mean": means.to_numpy().ravel()})


def _models(
    case: Case, pool: Pool, variables: list[int], votes: HeldOutVotes
) -> tuple[Model, Model]:
    """The exact model, whose ``labels`` are the given ones, and its surrogate."""
    k, labels, (neighbours, recognises) = case.partition.k, case.labels, votes.best
    rule = transfer_of(pool, pool.trainings[0], variables, k, case.seed)
    rule = replace(rule, neighbours=neighbours, recognises=recognises)
    sample = pool.table.select(np.array(variables))
    training = Training.of(GivenLabels(), sample)
    placement = rule.place(sample.take(training.usable))
    accuracy = float(votes.right.mean())
    model = Model(
        method=GivenLabels(),
        seed=case.seed,
        schema=training.schema,
        rule=rule,
        numbers=np.arange(1, k + 1),
        sizes=case.partition.sizes,
        distances=np.percentile(placement.distance, PERCENTILES),
        metrics=rule.measure(sample, placement.labels) | {"transfer_accuracy": accuracy},
        training=np.where(training.usable, pool.clusters[pool.classes], UNASSIGNED),
        noise=int(np.sum(labels == NOISE)),
        placed=case.partition.sizes,
    ).portraying(sample)
    # With these, the model knows its own cohort; placing a huge one would take too long.
    relabelled = model.label(case.features) if len(labels) <= _MOST_RELABELLED else None
    given: dict[str, Any] = {"training": labels.copy(), "relabelled": relabelled}
    return replace(model, **given), replace(model.without_patients(sample), **given)


def _named(model: Model | None, partition: Partition) -> Model:
    """Labels other than 1 to k become the clusters' names, so that ``assign`` writes them."""
    if model is None:
        raise InputError("No variable predicts these groups, so there is no model to transfer.")
    own = tuple(map(str, partition.own))
    if own and own != tuple(map(str, range(1, partition.k + 1))):
        with suppress(InputError):  # labels too long to be names
            return model.rename(dict(enumerate(own, 1)))
    return replace(model, names=partition.names)
