"""What the EM loop asks of a distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from subphenotype.core.arrays import BoolArray, FloatArray, IntArray
from subphenotype.core.stored import Shape, Stored


class Expectation(NamedTuple):
    """(components, patients) log densities, and whatever else the next M step needs."""

    log_density: FloatArray
    latent: Any = None


@dataclass(frozen=True, eq=False)
class Components(Stored, ABC):
    """One distribution's parameters, for the table's ``columns``.

    During EM the components of all starts lie end to end, so that each step is one matrix
    product however many starts there are. Fields named in ``per_component`` have that first axis.
    """

    columns: Annotated[IntArray, Shape("p")]

    per_component: ClassVar[tuple[str, ...]]

    def __len__(self) -> int:
        return len(getattr(self, self.per_component[0]))

    def take(self, components: IntArray) -> Self:
        names = (field.name for field in fields(self) if field.name in self.per_component)
        return replace(self, **{name: getattr(self, name)[components] for name in names})

    @property
    @abstractmethod
    def parameters(self) -> int:
        """The number of free parameters."""

    @abstractmethod
    def evaluate(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """(components, patients) log densities and deviances, given a whole table's values.

        A deviance is twice the drop in log density from the component's peak: for a Gaussian,
        the squared Mahalanobis distance.
        """

    @abstractmethod
    def sample(self, components: IntArray, rng: np.random.Generator) -> FloatArray:
        """(patients, columns) values, each patient drawn from their one of ``components``."""

    def collapsed(self) -> BoolArray:
        """Which components have shrunk onto tied values, where the likelihood is unbounded."""
        return np.zeros(len(self), dtype=bool)


class Emission(ABC):
    """A distribution for some columns, holding the patients in the form that suits its steps."""

    @abstractmethod
    def maximise(self, weights: FloatArray, latent: Any) -> Components:
        """The M step, from (starts, k, patients) weights; ``latent`` is None at first."""

    @abstractmethod
    def expect(self, components: Any, k: int) -> Expectation:
        """The E step, for ``k`` components per start."""


def weighted_sums(weights: FloatArray, statistics: FloatArray) -> FloatArray:
    """(components, statistics) sums over patients, taken in the precision of ``statistics``."""
    flat = weights.reshape(-1, statistics.shape[1]).astype(statistics.dtype, copy=False)
    return (flat @ statistics.T).astype(float, copy=False)


def combined(coefficients: FloatArray, statistics: FloatArray) -> FloatArray:
    """(components, patients) linear combinations, in the precision of ``statistics``."""
    return coefficients.astype(statistics.dtype, copy=False) @ statistics
