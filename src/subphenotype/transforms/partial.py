"""A rule for some of a model's clusters."""

from dataclasses import dataclass

from subphenotype.core.errors import require
from subphenotype.transforms.chain import Chain


@dataclass(frozen=True, eq=False)
class PartialChain(Chain):
    """Knows only the first of a model's ``clusters``, and places nobody in the others."""

    clusters: int

    def check(self) -> None:
        require(self.last.k <= self.clusters, "The rule has more clusters than its model.")

    @property
    def k(self) -> int:
        return self.clusters
