"""Judging and describing groups that were made somewhere else."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.clinical.profiles import Profile, profile
from subphenotype.core.arrays import UNASSIGNED, IntArray
from subphenotype.core.assignment import with_ids
from subphenotype.core.dispatch import upward
from subphenotype.core.eligibility import placeable
from subphenotype.core.errors import require
from subphenotype.core.executor import serial_blas
from subphenotype.core.method import Method
from subphenotype.core.partition import Partition
from subphenotype.core.rare_levels import with_rare_levels_pooled, without_rare_text
from subphenotype.core.result import Result
from subphenotype.core.roles import Roles
from subphenotype.core.summary import without_ranges
from subphenotype.core.table import Table
from subphenotype.core.trajectories import Trajectories
from subphenotype.robustness.case import Case
from subphenotype.robustness.residualised import residualising
from subphenotype.robustness.verdict.gaps import Gaps
from subphenotype.robustness.verdict.judgement import Verdict, explanation, terrain_of, verdict_of
from subphenotype.robustness.verdict.sample import views_of
from subphenotype.robustness.verdict.structure import Evidence, weigh_evidence
from subphenotype.workflows.analyses import Analyses, analyse, stacked, warnings_of, with_covariates
from subphenotype.workflows.flow import flow_table
from subphenotype.workflows.methods import method
from subphenotype.workflows.options import CHECKS, EVALUATE, Options
from subphenotype.workflows.running import long_running

NO_FEATURES = (
    "No verdict. Whether these groups are real depends on the features that they were made from, "
    "and none was named. Name them with --features for the verdict, profiles and classifier."
)

ONE_ROW = (
    "evaluate takes one row per patient, not records over time. Give it the patients' file, "
    "without --time."
)


@long_running
def evaluate(
    cohort: Table | pd.DataFrame,
    labels: Any = None,
    options: Options | None = None,
    **keywords: Any,
) -> "Evaluation":
    """Give groups from any source their profiles, verdict, corroboration and confound checks.

    Parameters
    ----------
    cohort : a :class:`Table`, or a DataFrame, which has only the ``features`` that are named.
    labels : the column that holds the groups, or a label for each patient. Blanks are unassigned.
    options, **keywords : ``method`` (the one that made the groups, for the checks that cluster
        again), ``repeats`` (its runs, if it is a consensus), ``residualize``, ``match``,
        ``null_draws``, ``seed`` and ``jobs``; with a DataFrame, also the fields of :class:`Roles`.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=200, p=4, k=2, separation=8)
    >>> frame = cohort.frame.assign(kind=np.where(cohort.labels == 1, "cold", "hot"))
    >>> sub.evaluate(frame, "kind", features="x*", null_draws=39).verdict
    'distinct'
    """
    require(not isinstance(cohort, Trajectories), ONE_ROW)
    if not isinstance(cohort, Table):
        roles = {f.name: keywords.pop(f.name) for f in fields(Roles) if f.name in keywords}
        roles |= {"labels": labels} if isinstance(labels, str) else {}
        featureless = not (roles.get("features") or roles.get("labels"))
        cohort = Table(cohort, **roles | ({"exclude": "*"} if featureless else {}))
    options = Options.from_keywords({**vars(options or Options()), **keywords})
    labels = cohort.cast.labels if labels is None and cohort.cast else labels
    case, options = case_of(cohort, labels, options)
    case = _without_rare_text(case)
    table, partition, seed = case.cohort, case.partition, options.seed
    evidence = gaps = described = None
    with serial_blas():
        if case.has_features:
            evidence = weigh_evidence(
                case.seen, draws=options.null_draws, seed=seed, jobs=options.jobs
            )
            terrain = terrain_of(case.seen, evidence, seed)
            gaps = terrain.gaps(np.where(placeable(table, "use"), case.labels, UNASSIGNED))
            described = profile(table, case.labels, seed=seed)
            described = replace(described, verdict=verdict_of(evidence, gaps))
        analyses = analyse(case, replace(options, checks=("corroborate", *options.checks)))
    warnings = (*warnings_of(analyses, table, options), *table.warnings, *_about_labels(case))
    name = table.matching([labels], "--labels")[0] if isinstance(labels, str) else "groups"
    return Evaluation(
        name, table, options, partition, evidence, gaps, described, analyses, warnings
    )


def case_of(cohort: Table, labels: Any, options: Options) -> tuple[Case, Options]:
    """The groups to judge, once everything that can be refused without work has been."""
    require(labels is not None, "Name the column that holds the groups, with --labels.")
    for name, default in vars(Options()).items():
        require(
            name in EVALUATE or getattr(options, name) == default,
            f"evaluate makes no search, so it has no use for --{name}. Leave it out.",
        )
    require(
        options.checks == CHECKS or {*options.checks} <= {"corroborate", "signature"},
        "evaluate makes no search, so its further checks are corroborate and signature. "
        "Use --checks all.",
    )
    require(
        "signature" in options.checks or not options.signature_exclude,
        "--signature-exclude needs --checks signature. Add that, or leave it out.",
    )
    require(len(options.method) == 1, "evaluate takes one --method: the one that made the groups.")
    case = Case.of(cohort, labels, seed=options.seed, jobs=options.jobs)
    sizes = case.partition.sizes
    require(
        np.count_nonzero(sizes) > 1,
        "The labels make only one group. Choose the column of the groups, or widen --where.",
    )
    require(
        np.sum(sizes == 1) <= sizes.sum() / 2,
        "Most patients have a label of their own, like an identifier. Choose the column that "
        "holds the groups.",
    )
    require(
        case.has_features or "signature" not in options.checks or options.checks == CHECKS,
        "A signature is chosen among the features. Name them with --features.",
    )
    require(
        case.has_features or not options.residualize,
        "--residualize needs features. Name them with --features.",
    )
    table, options = with_covariates(case.cohort, options)
    if options.reference:
        case.partition.number_of(options.reference)
    if case.has_features:
        views_of(table)
    if options.method != ("auto",):
        case = replace(case, method=_maker(options, len(sizes)), stand_in=False)
    own = residualising(case.method, options.residualize)
    return replace(case, cohort=table, method=own), options


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Result):
    """What is known of given groups. Without features, what needs them is ``None``.

    Attributes
    ----------
    name : the column of the labels.
    analyses : by name, such as ``confounds`` and ``corroboration``.
    warnings : what the report flags on its first screen.
    """

    name: str
    cohort: Table
    options: Options
    partition: Partition
    evidence: Evidence | None
    gaps: Gaps | None
    profile: Profile | None
    analyses: Analyses
    warnings: tuple[str, ...]

    @property
    def solutions(self) -> "tuple[Evaluation]":
        """As a study has them: the groups are the one solution."""
        return (self,)

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.evidence, self.gaps) if self.evidence and self.gaps else None

    @property
    def p_value(self) -> float | None:
        return self.evidence.p_value if self.evidence else None

    @property
    def labels(self) -> IntArray:
        """The groups numbered from 1, in the order of ``partition.own``."""
        return self.partition.labels

    @property
    def k(self) -> int:
        return self.partition.k

    @property
    def n_assigned(self) -> int:
        return int((self.labels != UNASSIGNED).sum())

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """A row per patient, with the user's own label."""
        reasons = np.where(self.labels == UNASSIGNED, "no label", "")
        table = self.partition.labelled(pd.DataFrame({"cluster": self.labels, "reason": reasons}))
        return with_ids(pd.Series(self.cohort.ids, name=self.cohort.id_column or "row"), table)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row per group, by its number: its size and, given features, what it is like."""
        if self.profile:
            return self.profile.clusters
        counts = pd.Series(self.labels[self.labels != UNASSIGNED]).value_counts().sort_index()
        table = counts.rename_axis("cluster").reset_index(name="n")
        return table.assign(share=table["n"] / self.n_assigned, description="")

    @cached_property
    def flow(self) -> pd.DataFrame:
        """The patients left after each step, from reading to assignment."""
        return flow_table(self.cohort, self.assignments, self.options.missing)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that can be shared, under the user's own labels."""
        own, about = {"clusters": self.clusters}, {"columns": without_ranges(self.cohort.summary)}
        if self.profile:
            own |= {"profiles": self.profile.table, "variables": self.profile.variables}
            about["profile_table"] = self.profile.manuscript(self.partition.titles)
        if self.gaps and self.evidence:
            own["gaps"], about["structure"] = self.gaps.table, self.evidence.table
        own = {name: self.partition.labelled(table) for name, table in own.items()}
        parts = [own, *(analysis.tables() for analysis in self.analyses.values())]
        return stacked((self.name, tables) for tables in parts) | about | {"flow": self.flow}

    def patient_tables(self) -> dict[str, pd.DataFrame]:
        """The tables, other than ``assignments``, that may not be shared."""
        return stacked((self.name, a.patient_tables()) for a in self.analyses.values())

    def headline(self) -> str:
        if self.evidence and self.gaps:
            return explanation(self.evidence, self.gaps, self.partition)
        return NO_FEATURES

    def write(
        self, folder: str | PathLike[str], overwrite: bool = False, formats: Any = ()
    ) -> None:
        """Write the results folder, whole or not at all. ``formats`` adds pdf or png figures."""
        upward("write")(self, folder, overwrite=overwrite, formats=formats)


def _maker(options: Options, k: int) -> Method:
    """The method that made the groups. An object has its settings; a name leaves them open."""
    if not isinstance(given := options.method[0], str):
        return given
    named, known = method(given), {"k": k, "repeats": options.repeats}
    return named.with_settings(**{s: v for s, v in known.items() if v and s in named.settings})


def _without_rare_text(case: Case) -> Case:
    partition, own = case.partition, tuple(map(str, case.partition.own))
    if (shared := without_rare_text(own, case.labels - 1) if own else own) != own:
        partition = replace(partition, own=shared)
    return replace(case, cohort=with_rare_levels_pooled(case.cohort), partition=partition)


def _about_labels(case: Case) -> list[str]:
    warnings = []
    if blank := int(np.sum(case.labels == UNASSIGNED)):
        warnings.append(f"{blank:,} of {len(case.labels):,} patients have no label.")
    if "-1" in case.partition.own:
        warnings.append(
            "The label -1 was kept as a group. If it means no group, pass --missing-codes=COL=-1, "
            "where COL holds the labels."
        )
    return warnings
