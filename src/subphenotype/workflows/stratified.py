"""What ``clustall`` returns: a study whose solutions are the representative stratifications."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from subphenotype.clinical.patient_map import View
from subphenotype.core.assignment import with_ids
from subphenotype.core.errors import listing, require
from subphenotype.core.executor import limited_to, serial_blas
from subphenotype.core.names import Naming
from subphenotype.core.nesting import units_of
from subphenotype.core.significance import p_text
from subphenotype.robustness.clustall.protocol import THRESHOLDS
from subphenotype.robustness.clustall.selection import Stratifications
from subphenotype.robustness.explore import Exploration
from subphenotype.robustness.verdict.gaps import Gaps
from subphenotype.robustness.verdict.judgement import Verdict, explanation, verdict_of
from subphenotype.transforms.imputation.imputations import Imputations, too_empty
from subphenotype.workflows.analyses import warnings_of
from subphenotype.workflows.cautions import cautions
from subphenotype.workflows.stratifying import Stratifying
from subphenotype.workflows.study import Study

_CHOICE = "Stratifications with a gap come first, and then those that most methods agree on."
_NO_STRATIFICATION = "no robust stratification"
_LEAST_TRANSFER = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class StratifiedStudy(Study):
    """A :class:`Study` with a solution for each representative, or with none.

    Attributes
    ----------
    stratifications : all that were made, with their stability, groups and representatives.
    places : each solution's row among those.
    gaps : the first solution's or, with none, the likeliest in the cohort.
    """

    stratifications: Stratifications
    places: tuple[int, ...]
    stratifying: Stratifying
    gaps: Gaps

    @classmethod
    def of(cls, work: Stratifying, found: Stratifications) -> Self:
        table, options, evidence = work.cohort, work.options, work.evidence
        places, solutions = work.solutions(found)
        drawn = work.search.imputations
        imputations = (
            replace(drawn, rows=np.sort(drawn.rows)) if isinstance(drawn, Imputations) else None
        )
        warnings = (
            *warnings_of(solutions[0].analyses if solutions else {}, table, options),
            *(imputations.warnings() if imputations else too_empty(table)),
            *cautions(table, evidence, solutions, list(work.search.ks)),
            *(
                f"The model of {s.name} gives only {share:.0%} of held-out patients their cluster."
                for s in solutions
                if (share := s.model.metrics["transfer_accuracy"]) < _LEAST_TRANSFER
            ),
        )
        choice = f"{found.headline()} {_CHOICE}" if solutions else found.headline()
        parts = table, options, evidence, Exploration(()), tuple(solutions), choice, warnings
        first = solutions[0].gaps if solutions else work.likeliest_gaps()
        return cls(*parts, found, places, work, first, imputations=imputations)

    def with_thresholds(self, **thresholds: Any) -> Self:
        """The study under other :class:`Thresholds`. No stratification or bootstrap is redone."""
        for name in thresholds:
            require(
                name in THRESHOLDS, f'"{name}" is none of the thresholds: {listing(THRESHOLDS)}.'
            )
        found, options = self.stratifications, self.stratifying.options
        found = replace(found, thresholds=replace(found.thresholds, **thresholds))
        options = replace(options, set=options.set | thresholds)
        with serial_blas(), limited_to(options.jobs):
            return self.of(replace(self.stratifying, options=options), found)

    @property
    def verdict(self) -> Verdict:
        """The first solution's, or with none the cohort's."""
        return verdict_of(self.evidence, self.gaps)

    @cached_property
    def assignments(self) -> pd.DataFrame:
        if self.solutions:
            return super().assignments
        reasons = self.stratifying.reasons
        table = pd.DataFrame({"reason": np.where(reasons == "", _NO_STRATIFICATION, reasons)})
        blank = table.reindex(columns=["cluster", "probability", "distance", "fit", "reason"])
        ids = pd.Series(self.cohort.ids, name=self.cohort.id_column or "row")
        return with_ids(ids, blank.astype({"cluster": "Int64"}))

    @cached_property
    def maps(self) -> list[View]:
        """Each solution on the first two principal components of its own embedding."""
        search, sampled = self.stratifying.search, self.stratifying.rows
        rows = np.unique(units_of(search.imputations[0]), return_index=True)[1]  # a subject once
        views = []
        for solution, place in zip(self.solutions, self.places, strict=True):
            points = search.map(*self.stratifications.table.loc[place, ["family", "depth"]])
            views.append(View(("PC 1", "PC 2"), points[rows], solution.labels[sampled[rows]]))
        return views

    @cached_property
    def overview(self) -> pd.DataFrame:
        """A row per solution, with how it was made and how well its model transfers it."""
        own = self.stratifications.table.loc[list(self.places)].reset_index(drop=True)
        signatures: list[Any] = [s.analyses["signature"] for s in self.solutions]
        made = own[["family", "depth", "distance", "clusterer", "group_size"]].assign(
            signature=[", ".join(each.variables) for each in signatures],
            signature_accuracy=[each.accuracy for each in signatures],
            transfer_accuracy=[s.model.metrics["transfer_accuracy"] for s in self.solutions],
        )
        return super().overview.join(made)

    def _searched(self) -> dict[str, pd.DataFrame]:
        own, names = self.stratifications.tables(), [s.name for s in self.solutions]
        own["candidates"] = own["candidates"].assign(solution=pd.Series(names, self.places, object))
        return own

    def headline(self) -> str:
        if self.solutions:
            return super().headline()
        cohort, why = explanation(self.evidence, self.gaps), self.stratifications.headline()
        if not self.evidence.significant:
            return f"{cohort} {why}"
        return (
            f"No robust stratification. {why} Yet these patients are more clustered than one "
            f"smooth population would be ({p_text(self.p_value)}), and the verdict is "
            f"{self.verdict}: another method may find the subgroups."
        )

    def rename(self, names: Naming, solution: int = 0) -> Study:
        return super().rename(names, solution) if self.solutions else self

    def _main_table(self) -> pd.DataFrame:
        return self.overview if self.solutions else self.stratifications.table
