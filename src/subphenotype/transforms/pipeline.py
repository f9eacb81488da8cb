"""Transforms and a clusterer, as one method."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from subphenotype.core.arrays import IntArray
from subphenotype.core.data import Data
from subphenotype.core.eligibility import Missing, placeable
from subphenotype.core.errors import InputError, quoted, require
from subphenotype.core.method import Method, require_choice
from subphenotype.core.model import Model
from subphenotype.core.pairwise import Pairwise
from subphenotype.core.rule import SURE_PROBABILITY, Placement, Rule
from subphenotype.core.schema import CATEGORICAL, Schema
from subphenotype.core.sweep import Ks, Sweep
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.transforms.impute import Impute, Imputer
from subphenotype.transforms.reduce import Projection
from subphenotype.transforms.scaling import Scaling, Standardize
from subphenotype.transforms.som import SOM, NodeMap
from subphenotype.transforms.transform import Mapping, Needs, Quantizer, Transform


class Clusterer(Method):
    """The last step of a pipeline. On its own, it is a pipeline with no transform."""

    needs: ClassVar[Needs] = Needs()

    @abstractmethod
    def partition(self, data: Any, seed: int) -> Rule:
        """Find clusters in data that meets ``needs``."""

    def partitions(self, data: Any, ks: Ks, seed: int) -> Sweep:
        """Do the part of :meth:`partition` that is the same for all of ``ks``."""
        return Sweep.of(lambda k, seed: self.at(k).partition(data, seed), data)

    def learn(self, data: Data, seed: int) -> Rule:
        return Pipeline((), self).learn(data, seed)

    def sweep(self, data: Data, ks: Ks, seed: int) -> Sweep:
        return Pipeline((), self).sweep(data, ks, seed)


@dataclass(frozen=True)
class Pipeline(Method):
    """Transforms followed by a clusterer. Every fit learns all of them anew.

    A frozen imputer goes before the first step that needs complete data. With
    ``missing="drop"``, incomplete patients are left unassigned instead.

    Examples
    --------
    >>> import subphenotype as sub
    >>> sub.Pipeline([sub.Standardize()], sub.KMeans(k=4)).with_settings(k=3).clusterer.k
    3
    """

    transforms: Sequence[Transform]
    clusterer: Clusterer
    missing: Missing = "use"
    name: str = field(default="", compare=False)

    def check(self) -> None:
        object.__setattr__(self, "transforms", tuple(self.transforms))
        require_choice("missing", self.missing, ("use", "drop"))
        require(
            isinstance(self.clusterer, Clusterer)
            and all(isinstance(step, Transform) for step in self.transforms),
            "A pipeline is a list of transforms and a clusterer, "
            "as in Pipeline([Standardize()], KMeans(k=3)).",
        )

    @property
    def title(self) -> str:
        return self.name or "+".join(type(step).__name__ for step in self.steps)

    @property
    def missing_values(self) -> Missing:
        return self.missing

    @property
    def settings(self) -> dict[str, Any]:
        own = {f.name: getattr(step, f.name) for step in self.steps for f in fields(step)}
        shared = self._shared_settings
        return {name: v for name, v in own.items() if name not in shared} | {
            "missing": self.missing
        }

    def with_settings(self, **settings: Any) -> Self:
        shared = sorted(self._shared_settings & settings.keys())
        require(
            not shared,
            f"More than one step of {self.title} has the setting {quoted(shared)}. Give it to "
            "the step that you mean, as in Pipeline([MCA(), PCA(variance=0.9)], KMeans()).",
        )
        self.require_settings(settings)
        *transforms, clusterer = (
            replace(step, **{f.name: settings[f.name] for f in fields(step) if f.name in settings})
            for step in self.steps
        )
        missing = settings.get("missing", self.missing)
        return replace(self, transforms=transforms, clusterer=clusterer, missing=missing)

    @property
    def shares_work(self) -> bool:
        return self.clusterer.shares_work

    @property
    def quantizes(self) -> bool:
        """Whether the clusterer learns from a map's nodes, and not from the patients."""
        return any(isinstance(step, SOM) for step in self.transforms)

    def learn(self, data: Data, seed: int) -> "Chain":
        mappings, prepared = self.prepare(data, seed)
        return Chain(mappings, self.clusterer.partition(prepared, seed))

    def sweep(self, data: Data, ks: Ks, seed: int) -> Sweep:
        if self.quantizes:  # each seed has its own map
            return super().sweep(data, ks, seed)
        mappings, prepared = self.prepare(data, seed)
        last = self.clusterer.partitions(prepared, ks, seed)
        return Sweep(lambda k, seed: Chain(mappings, last.rule(k, seed)), last.labels)

    def prepare(self, data: Data, seed: int) -> tuple[tuple[Mapping, ...], Data]:
        """The fitted transforms, and what they leave for the clusterer to learn from."""
        mappings: list[Mapping] = []

        def advance(mapping: Mapping) -> None:
            nonlocal data
            mappings.append(mapping)
            data = _to_learn_from(mapping, data)

        self.require_form(data)
        may_have_gaps = self.missing == "use"  # new patients may, even if these have none
        for step in self.steps:
            compared = isinstance(data, Pairwise) and self.clusterer.needs.distances
            if isinstance(step, Standardize) and (compared or self.clusterer.needs.unscaled):
                continue
            require(
                step.needs.distances or not isinstance(data, Pairwise),
                f"{type(step).__name__} needs features, not distances. "
                "PAM can use distances, as in the method gower-pam.",
            )
            if isinstance(data, Table):
                self._require_usable(data.schema, step.needs)
                if step.needs.complete and may_have_gaps:
                    advance(Impute().learn(data, seed))
                if step.needs.weights == "scaled" and (data.schema.weights != 1).any():
                    advance(Scaling.by_weights(data.schema))
            may_have_gaps &= not (step.needs.complete or isinstance(step, Impute))
            if isinstance(step, Transform):
                advance(step.learn(data, seed))
        return tuple(mappings), data

    @property
    def steps(self) -> tuple[Any, ...]:
        """The transforms, then the clusterer."""
        return (*self.transforms, self.clusterer)

    @property
    def _shared_settings(self) -> set[str]:
        counts = Counter(f.name for step in self.steps for f in fields(step))
        return {name for name, count in counts.items() if count > 1}

    def require_form(self, data: Data) -> None:
        """Refuse trajectories if a step needs a row per patient, and the reverse."""
        forms = {step.needs.trajectories for step in self.steps}
        if isinstance(data, Trajectories):
            require(
                "never" not in forms,
                f"{self.title} takes one row per patient. For trajectories use dtw-pam, dtw-hc, "
                "gbtm or growth-mixture.",
            )
            require(self.missing == "use", "For trajectories, use --min-complete, not --missing.")
        else:
            require(
                "only" not in forms,
                f"{self.title} needs repeated measures. Name their time column with --time, or "
                "use a method for one row per patient, such as kmeans, gmm or gower-pam.",
            )

    def _require_usable(self, schema: Schema, needs: Needs) -> None:
        if not schema.kinds <= needs.kinds:
            refused = [column for column in schema if column.kind not in needs.kinds]
            fitting = "lca, mca-gmm" if schema.kinds <= CATEGORICAL else "mixed-mixture"
            raise InputError(
                f"{self.title} cannot use {' or '.join(sorted({c.kind for c in refused}))} "
                f"columns: {quoted(column.name for column in refused)}. Exclude them, or use a "
                f"method that can: {fitting}, famd-kmeans or gower-pam."
            )
        require(
            needs.weights != "refused" or (schema.weights == 1).all(),
            f"{self.title} cannot use column weights, since a likelihood ignores a column's "
            "scale. Use a method that can: kmeans, famd-kmeans or gower-pam.",
        )


