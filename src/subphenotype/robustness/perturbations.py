"""Ways in which refits differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from subphenotype.core.arrays import BoolArray
from subphenotype.core.data import Data
from subphenotype.core.errors import InputError, require, suggestion
from subphenotype.core.method import require_count
from subphenotype.core.nesting import units_of
from subphenotype.core.schema import Schema
from subphenotype.core.table import Table
from subphenotype.robustness.refit import Perturbation, Trial


@dataclass(frozen=True)
class Subsample(Perturbation):
    """Patients drawn without replacement; where rows are nested in groups, whole groups."""

    fraction: float = 0.8
    repeats: int = 100

    def __post_init__(self) -> None:
        require_count("repeats", self.repeats)
        require(0 < self.fraction < 1, f"fraction must be between 0 and 1, not {self.fraction}.")

    def names(self, data: Data) -> list[str]:
        require(
            units_of(data).any(),
            "Resampling needs at least two patients, or two groups where rows are grouped. "
            "Check the group column.",
        )
        return [str(number + 1) for number in range(self.repeats)]

    def alter(self, trial: Trial, position: int) -> Trial:
        units = np.argsort(trial.order) if trial.data.groups is None else units_of(trial.data)
        count = int(units.max()) + 1
        size = min(max(round(self.fraction * count), 1), count - 1)
        drawn = np.random.default_rng(trial.seed).permutation(count) < size
        return replace(trial, rows=np.flatnonzero(drawn[units]))


@dataclass(frozen=True)
class LeaveOut(Perturbation):
    """Every patient of a table, without one block of features (given by position) at a time."""

    blocks: Mapping[str, Sequence[int]]

    @classmethod
    def of(cls, schema: Schema, blocks: Mapping[str, Sequence[str]] | None = None) -> Self:
        """From blocks of column names; by default each column is a block."""
        position = {name: j for j, name in enumerate(schema.names)}
        if blocks is None:
            return cls({name: [j] for name, j in position.items()})
        require(
            isinstance(blocks, Mapping) and blocks,
            'Give blocks as names with lists of columns, as in {"liver": ["bili", "albumin"]}.',
        )
        listed = {b: [names] if isinstance(names, str) else names for b, names in blocks.items()}
        for block, names in listed.items():
            require(len(names), f'Block "{block}" has no columns. Name some, or remove it.')
            for name in names:
                if name not in position:
                    raise InputError(
                        f'Block "{block}": "{name}" is not a feature.'
                        f"{suggestion(str(name), schema.names)}"
                    )
        return cls({block: [position[name] for name in names] for block, names in listed.items()})

    def names(self, data: Data) -> list[str]:
        for block, columns in self.blocks.items():
            require(
                len(set(columns)) < len(cast(Table, data).schema),
                f'Leaving out "{block}" leaves no feature. Use smaller blocks or more features.',
            )
        return list(self.blocks)

    def alter(self, trial: Trial, position: int) -> Trial:
        table = cast(Table, trial.data)
        kept = np.delete(np.arange(len(table.schema)), list(self.blocks.values())[position])
        return replace(trial, data=table.select(kept))


@dataclass(frozen=True, eq=False)
class Subsets(Perturbation):
    """Given sets of rows by name: each site or condition, or all but each site."""

    rows: Mapping[str, BoolArray]

    @classmethod
    def halves(cls, data: Data, splits: int, rng: np.random.Generator) -> Self:
        """Both halves of each split in turn; where rows are nested in groups, of the groups."""
        units = units_of(data)
        firsts = [rng.permutation(units.max() + 1)[units] % 2 == 0 for _ in range(splits)]
        return cls({str(at): h for at, h in enumerate(h for f in firsts for h in (f, ~f))})

    def names(self, data: Data) -> list[str]:
        return list(self.rows)

    def alter(self, trial: Trial, position: int) -> Trial:
        return replace(trial, rows=np.flatnonzero(list(self.rows.values())[position]))
