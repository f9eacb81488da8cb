"""The verdict on a cohort, without a whole study."""

from dataclasses import dataclass

import pandas as pd

from subphenotype.core.result import Result
from subphenotype.robustness.verdict.gaps import Gaps
from subphenotype.robustness.verdict.judgement import Verdict, explanation, verdict_of
from subphenotype.robustness.verdict.structure import Evidence


@dataclass(frozen=True, eq=False, repr=False)
class StructureTest(Result):
    """The evidence against the null, and the gaps in a quick default solution."""

    evidence: Evidence
    gaps: Gaps

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.evidence, self.gaps)

    @property
    def p_value(self) -> float:
        return self.evidence.p_value

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"structure": self.evidence.table, "gaps": self.gaps.table}

    def headline(self) -> str:
        return explanation(self.evidence, self.gaps)
