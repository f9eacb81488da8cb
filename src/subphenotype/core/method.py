"""A way to find clusters, as a frozen value."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from subphenotype.core.arrays import BoolArray, IntArray, among
from subphenotype.core.data import Data
from subphenotype.core.dispatch import upward
from subphenotype.core.eligibility import Missing, placeable
from subphenotype.core.errors import FitError, InputError, listing, require, suggestion
from subphenotype.core.executor import Failure, run, serial_blas, spawn, tolerant
from subphenotype.core.model import Model
from subphenotype.core.rule import Rule
from subphenotype.core.stored import Stored
from subphenotype.core.sweep import Ks, Sweep
from subphenotype.core.table import Table
from subphenotype.core.training import Training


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
    def steps(self) -> tuple[Any, ...]:
        """Any transforms, then what finds the clusters."""
        return (self,)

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

    @property
    def k_setting(self) -> int | None:
        """The number of clusters asked for, if the method takes one."""
        return self.settings.get("k")

    def at(self, k: int | None) -> Self:
        """A copy that asks for ``k`` clusters; for ``None``, the method itself."""
        return self if k is None else self.with_settings(k=k)

    @property
    def in_tasks(self) -> bool:
        """Whether one fit is itself a long stage of tasks, which then get every worker."""
        return False

    @property
    def shares_work(self) -> bool:
        """Whether :meth:`fit_each` costs much less than a fit for each k."""
        return False

    def sweep(self, data: Any, ks: Ks, seed: int) -> Sweep:
        """Do the part of :meth:`learn` that is the same for all of ``ks``."""
        return Sweep.of(lambda k, seed: self.at(k).learn(data, seed), data)

    @property
    def other_columns(self) -> tuple[str, ...]:
        """The columns that the method reads beside the features, such as covariates."""
        return ()

    def inputs(self, data: Data | pd.DataFrame) -> Data:
        """The patients with only what the method reads of them."""
        patients = data if isinstance(data, Data) else Table(data)
        return patients.keeping_columns(self.other_columns)

    def can_place(self, data: Data) -> BoolArray:
        """Whether each patient has enough values."""
        return placeable(data, self.missing_values)

    def require_form(self, data: Data) -> None:
        """Refuse trajectories if the method needs a row per patient, and the reverse."""

    def require_settings(self, names: Iterable[str]) -> None:
        """Raise for a setting that the method lacks, naming the methods that have it."""
        for name in names:
            if name not in self.settings:
                owners = upward("methods with")(name)
                raise InputError(
                    f'{self.title} has no setting "{name}".{suggestion(name, self.settings)} '
                    f"Its settings are {listing(self.settings, most=20)}."
                    + f' Methods with "{name}": {listing(owners)}.'
                    * bool(owners)
                )

    def fit(self, data: Data | pd.DataFrame, seed: int = 0) -> Model:
        """Find clusters in ``data`` and return a model that can assign new patients."""
        cohort = self.inputs(data)
        with serial_blas():
            training = Training.of(self, cohort)
            rule = self.learn(training.patients, spawn(seed, 1)[0])
            return Model.from_rule(self, rule, training, seed).portraying(cohort)

    def fit_each(self, data: Data, ks: Ks, seed: int) -> list[Model | Failure]:
        """What :meth:`fit` gives at each of ``ks``, with their common work done once."""
        training, own = Training.of(self, data), spawn(seed, 1)[0]
        with serial_blas():
            sweep = self.sweep(training.patients, ks, own)

        def fit(k: int | None) -> Model:
            return Model.from_rule(self.at(k), sweep.rule(k, own), training, seed)

        return run(tolerant(fit), ks, jobs=None, title="Fitting", here=True)

    def fit_labels(self, training: Data, everyone: Data, seed: int) -> IntArray:
        """Learn from ``training`` and label ``everyone``, without the cost of a whole model."""
        training = self.usable_part(training)
        rule = self.only_for(training, everyone).learn(training, spawn(seed, 1)[0])
        usable = self.can_place(everyone)
        labels = rule.label(everyone if usable.all() else everyone.take(usable))
        return among(labels, usable, len(everyone))

    def only_for(self, *cohorts: Data) -> Self:
        """For a fit that meets no other patients: if these are complete, it needs no imputer."""
        complete = all(isinstance(c, Table) and not np.isnan(c.values).any() for c in cohorts)
        return (
            self.with_settings(missing="drop") if complete and "missing" in self.settings else self
        )

    def usable_part(self, data: Data) -> Data:
        """The patients that can be learned from."""
        usable = self.can_place(data)
        if usable.sum() < 2:
            raise FitError(
                f"{usable.sum()} of {len(data)} patients have enough values to be used. "
                "Leave out the emptiest features, and do not drop incomplete patients."
            )
        return data if usable.all() else data.take(usable)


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
