"""Each cluster's one name and one colour."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from subphenotype.analysis.profiles.wording import cluster_title
from subphenotype.core.arrays import NOISE
from subphenotype.model.partition import Partition

# Okabe and Ito's colours, less yellow, then Paul Tol's: both sets suit colour-blind readers.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99", "#661100", "#aa4499"),
)
NOISE_COLOUR = "#a3a8ad"
MAX_CLUSTERS = len(COLOURS)
_LIGHT = frozenset({"#e69f00", "#cc79a7", "#56b4e9", "#999933", "#44aa99", NOISE_COLOUR})


@dataclass(frozen=True)
class Key:
    """The ``titles`` of clusters 1 to k; a cluster without one goes by its number."""

    titles: Sequence[str] = ()
    marks: Sequence[str] = ()

    @classmethod
    def of(cls, partition: Partition) -> "Key":
        """A user's own labels take the place of numbers on the discs, if they fit."""
        marks = tuple(map(str, partition.own))
        fit = all(len(mark) <= 2 and mark.isalnum() for mark in marks)
        return cls(partition.titles, marks if fit else ())

    def mark(self, cluster: int) -> str:
        return self.marks[cluster - 1] if NOISE < cluster <= len(self.marks) else str(cluster)

    def title(self, cluster: int) -> str:
        named = NOISE < cluster <= len(self.titles)
        return self.titles[cluster - 1] if named else cluster_title(cluster)


def colour(cluster: int) -> str:
    """The cluster's colour in every figure and table."""
    return NOISE_COLOUR if cluster == NOISE else COLOURS[(cluster - 1) % len(COLOURS)]


def ink(cluster: int) -> str:
    """A colour for text that stands on the cluster's own."""
    return "#111111" if colour(cluster) in _LIGHT else "#ffffff"


def shown(clusters: Iterable[int]) -> list[int]:
    """The clusters that have a colour to themselves, which are the largest; then noise."""
    return sorted(
        {int(c) for c in clusters if NOISE <= c <= MAX_CLUSTERS}, key=lambda c: (not c, c)
    )
