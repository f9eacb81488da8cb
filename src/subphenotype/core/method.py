"""A way to find clusters, as a frozen value."""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.data import Data
from subphenotype.core.eligibility import Missing, placeable
from subphenotype.core.errors import FitError, InputError, listing, require, suggestion
from subphenotype.core.executor import serial_blas, spawn
from subphenotype.core.model import Model
from subphenotype.core.rule import Rule
from subphenotype.core.stored import Stored
from subphenotype.core.table import Table


class Method(Stored, ABC):
    """Settings, checked on construction. Fitting returns a separate :class:`Model`."""

    @abstractmethod
    def learn(self, data: Any, seed: int) -> Rule:
        """Learn everything from ``data``, all of whose patients can be placed."""

    @property
    def title(self) -> str:
        """What tables and messages call the method."""
        return type(self).__name__

    @property
    def missing_values(self) -> Missing:
        """Whether incomplete patients are used or dropped."""
        return "use"

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that :meth:`with_settings` accepts, with its value."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def with_settings(self, **settings: Any) -> Self:
        """A copy with some settings changed."""
        self.require_settings(settings)
        return replace(self, **settings)

    def require_settings(self, names: dict[str, Any]) -> None:
        """Raise for a setting that the method lacks."""
        for name in names:
            if name not in self.settings:
                raise InputError(
                    f'{self.title} has no setting "{name}".{suggestion(name, self.settings)} '
                    f"Its settings are {listing(self.settings, most=20)}."
                )

    def fit(self, data: Data | pd.DataFrame, seed: int = 0) -> Model:
        """Find clusters in ``data`` and return a model that can assign new patients."""
        cohort = data if isinstance(data, Data) else Table(data)
        with serial_blas():
            return Model.from_rule(self, self._learn_placeable(cohort, seed), cohort, seed)

    def fit_labels(self, training: Data, everyone: Data, seed: int) -> IntArray:
        """Learn from ``training`` and label ``everyone``, without the cost of a whole model."""
        rule = self._learn_placeable(training, seed)
        usable = placeable(everyone, self.missing_values)
        labels = np.full(len(everyone), UNASSIGNED)
        labels[usable] = rule.label(everyone if usable.all() else everyone.take(usable))
        return labels

    def _learn_placeable(self, data: Data, seed: int) -> Rule:
        usable = placeable(data, self.missing_values)
        if usable.sum() < 2:
            raise FitError(
                f"{usable.sum()} of {len(data)} patients have enough values to be used. "
                "Leave out the emptiest features, and do not drop incomplete patients."
            )
        return self.learn(data if usable.all() else data.take(usable), spawn(seed, 1)[0])


def require_count(name: str, value: object, at_least: int = 1) -> None:
    """Check a setting that counts something, such as ``k`` or ``starts``."""
    require(
        not isinstance(value, range | list | tuple),
        f"A method takes one {name}, not {value!r}. To compare several, use explore().",
    )
    require(
        isinstance(value, int | np.integer) and not isinstance(value, bool) and value >= at_least,
        f"{name} must be a whole number, {at_least} or more, not {value!r}.",
    )


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Check a setting that takes one of a few values."""
    require(value in choices, f"{name} must be one of {listing(choices, 20)}, not {value!r}.")
