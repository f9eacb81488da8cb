"""What a method learns: a rule that places patients in clusters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.runs import Runs
from subphenotype.core.stored import Stored

# A patient is uncertain below this probability, or when the second centre is within this share
# of the first one's distance (Dastgheyb's phenotyping vignette).
SURE_PROBABILITY = 0.8
SURE_MARGIN = 0.1


@dataclass(frozen=True)
class Placement:
    """Per patient: the cluster, the distance to it, and how clear the choice was."""

    labels: IntArray
    distance: FloatArray
    uncertain: BoolArray
    probability: FloatArray | None = None

    @classmethod
    def nearest(cls, distances: FloatArray) -> Self:
        """From (patients, clusters) distances."""
        ordered = np.sort(distances, axis=1)
        second = ordered[:, 1] if distances.shape[1] > 1 else np.inf
        uncertain = second <= (1 + SURE_MARGIN) * ordered[:, 0]
        return cls(distances.argmin(axis=1) + 1, ordered[:, 0], uncertain)

    @classmethod
    def likeliest(cls, posterior: FloatArray, distance: FloatArray) -> Self:
        """From (patients, clusters) posterior probabilities."""
        probability = posterior.max(axis=1)
        return cls(
            posterior.argmax(axis=1) + 1, distance, probability < SURE_PROBABILITY, probability
        )


class Rule(Stored, ABC):
    """Places each patient on their own values alone, in one of clusters 1 to ``k``."""

    # What is said of a training patient whom the rule would put in another cluster.
    leaning: ClassVar[str] = "nearer the mean of cluster"

    @property
    @abstractmethod
    def k(self) -> int:
        """The number of clusters."""

    @abstractmethod
    def place(self, data: Any) -> Placement:
        """Place every patient of ``data``, which has the training data's form."""

    @abstractmethod
    def measure(self, data: Any, labels: IntArray) -> dict[str, float]:
        """The method's own metrics on its training data."""

    def locate(self, data: Any) -> Placement:
        """As :meth:`place`, where only the clusters and distances are wanted."""
        return self.place(data)

    def label(self, data: Any) -> IntArray:
        """The clusters alone, for resampling; override where that is quicker."""
        return self.place(data).labels

    def thinned(self) -> "Rule":
        """A rule that labels patients much as this one does, to be asked many times over."""
        return self

    def training_labels(self, placed: IntArray) -> IntArray:
        """The training patients' clusters, given where the rule has ``placed`` them."""
        return placed

    def in_input_order(self, order: IntArray) -> Self:
        """The rule with any place ``i`` of a training patient that it holds made ``order[i]``."""
        return self

    def diagnostics(self, data: Any, labels: IntArray) -> dict[str, np.ndarray]:
        """Further per-patient columns for ``assign``, given the ``labels`` that they got."""
        return {}

    def remarks(self, data: Any) -> list[np.ndarray]:
        """For each step that has any: per patient, what it could not do for them, or ""."""
        return []

    def own_refits(self, training: IntArray) -> Runs | None:
        """The fits to subsamples that learning made, if any, given the ``training`` labels."""
        return None

    @property
    def chosen(self) -> dict[str, Any]:
        """The settings that fitting can resolve, such as ``covariance``, as they came out."""
        return {}

    @property
    def node_sizes(self) -> IntArray | None:
        """Training patients per ``node`` of the diagnostics, if the rule has a map."""
        return None

    @property
    def embeds_patients(self) -> bool:
        """Whether the rule holds training patients' rows, as medoids do."""
        return False

    def without_patients(self, data: Any, labels: IntArray) -> "Rule":
        """A rule made of aggregates alone that imitates this one on its training data."""
        return self
