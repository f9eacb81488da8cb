"""Which clusters' sizes are withheld, and small counts in sentences."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import NOISE
from subphenotype.core.privacy import Withheld, is_small, min_cell, n_equals
from subphenotype.core.suppression import known_total, suppressed_sizes
from subphenotype.model.partition import Partition
from subphenotype.report.gate.approximation import approximated
from subphenotype.report.gate.messages import folder_text

_NUMBER = r"\d{1,3}(?:,\d{3})*"
_COUNTED = r"(?:patients?|rows?|subjects?|assignments?|visits?)\b"
# "3 patients", "3 of 812 rows (0.4%)", "(3 of 58)" and "3 poor", but not a limit: "fewer than 5".
_COUNT = re.compile(
    rf"(?<![\w.,<])(?<!than )(?<!least )(?P<count>{_NUMBER})"
    rf"(?P<rest>(?: of (?:the )?(?P<among>{_NUMBER}))?(?: {_COUNTED}|(?<=\d\d)(?(among)\)|(?!)))"
    r"| (?:uncertain|poor|novel)\b)"
    r"(?P<share> \([\d.<>]+%\))?"
)
_N = re.compile(rf"\bn = ({_NUMBER})(?![\d.])")
# The singular would tell one patient from a few.
_ONE = re.compile(r"(<\d+ (?:patient|row|subject|assignment|visit))\b(?: (has|is|was|lacks)\b)?")
_PLURALS = {"has": " have", "is": " are", "was": " were", "lacks": " lack"}


@dataclass(frozen=True, eq=False)
class Sizes:
    """Patients per cluster, noise first, in a cohort of ``patients``.

    A small cluster's size would follow from the others', so the next smallest is withheld too.
    """

    counts: pd.Series
    patients: int

    @classmethod
    def of(cls, partition: Partition) -> Self:
        labels = partition.labels
        counts = np.bincount(labels[labels >= NOISE], minlength=partition.k + 1)
        return cls(pd.Series(counts), len(labels))

    def labelled(self, partition: Partition) -> Self:
        """By the labels that tables use, which for given groups are the user's own."""
        if not partition.own:
            return self
        return replace(self, counts=self.counts.iloc[1:].set_axis(list(partition.own)))

    @cached_property
    def hidden(self) -> pd.Series:
        return pd.Series(suppressed_sizes(self.counts.to_numpy(), self.patients), self.counts.index)

    @cached_property
    def shown(self) -> pd.Series:
        """Each size, or what a page prints instead."""
        hidden, counts = self.hidden.to_numpy(), self.counts.to_numpy()
        total = known_total(counts, self.patients)
        complements = hidden & ~is_small(counts)
        shown = counts.astype(object)
        rough = approximated(counts, [np.arange(len(counts))], hidden)
        shown[hidden] = [Withheld.instead_of(count) for count in rough[hidden]]
        if complements.sum() == 1:  # any reader can work this bound out
            shown[complements] = [Withheld(f"under {total - counts[~hidden].sum():,}")]
        return pd.Series(shown, self.counts.index, dtype=object)

    @property
    def text(self) -> str:
        """The sizes of clusters 1 to k, as in ``35, under 25, <5``."""
        return ", ".join(f"{size:,}" for size in self.shown.iloc[1:])


def without_small_counts(text: str, patients: int) -> str:
    """The text with ``<5`` for a small count, and without any count that falls so little short.

    Examples
    --------
    >>> without_small_counts("2 of 60 patients (3%) have no cluster.", 60)
    '<5 of 60 patients have no cluster.'
    >>> without_small_counts("The test used 59 patients.", 60)
    'The test used over 55 patients.'
    >>> without_small_counts("Few are alike (3 of 58), and 31 of 58 patients died.", 60)
    'Few are alike (<5 of over 55), and 31 of over 55 patients died.'
    >>> without_small_counts("It has only 1 patient (n = 1).", 60)
    'It has fewer than 5 patients (n < 5).'
    """

    def words(number: str, among: str | None = None) -> str | None:
        count, whole = _read(number), _read(among) if among else patients
        if is_small(count):
            return f"<{min_cell()}"
        return f"over {whole - min_cell():,}" if is_small(whole - count) else None

    def reworded(found: re.Match[str]) -> str:
        count, among = found["count"], found["among"]
        instead, whole = words(count, among), among and words(among)
        if not (instead or whole):
            return found[0]
        return (instead or count) + (
            found["rest"].replace(among, whole) if whole else found["rest"]
        )

    def heading(found: re.Match[str]) -> str:
        instead = words(found[1])
        return n_equals(Withheld(instead)) if instead else found[0]

    text = _N.sub(heading, _COUNT.sub(reworded, folder_text(text)))
    text = _ONE.sub(lambda found: f"{found[1]}s{_PLURALS.get(found[2], '')}", text)
    return text.replace(f"only <{min_cell()} ", f"fewer than {min_cell()} ")


def _read(number: str) -> int:
    return int(number.replace(",", ""))
