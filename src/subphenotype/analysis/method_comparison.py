"""Methods for trajectories side by side, and how soon a patient's cluster is known."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from subphenotype.analysis.profiles.courses import mean_courses
from subphenotype.cluster.mean_trajectories import MeanTrajectories
from subphenotype.core.arrays import NOISE, UNASSIGNED, FloatArray, IntArray, sample_rows
from subphenotype.core.errors import require
from subphenotype.core.result import Result
from subphenotype.data.nesting import units_of
from subphenotype.data.trajectories import Trajectories
from subphenotype.metrics.agreement import Contingency, match_labels
from subphenotype.metrics.validity import dispersion_indices
from subphenotype.model.base import Model
from subphenotype.model.partition import Partition
from subphenotype.preprocessing.scaling import Standardize
from subphenotype.resampling.agreement import Agreement, agreement
from subphenotype.stats.intervals import critical
from subphenotype.stats.multiplicity import as_tests

MAX_SPANS = 12
MAX_PATIENTS = 20_000

_MAX_TIMES = 100


def compare_methods(
    cohort: Trajectories, models: Iterable[Model] | Mapping[str, Model], seed: int = 0
) -> "MethodComparison":
    """Compare models of the same trajectories, which should have the same number of clusters.

    Parameters
    ----------
    cohort : Trajectories
        The patients whom the models place.
    models : iterable of Model, or dict of str to Model
        Fitted models of trajectories. The others' clusters are matched to those of the first.
    seed : int, default 0
        Seeds the permutation tests of agreement.

    Returns
    -------
    MethodComparison
        With the ``agreements`` of each pair, a ``table`` of errors, their ``error_tests``,
        ``davies_bouldin`` over time, and how ``early`` each method knows a patient's cluster.

    Examples
    --------
    >>> import subphenotype as sub
    >>> records = sub.datasets.sepsis_vitals(150, separation=2).frame
    >>> vitals = sub.read_trajectories(records, id="patient", time="hour", window="0:8")
    >>> models = [sub.method(name, k=4).fit(vitals) for name in ("gbtm", "dtw-pam")]
    >>> sub.compare_methods(vitals, models).agreements["gbtm-4", "dtw-pam-4"].percent
    100.0
    """
    require(isinstance(cohort, Trajectories), "compare_methods needs trajectories.")
    given = list(models.values() if isinstance(models, Mapping) else models)
    require(
        given and all(isinstance(m, Model) and m.takes is Trajectories for m in given),
        "Pass a list of models of trajectories, such as method('gbtm', k=4).fit(cohort).",
    )
    names = list(models) if isinstance(models, Mapping) else [m.name for m in given]
    require(
        len(set(names)) == len(names), "Two models have one name.", "Pass a dict that names them."
    )
    labels = [Partition.of(model, cohort).labels for model in given]
    placed = np.min(labels, axis=0) > NOISE
    require(placed.sum() > 1, "These models place fewer than two patients in common.")
    own = {name: each[placed] for name, each in zip(names, labels, strict=True)}
    return MethodComparison(cohort.take(placed), dict(zip(names, given, strict=True)), own, seed)


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison(Result):
    """Solutions by name, on the patients whom they all place.

    In every table ``cluster`` is a solution's own number, and ``matched`` that of its partner in
    the first solution, whose colour it takes. Errors and indices are on standardised channels,
    with binned readings carried forward and backward.
    """

    cohort: Trajectories
    models: dict[str, Model]
    labels: dict[str, IntArray]
    seed: int = 0

    @property
    def first(self) -> str:
        """The name of the solution that the others are matched to."""
        return next(iter(self.models))

    @cached_property
    def matched(self) -> dict[str, IntArray]:
        """Each solution's labels, in the numbers of the first."""
        reference = self.labels[self.first]
        return {name: match_labels(reference, own) for name, own in self.labels.items()}

    @property
    def titles(self) -> tuple[str, ...]:
        """What figures call the matched clusters, of which some may have no partner."""
        titles = self.models[self.first].titles
        spare = range(len(titles), max(own.max() for own in self.matched.values()))
        return (*titles, *(f"Unmatched {at + 1}" for at in spare))

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """Per solution and cluster: its partner and its size."""
        return self._stacked(
            pd.DataFrame({"cluster": own, "matched": self.matched[name]})
            .value_counts(sort=False)
            .sort_index()
            .reset_index(name="n")
            for name, own in self.labels.items()
        )

    def with_model(self, name: str, model: Model) -> "MethodComparison":
        """The comparison with a renamed copy of a solution's model, if it has that solution."""
        return replace(self, models=self.models | {name: model}) if name in self.models else self

    def partners(self, name: str) -> dict[int, int]:
        """For each cluster of one solution, its matched number."""
        own = self.clusters[self.clusters["solution"] == name]
        return dict(zip(own["cluster"], own["matched"], strict=True))

    @cached_property
    def agreements(self) -> dict[tuple[str, str], Agreement]:
        """Every pair of solutions, in matched numbers."""
        return {pair: self._agreement(*pair) for pair in combinations(self.models, 2)}

    @cached_property
    def table(self) -> pd.DataFrame:
        """Per solution: its mean squared error, and the share nearer to another cluster's mean."""
        indices = self.davies_bouldin.groupby("solution")["davies_bouldin"].mean()
        return pd.DataFrame(
            {
                "solution": name,
                "k": self.models[name].k,
                "squared_error": self._own_errors[name].mean(),
                "davies_bouldin": indices[name],
                "relabelled": np.mean(errors.argmin(axis=1) + 1 != self.labels[name]),
            }
            for name, errors in self._errors.items()
        )

    @cached_property
    def error_tests(self) -> pd.DataFrame:
        """Per pair: the paired t test of each patient's squared error, less that in the other."""
        errors = pd.DataFrame(self._own_errors).groupby(units_of(self.cohort)).mean()
        rows = [
            {"solution": a, "other": b, **_paired_test((errors[a] - errors[b]).to_numpy())}
            for a, b in combinations(errors, 2)
        ]
        if not rows:
            return pd.DataFrame()
        tests = as_tests(pd.DataFrame(rows).assign(analysis="squared_error"))
        return tests[[*rows[0], "p_adjusted"]]

    @cached_property
    def davies_bouldin(self) -> pd.DataFrame:
        """Per solution and time: the index of the patients' values then. Lower is better."""
        scaled, times = self._scaled, self.cohort.step_times
        values = scaled.filled * np.sqrt(scaled.schema.weights)
        # At exact times, only those who came to a visit count in it.
        present = ~np.isnan(values if scaled.schema.is_binned else scaled.binned).all(axis=2)
        measured = np.unique(scaled.schema.step_of(scaled.times))
        steps = measured[_evenly(len(measured), _MAX_TIMES)]

        def at(step: int, labels: IntArray) -> float:
            own = np.where(present[:, step], labels, UNASSIGNED)
            return dispersion_indices(values[:, step], own).get("davies_bouldin", np.nan)

        return self._stacked(
            pd.DataFrame({"time": times[steps], "davies_bouldin": [at(s, own) for s in steps]})
            for own in self.labels.values()
        )

    @cached_property
    def early(self) -> pd.DataFrame:
        """Per solution, the table of :func:`early_agreement`."""
        return self._stacked(
            early_agreement(self.models[name], self.cohort, own)
            for name, own in self.labels.items()
        )

    @cached_property
    def courses(self) -> pd.DataFrame:
        """Per solution, the table of :func:`mean_courses`."""
        courses = self._stacked(mean_courses(self.cohort, own) for own in self.labels.values())
        return self.clusters.drop(columns="n").merge(courses)

    def tables(self) -> dict[str, pd.DataFrame]:
        pairs = self.agreements.items()
        tables = {
            "comparison": self.table,
            "matched_clusters": self.clusters,
            "agreement": _of_pairs({pair: each.summary for pair, each in pairs}),
            "crossings": _of_pairs({pair: self._crossing(*pair) for pair, _ in pairs}),
            "squared_error_tests": self.error_tests,
            "davies_bouldin": self.davies_bouldin,
            "early_assignment": self.early,
            "trajectories": self.courses,
        }
        return {name: table for name, table in tables.items() if len(table)}

    def headline(self) -> str:
        pairs = self.agreements.values()
        if not pairs:
            return (
                f"In {self.first}, {self.table['relabelled'][0]:.0%} of the patients are nearer to "
                "another cluster's mean trajectory than to their own."
            )
        return (
            f"The {len(self.models)} methods, in pairs, put "
            f"{_range_text([each.percent for each in pairs], 0)}% of the patients in matching "
            f"clusters (adjusted Rand index {_range_text([each.ari for each in pairs], 2)})."
        )

    @cached_property
    def _scaled(self) -> Any:
        cohort: Any = self.cohort
        return Standardize().learn(cohort, self.seed).apply(cohort)

    @cached_property
    def _errors(self) -> dict[str, FloatArray]:
        """(patients, clusters). Every method is judged by its clusters' means, not its curves."""
        return {
            name: MeanTrajectories.of(self._scaled, own, {}).errors(self._scaled)
            for name, own in self.labels.items()
        }

    @cached_property
    def _own_errors(self) -> dict[str, FloatArray]:
        rows = np.arange(len(self.cohort))
        return {name: each[rows, self.labels[name] - 1] for name, each in self._errors.items()}

    def _agreement(self, a: str, b: str) -> Agreement:
        """Tested in their own numbers, so that the permutations are those of :func:`agreement`."""
        own = agreement(self.labels[a], self.labels[b], groups=self.cohort.groups, seed=self.seed)
        first, second = (Partition(self.matched[n], len(self.titles), self.titles) for n in (a, b))
        return Agreement(first, second, Contingency.of(first.labels, second.labels), own.p_value)

    def _crossing(self, a: str, b: str) -> pd.DataFrame:
        counts = pd.crosstab(self.matched[a], self.matched[b]).stack()
        return counts.rename_axis(["matched", "other_matched"]).reset_index(name="n")

    def _stacked(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        joined = pd.concat(dict(zip(self.models, tables, strict=True)), names=["solution", None])
        return joined.reset_index("solution").reset_index(drop=True)


def early_agreement(model: Model, cohort: Trajectories, labels: IntArray) -> pd.DataFrame:
    """Assign the labelled patients from only the time ``seen`` so far, as ``until`` does.

    ``assigned`` is the share who have enough readings by then, and ``agreement`` the share of
    those who get their final label.
    """
    rows = np.flatnonzero(labels > NOISE)
    rows = rows[sample_rows(len(rows), MAX_PATIENTS, np.random.default_rng(model.seed))]
    sample, final, found = cohort.take(rows), labels[rows], []
    for span in _spans(sample):
        early = model.assign(sample, until=span).labels
        placed = early != UNASSIGNED
        agreement = np.mean(early[placed] == final[placed]) if placed.any() else np.nan
        found.append((span, placed.sum(), placed.mean(), agreement))
    return pd.DataFrame(found, columns=["seen", "n", "assigned", "agreement"])


def _evenly(count: int, most: int) -> IntArray:
    """At most ``most`` equally spaced positions among ``count``, ending with the last."""
    return np.arange(count - 1, -1, -math.ceil(count / most))[::-1]


def _spans(cohort: Trajectories) -> FloatArray:
    """The ends of the bins; or else equal parts of the window, or of the longest record."""
    plan, steps = cohort.schema.preparation, cohort.step_times
    if plan.bin:
        return np.round(steps - steps[0] + plan.bin, 9)[_evenly(len(steps), MAX_SPANS)]
    if plan.window:
        return np.linspace(0, np.ptp(plan.window), MAX_SPANS + 1)[1:]
    longest = np.max(cohort.times[cohort.offsets[1:] - 1] - cohort.times[cohort.offsets[:-1]])
    width = longest / (MAX_SPANS - 1) or 1.0
    # A round width, which also keeps one patient's length of follow-up out of the table.
    unit = 10 ** np.floor(np.log10(width))
    width = np.ceil(width / unit) * unit
    return np.round(width * np.arange(1, longest // width + 2), 9)


def _of_pairs(tables: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame()
    joined = pd.concat(tables, names=["solution", "other", None])
    return joined.reset_index(["solution", "other"]).reset_index(drop=True)


def _paired_test(differences: FloatArray) -> dict[str, float]:
    mean, df = differences.mean(), len(differences) - 1
    error = differences.std(ddof=1) / np.sqrt(df + 1)
    statistic, reach = mean / error if error > 1e-12 else 0.0, critical(df) * error
    return {
        "difference": mean,
        "lower": mean - reach,
        "upper": mean + reach,
        "statistic": statistic,
        "df": df,
        "p_value": 2 * stdtr(df, -abs(statistic)),
    }


def _range_text(values: list[float], places: int) -> str:
    return " to ".join(dict.fromkeys(f"{end:z.{places}f}" for end in (min(values), max(values))))
