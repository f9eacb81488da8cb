"""What ``discover`` returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from subphenotype.clinical.courses.comparison import MethodComparison, compare_methods
from subphenotype.clinical.parameters import curve_tables
from subphenotype.clinical.profiles import Profile
from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.assignment import Assignment, with_ids, with_names
from subphenotype.core.dispatch import upward
from subphenotype.core.errors import require
from subphenotype.core.model import Model
from subphenotype.core.names import Naming
from subphenotype.core.partition import Partition
from subphenotype.core.result import Result
from subphenotype.core.summary import without_ranges
from subphenotype.core.table import Table
from subphenotype.robustness.agreement import Agreement, agreement
from subphenotype.robustness.consensus_analysis import ConsensusAnalysis, analysis_around
from subphenotype.robustness.explore import Exploration
from subphenotype.robustness.sensitivity import Sensitivity
from subphenotype.robustness.stability import Stability
from subphenotype.robustness.verdict.gaps import Gaps
from subphenotype.robustness.verdict.judgement import Verdict, explanation
from subphenotype.robustness.verdict.structure import Evidence
from subphenotype.transforms.imputation.imputations import Imputations
from subphenotype.workflows.analyses import Analyses, renamed, stacked
from subphenotype.workflows.cautions import about_gaps
from subphenotype.workflows.flow import flow_table
from subphenotype.workflows.options import Options

if TYPE_CHECKING:
    from subphenotype.workflows.validation import Validation


@dataclass(frozen=True, eq=False)
class Solution:
    """One way to divide the cohort, with everything known about it.

    Attributes
    ----------
    column : its column in ``assignments.csv``.
    shareable : ``model``, or a surrogate without its patients, small clusters and small counts.
    agreement : the adjusted Rand index with the study's first solution.
    analyses : those of its labels, by name, such as ``confounds`` and ``corroboration``.
    preferred_k : the number of clusters that its method would have been given on its own.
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
    analyses: Analyses = field(default_factory=dict)
    preferred_k: int | None = None

    @property
    def method(self) -> str:
        return self.model.method.title

    @property
    def k(self) -> int:
        return self.model.k

    @property
    def labels(self) -> IntArray:
        return self.model.labels

    @property
    def partition(self) -> Partition:
        return Partition.of(self.model)

    @property
    def clusters(self) -> pd.DataFrame:
        return self.profile.clusters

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
            **self.profile.further_tables(),
            **curve_tables(self.model),
            "gaps": self.gaps.table,
            "stability": stability.summary,
            "stability_runs": stability.runs,
            **({"sensitivity": self.sensitivity.table} if self.sensitivity else {}),
        }
        return {name: with_names(table, self.model.names) for name, table in tables.items()}

    def rename(self, names: Naming) -> "Solution":
        """A copy whose clusters are named, as :meth:`Model.rename` names them."""
        model = self.model.rename(names)
        same = self.shareable is self.model
        shareable = model if same else replace(self.shareable, names=model.names)
        assignment = self.assignment.named(model.names)
        named = replace(self, model=model, shareable=shareable, assignment=assignment)
        analyses = renamed(self.analyses, named.partition)
        return replace(named, stability=self.stability.named(model.names), analyses=analyses)

    def __repr__(self) -> str:
        return f"<Solution {self.name}: {self.verdict}, sizes {self.model.sizes.tolist()}>"


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """The verdict on a cohort, and its solutions, best first.

    Attributes
    ----------
    choice : why the first solution comes first, in plain words.
    warnings : what the report flags on its first screen.
    imputations : those that the solutions were pooled across, with their diagnostics.
    validations : the first solution in each further cohort of a study file, by its folder.
    """

    cohort: Table
    options: Options
    evidence: Evidence
    exploration: Exploration
    solutions: tuple[Solution, ...]
    choice: str
    warnings: tuple[str, ...]
    imputations: Imputations | None = field(default=None, kw_only=True)
    validations: "dict[str, Validation]" = field(default_factory=dict, kw_only=True)

    @property
    def verdict(self) -> Verdict:
        return self.solutions[0].verdict

    @property
    def p_value(self) -> float:
        return self.evidence.p_value

    @property
    def n_assigned(self) -> int:
        return sum(int((first.labels != UNASSIGNED).sum()) for first in self.solutions[:1])

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """A row per patient: their place in the first solution, and their cluster in the others."""
        first, *others = self.solutions
        ids, table = first.assignment.table.iloc[:, 0], first.assignment.table.iloc[:, 1:].copy()
        table["inclusion"] = first.stability.inclusion["inclusion"]
        clusters = {s.column: s.assignment.table["cluster"] for s in others}
        return with_ids(ids, table.assign(**clusters))

    @cached_property
    def agreements(self) -> dict[tuple[str, str], Agreement]:
        """Every pair of solutions, by their names."""
        return {
            (a.name, b.name): agreement(a, b, groups=self.cohort.groups, seed=self.options.seed)
            for a, b in combinations(self.solutions, 2)
        }

    @cached_property
    def consensus(self) -> ConsensusAnalysis | None:
        """If the first solution is a consensus, its diagnostics at every k that was tried."""
        return self.consensuses.get(self.solutions[0].name) if self.solutions else None

    @cached_property
    def consensuses(self) -> dict[str, ConsensusAnalysis]:
        """The same by name, for the first solution and those in the ``comparison``."""
        first = {solution.name: solution.model for solution in self.solutions[:1]}
        models = self.comparison.models if self.comparison else first
        candidates = self.exploration.candidates
        found = {name: analysis_around(m, candidates, self.cohort) for name, m in models.items()}
        return {name: analysis for name, analysis in found.items() if analysis}

    @cached_property
    def comparison(self) -> MethodComparison | None:
        """For trajectories: the solutions that have the first one's number of clusters."""
        if (records := self.cohort.trajectories) is None or (k := self.solutions[0].k) < 2:
            return None
        models = {s.name: s.model for s in self.solutions if s.k == k}
        return compare_methods(records, models, self.options.seed)

    @cached_property
    def overview(self) -> pd.DataFrame:
        """A row per solution."""
        rows = [
            (s.name, s.method, s.k, sizes, s.verdict, score, s.agreement, s.column)
            for s in self.solutions
            for sizes, score in [(", ".join(map(str, s.model.sizes)), s.stability.reproducibility)]
        ]
        names = ["solution", "method", "k", "sizes", "verdict", "stability", "agreement", "column"]
        return pd.DataFrame(rows, columns=names)

    @cached_property
    def flow(self) -> pd.DataFrame:
        """The patients left after each step, from reading to assignment."""
        return flow_table(self.cohort, self.assignments, self.options.missing)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table but ``assignments``, with the small counts that ``write`` withholds."""
        parts = [(s.name, s.tables()) for s in self.solutions]
        parts += [(s.name, a.tables()) for s in self.solutions for a in s.analyses.values()]
        parts += [
            (a, {"agreement": pair.summary.assign(other=b)[["other", *pair.summary]]})
            for (a, b), pair in self.agreements.items()
        ]
        parts += [(name, analysis.tables()) for name, analysis in self.consensuses.items()]
        parts += [
            (v.name, {"replication": v.replication.assign(cohort=at)[["cohort", *v.replication]]})
            for at, v in self.validations.items()
        ]
        tables = {
            "solutions": self.overview,
            **(self.comparison.tables() if self.comparison else {}),
            **stacked(parts),
            **self._searched(),
            **(self.imputations.tables() if self.imputations else {}),
            "structure": self.evidence.table,
            "columns": without_ranges(self.cohort.summary),
            "flow": self.flow,
        }
        for first in self.solutions[: not self.cohort.matrix_kind]:
            tables["profile_table"] = first.profile.manuscript(first.partition.titles)
        of_features = ("profiles", "variables", "columns") if self.cohort.matrix_kind else ()
        return {name: table for name, table in tables.items() if name not in of_features}

    def _searched(self) -> dict[str, pd.DataFrame]:
        return self.exploration.tables()

    def patient_tables(self) -> dict[str, pd.DataFrame]:
        """The tables, other than ``assignments``, that may not be shared."""
        return stacked(
            (s.name, analysis.patient_tables())
            for s in self.solutions
            for analysis in s.analyses.values()
        )

    def headline(self) -> str:
        first = self.solutions[0]
        return explanation(self.evidence, first.gaps, first.partition)

    def rename(self, names: Naming, solution: int = 0) -> "Study":
        """A copy with one solution's clusters named, as in ``{1: "Inflamed", 2: "Quiet"}``."""
        solutions = list(self.solutions)
        require(
            solution in range(len(solutions)),
            f"There is no solution {solution!r}; this study's are 0 to {len(solutions) - 1}.",
        )
        solutions[solution] = solutions[solution].rename(names)
        old, new = (self._about_clusters(each[0]) for each in (self.solutions, solutions))
        reworded = dict(zip(old, new, strict=True))
        warnings = tuple(reworded.get(text, text) for text in self.warnings)
        return replace(self, solutions=tuple(solutions), warnings=warnings)

    def _about_clusters(self, first: Solution) -> list[str]:
        """The warnings that may mention a cluster."""
        flagged = [text for analysis in first.analyses.values() for text in analysis.warnings()]
        return [*flagged, *about_gaps(self.cohort, first)]

    def write(
        self, folder: str | PathLike[str], overwrite: bool = False, formats: Any = ()
    ) -> None:
        """Write the results folder, whole or not at all. ``formats`` adds pdf or png figures."""
        upward("write")(self, folder, overwrite=overwrite, formats=formats)
