"""What ``discover`` returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import pandas as pd

from subphenotype.clinical.profiles import Profile
from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.assignment import Assignment, with_ids, with_names
from subphenotype.core.dispatch import upward
from subphenotype.core.errors import require
from subphenotype.core.model import Model
from subphenotype.core.names import Naming
from subphenotype.core.result import Result
from subphenotype.core.table import Table
from subphenotype.robustness.explore import Exploration
from subphenotype.robustness.sensitivity import Sensitivity
from subphenotype.robustness.stability import Stability
from subphenotype.robustness.verdict.gaps import Gaps
from subphenotype.robustness.verdict.judgement import Verdict, explanation
from subphenotype.robustness.verdict.structure import Evidence
from subphenotype.workflows.options import Options


@dataclass(frozen=True, eq=False)
class Solution:
    """One way to divide the cohort, with everything known about it.

    Attributes
    ----------
    column : its column in ``assignments.csv``.
    shareable : ``model``, or its row-free surrogate if ``model`` embeds patients.
    agreement : the adjusted Rand index with the study's first solution.
    """

    name: str
    column: str
    model: Model
    shareable: Model
    verdict: Verdict
    gaps: Gaps
    stability: Stability
    profile: Profile
    assignment: Assignment
    agreement: float
    sensitivity: Sensitivity | None = None

    @property
    def method(self) -> str:
        return self.model.method.title

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def labels(self) -> IntArray:
        return self.model.labels

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that can be shared."""
        stability = self.stability
        fit = self.assignment.clusters.drop(columns=["n", "share", "training_share"])
        clusters = self.profile.clusters.merge(
            stability.clusters.drop(columns="n"), on="cluster", how="left"
        ).merge(fit, on="cluster", how="left")
        tables = {
            "clusters": clusters,
            "profiles": self.profile.table,
            "variables": self.profile.variables,
            "gaps": self.gaps.table,
            "stability": stability.summary,
            "stability_runs": stability.runs,
            **({"sensitivity": self.sensitivity.table} if self.sensitivity else {}),
        }
        return {name: with_names(table, self.model.names) for name, table in tables.items()}

    def rename(self, names: Naming) -> "Solution":
        """A copy whose clusters are named, as :meth:`Model.rename` names them."""
        model = self.model.rename(names)
        shareable = replace(self.shareable, names=model.names)
        assignment = self.assignment.named(model.names)
        return replace(self, model=model, shareable=shareable, assignment=assignment)

    def __repr__(self) -> str:
        return f"<Solution {self.name}: {self.verdict}, sizes {self.model.sizes.tolist()}>"


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """The verdict on a cohort, and its solutions, best first.

    Attributes
    ----------
    choice : why the first solution comes first, in plain words.
    warnings : what the report flags on its first screen.
    """

    cohort: Table
    options: Options
    evidence: Evidence
    exploration: Exploration
    solutions: tuple[Solution, ...]
    choice: str
    warnings: tuple[str, ...]

    @property
    def verdict(self) -> Verdict:
        return self.solutions[0].verdict

    @property
    def p_value(self) -> float:
        return self.evidence.p_value

    @property
    def n_assigned(self) -> int:
        return int((self.solutions[0].labels != UNASSIGNED).sum())

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """A row per patient: their place in the first solution, and their cluster in the others."""
        first, *others = self.solutions
        ids, table = first.assignment.table.iloc[:, 0], first.assignment.table.iloc[:, 1:].copy()
        table["inclusion"] = first.stability.inclusion["inclusion"]
        clusters = {s.column: s.assignment.table["cluster"] for s in others}
        return with_ids(ids, table.assign(**clusters))

    @cached_property
    def overview(self) -> pd.DataFrame:
        """A row per solution."""
        return pd.DataFrame(
            {
                "solution": s.name,
                "method": s.method,
                "k": s.k,
                "sizes": ", ".join(map(str, s.model.sizes)),
                "verdict": s.verdict,
                "stability": s.stability.reproducibility,
                "agreement": s.agreement,
                "column": s.column,
            }
            for s in self.solutions
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that can be shared; ``assignments`` is not among them."""
        each = {solution.name: solution.tables() for solution in self.solutions}
        stacked: dict[str, Any] = {
            name: pd.concat({s: tables[name] for s, tables in each.items() if name in tables})
            .rename_axis(["solution", None])
            .reset_index("solution")
            .reset_index(drop=True)
            for name in each[self.solutions[0].name]
        }
        return {
            "solutions": self.overview,
            **stacked,
            **self.exploration.tables(),
            "structure": self.evidence.table,
            "columns": self.cohort.summary,
        }

    def headline(self) -> str:
        return explanation(self.evidence, self.solutions[0].gaps)

    def rename(self, names: Naming, solution: int = 0) -> "Study":
        """A copy with one solution's clusters named, as in ``{1: "Inflamed", 2: "Quiet"}``."""
        solutions = list(self.solutions)
        require(
            solution in range(len(solutions)),
            f"There is no solution {solution!r}; this study's are 0 to {len(solutions) - 1}.",
        )
        solutions[solution] = solutions[solution].rename(names)
        return replace(self, solutions=tuple(solutions))

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the results folder, whole or not at all."""
        upward("write")(self, folder, overwrite=overwrite)
