"""A learned step before the clusterer, and what it learns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from subphenotype.core.data import Data
from subphenotype.core.schema import ORDERED, Kind
from subphenotype.core.stored import Stored


@dataclass(frozen=True)
class Needs:
    """What a step asks of a table. The pipeline provides it, or says why it cannot.

    Attributes
    ----------
    kinds : the kinds of column that the step can use.
    complete : whether gaps must be imputed first.
    weights : ``"scaled"`` to have weighted columns stretched first, ``"own"`` if the step
        applies or passes on the weights itself, ``"refused"`` if they could have no effect.
    """

    kinds: frozenset[Kind] = ORDERED
    complete: bool = True
    weights: Literal["scaled", "own", "refused"] = "scaled"


class Mapping(Stored, ABC):
    """A fitted transform. It treats each patient on their own values alone."""

    @abstractmethod
    def apply(self, data: Any) -> Data:
        """Transform patients, in order."""

    def describe(self) -> list[str]:
        """What the step does to the data, in sentences for the report."""
        return []


class Transform(Stored, ABC):
    """The settings of a step; every refit learns it anew."""

    needs: ClassVar[Needs] = Needs()

    @abstractmethod
    def learn(self, data: Any, seed: int) -> Mapping:
        """Fit the step to training patients."""