@dataclass(frozen=True, eq=False)
class Chain(Rule):
    """A pipeline's fitted steps and the rule that follows them."""

    mappings: tuple[Mapping, ...]
    last: Rule

    @property
    def k(self) -> int:
        return self.last.k

    @property
    def embeds_patients(self) -> bool:
        in_steps = any(mapping.embeds_patients for mapping in self.mappings)
        return in_steps or (self.last.embeds_patients and not self._quantized)

    @property
    def chosen(self) -> dict[str, Any]:
        kept = [len(m.output) for m in self.mappings if isinstance(m, Projection)]
        return ({"components": kept[-1]} if kept else {}) | self.last.chosen

    @property
    def node_sizes(self) -> IntArray | None:
        maps = [mapping for mapping in self.mappings if isinstance(mapping, NodeMap)]
        return maps[-1].occupancy if maps else None

    def learned_from(self, training: Data) -> Any:
        """The rows that the clusterer was fitted to: the patients transformed, or a map's nodes."""
        for mapping in self.mappings:
            training = _to_learn_from(mapping, training)
        return training

    def transform(self, data: Data) -> Any:
        """The patients as the clusterer sees them."""
        for mapping in self.mappings:
            data = mapping.apply(data)
        return data

    def label(self, data: Data) -> IntArray:
        return self.last.label(self.transform(data))

    def locate(self, data: Data) -> Placement:
        seen: Any = data
        distance = None
        for mapping in self.mappings:
            if isinstance(mapping, Quantizer):
                distance = mapping.distance(seen)
            seen = mapping.apply(seen)
        placement = self.last.place(seen)
        return placement if distance is None else replace(placement, distance=distance)

    def place(self, data: Data) -> Placement:
        placement = self.locate(data)
        if placement.probability is not None:
            return placement
        for at, mapping in enumerate(self.mappings):
            if isinstance(mapping, Imputer):
                gapped = Chain(self.mappings[:at], self.last).transform(data)
                rest = Chain(self.mappings[at + 1 :], self.last)
                return _with_agreement(placement, gapped, mapping, rest)
        return placement

    def training_labels(self, placed: IntArray) -> IntArray:
        return self.last.training_labels(placed)

    def diagnostics(self, data: Any, labels: IntArray) -> dict[str, np.ndarray]:
        columns = {}
        for mapping in self.mappings:
            if isinstance(mapping, NodeMap):
                columns["node"] = mapping.best_nodes(data)[1] + 1
            data = mapping.apply(data)
        return columns | self.last.diagnostics(data, labels)

    def measure(self, data: Data, labels: IntArray) -> dict[str, float]:
        data = self.learned_from(data)
        return self.last.measure(data, self.last.label(data) if self._quantized else labels)

    def without_patients(self, data: Data, labels: IntArray) -> "Chain":
        if not self.embeds_patients:
            return self
        last = self.last
        if last.embeds_patients and not self._quantized:
            last = last.without_patients(self.transform(data), labels)
        return Chain(tuple(mapping.without_patients() for mapping in self.mappings), last)

    def remarks(self, data: Data) -> list[np.ndarray]:
        each = (mapping.remarks(data) for mapping in self.mappings)
        return [remarks for remarks in each if remarks is not None] + self.last.remarks(data)

    @property
    def _quantized(self) -> bool:
        return any(isinstance(mapping, Quantizer) for mapping in self.mappings)


def clusterers_view(model: Model, training: Data) -> Any:
    """The rows that the model's clusterer was fitted to, given the cohort that the model was."""
    training = training.for_methods
    patients = training.take(placeable(training, model.method.missing_values))
    return model.rule.learned_from(patients) if isinstance(model.rule, Chain) else patients


def _to_learn_from(mapping: Mapping, data: Data) -> Data:
    return mapping.codebook if isinstance(mapping, Quantizer) else mapping.apply(data)


def _with_agreement(placement: Placement, table: Table, imputer: Imputer, rest: Rule) -> Placement:
    """Give each patient the share of imputations that lead to their cluster."""
    rows = np.flatnonzero(np.isnan(table.values).any(axis=1))
    probability = np.ones(len(table))
    if len(rows):
        votes = [rest.label(drawn) for drawn in imputer.draws(table.take(rows))]
        probability[rows] = np.mean(votes == placement.labels[rows], axis=0)
    uncertain = placement.uncertain | (probability < SURE_PROBABILITY)
    return replace(placement, probability=probability, uncertain=uncertain)
