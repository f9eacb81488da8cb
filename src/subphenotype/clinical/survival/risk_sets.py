"""Sums over the rows at risk at each event time, without a rows x times matrix."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from subphenotype.core.arrays import FloatArray, IntArray


class RiskSets(Protocol):
    """The times x rows matrix of who is at risk, as its two products. Values are columns."""

    def total(self, by_row: FloatArray) -> FloatArray:
        """At each event time, the sum over the rows at risk."""

    def exposure(self, by_time: FloatArray) -> FloatArray:
        """For each row, the sum over the event times at which it is at risk."""


class FromEntry:
    """Every row is at risk from the beginning until its ``stop``."""

    def __init__(self, times: FloatArray, stop: FloatArray) -> None:
        self.passed = np.searchsorted(times, stop, side="right")
        self.leaving = membership(self.passed, len(times) + 1)

    def total(self, by_row: FloatArray) -> FloatArray:
        return sums_from(self.leaving @ by_row)[1:-1]

    def exposure(self, by_time: FloatArray) -> FloatArray:
        return sums_before(by_time)[self.passed]


@dataclass(frozen=True, eq=False)
class Intervals:
    """Rows are at risk in (start, stop].

    Each interval is cut into nodes of a binary tree over the event times. Entries less exits
    would be simpler, but that difference loses every digit when some risks dwarf the others.
    """

    rows_of_node: csr_array
    nodes_of_time: csr_array

    @classmethod
    def of(cls, times: FloatArray, start: FloatArray, stop: FloatArray) -> "Intervals":
        leaves = 1 << len(times).bit_length()
        low, high = (np.searchsorted(times, end, side="right") + leaves for end in (start, stop))
        nodes, rows = [], []
        for _ in range(leaves.bit_length()):
            for end, node in ((low, low), (high, high - 1)):
                rows.append(np.flatnonzero((low < high) & (end % 2 == 1)))
                nodes.append(node[rows[-1]])
            low, high = (low + 1) // 2, high // 2
        above = (np.arange(len(times)) + leaves)[:, None] >> np.arange(leaves.bit_length())
        return cls(
            _ones(np.concatenate(nodes), np.concatenate(rows), (2 * leaves, len(stop))),
            _ones(np.indices(above.shape)[0].ravel(), above.ravel(), (len(times), 2 * leaves)),
        )

    def total(self, by_row: FloatArray) -> FloatArray:
        return self.nodes_of_time @ (self.rows_of_node @ by_row)

    def exposure(self, by_time: FloatArray) -> FloatArray:
        return self.rows_of_node.T @ (self.nodes_of_time.T @ by_time)


def membership(codes: IntArray, size: int) -> csr_array:
    """The matrix that sums rows by their code."""
    return _ones(codes, np.arange(len(codes)), (size, len(codes)))


def sums_before(values: FloatArray) -> FloatArray:
    """Entry j sums the rows before j, for j up to and including the number of rows."""
    return np.cumsum(np.vstack([np.zeros(values.shape[1]), values]), axis=0)


def sums_from(values: FloatArray) -> FloatArray:
    """Entry j sums the rows from j on, for j up to and including the number of rows."""
    return sums_before(values[::-1])[::-1]


def _ones(rows: IntArray, columns: IntArray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
