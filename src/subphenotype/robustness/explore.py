"""Comparing candidates: one method or several, over a grid of settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.data import Data
from subphenotype.core.executor import Failure, run, tolerant
from subphenotype.core.method import Method
from subphenotype.core.model import Model
from subphenotype.core.result import Result
from subphenotype.core.table import Table
from subphenotype.robustness.stability import Stability


@dataclass(frozen=True, eq=False)
class Candidate:
    """One setting of one method: its model, or the ``reason`` why there is none."""

    method: Method
    model: Model | None
    reason: str = ""
    stability: Stability | None = None


def grid(method: Method, settings: Mapping[str, Sequence[Any]]) -> list[Method]:
    """``method`` under every combination of the settings' values."""
    combinations = product(*settings.values())
    return [method.with_settings(**dict(zip(settings, c, strict=True))) for c in combinations]


def fit_candidates(
    methods: Sequence[Method], data: Data, seed: int, jobs: int | None
) -> list[Candidate]:
    """Fit each method; one that fails does not stop the rest."""
    outcomes = run(tolerant(lambda m: m.fit(data, seed)), methods, jobs=jobs, title="Fitting")
    return [
        Candidate(method, None, out.reason) if isinstance(out, Failure) else Candidate(method, out)
        for method, out in zip(methods, outcomes, strict=True)
    ]


def explore(
    method: Method,
    cohort: Data | pd.DataFrame,
    seed: int = 0,
    jobs: int | None = None,
    **settings: Any,
) -> "Exploration":
    """Fit ``method`` under every combination of ``settings``."""
    data = cohort if isinstance(cohort, Data) else Table(cohort)
    lists = {name: list(v) if np.ndim(v) else [v] for name, v in settings.items()}
    return Exploration(tuple(fit_candidates(grid(method, lists), data, seed, jobs)))


@dataclass(frozen=True, eq=False, repr=False)
class Exploration(Result):
    """Candidates side by side."""

    candidates: tuple[Candidate, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per candidate, in order."""
        return pd.DataFrame(
            {
                "method": c.method.title,
                **c.method.settings,
                **({"k": c.model.k, **c.model.metrics} if c.model else {}),
                "status": "ok" if c.model else "failed",
                "reason": c.reason,
            }
            for c in self.candidates
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"candidates": self.table}

    def headline(self) -> str:
        return f"{len(self.candidates)} candidates."
