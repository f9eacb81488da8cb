"""Findings in plain words."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.clinical.outcomes.effects import Effect, Significance
from subphenotype.clinical.outcomes.finding import Finding
from subphenotype.clinical.outcomes.sample import APPROXIMATE
from subphenotype.core.errors import listing
from subphenotype.core.privacy import LEAST_POOLED
from subphenotype.core.significance import p_text

MEASURES = {
    "odds_ratio": "odds ratio",
    "mean_difference": "mean difference",
    "hazard_ratio": "hazard ratio",
    "subdistribution_hazard_ratio": "Fine-Gray hazard ratio",
}


def figure(value: float) -> str:
    """An estimate to three digits, or two below 1."""
    digits = 3 if abs(value) >= 1 else 2
    places = np.clip(digits - 1 - np.floor(np.log10(abs(value) or 0.1)), 0, 12)
    return f"{value:z,.{int(places)}f}"


def percentage(share: float) -> str:
    return "" if np.isnan(share) else f"{share:z.1%}"


def interval(row: Any, written: Callable[[float], str] = figure) -> str:
    """``2.10 (1.45 to 3.04)``, of any row that has an estimate and its ends."""
    ends = "" if np.isnan(row.lower) else f" ({written(row.lower)} to {written(row.upper)})"
    return written(row.estimate) + ends


def significance(test: Significance | Effect) -> str:
    """The p-value, or why there is none."""
    if np.isnan(test.p_value):
        return test.note or "not testable"
    return p_text(test.p_value) + f", {APPROXIMATE}" * (APPROXIMATE in test.note)


def key_finding(found: Finding, title: Callable[[int], str], adjust: Sequence[str]) -> str:
    """The range over the clusters, the strongest comparison, and any interaction."""
    sentences = [f"{found.outcome.title} (n = {found.n:,}): {_range(found, title)}"]
    hard = [row for row in found.effects if not row.corrected]
    final = [row for row in hard if row.measure == hard[0].measure]
    final = [row for row in final if row.adjusted == final[-1].adjusted]
    if estimated := [row for row in final if not np.isnan(row.p_value)]:
        row = min(estimated, key=lambda each: each.p_value)
        how = f"Adjusted for {listing(adjust, 3)}, the" if row.adjusted else "The crude"
        sentences.append(
            f"{how} {MEASURES[row.measure]} of {title(row.cluster)} against "
            f"{title(int(row.reference))} is {interval(row)}"
        )
    elif final:
        row = final[0]
        sentences.append(f"The {MEASURES[row.measure]} of {title(row.cluster)} is {row.note}")
    if treated := found.treatment:
        sentences.append(f"Interaction of cluster and {treated.name}: {significance(treated.test)}")
    return ". ".join(sentences) + "."


def _telling(at: pd.DataFrame) -> tuple[float, ...]:
    """The best horizon covers every cluster, has events and many patients, and is late."""
    reached = (at["at_risk"] >= LEAST_POOLED).sum()
    return at["estimate"].count(), at["estimate"].max() > 0, reached, at["time"].iloc[0]


def _range(found: Finding, title: Callable[[int], str]) -> str:
    rows, tests = found.summary, [t for t in found.tests if t.analysis == found.outcome.analysis]
    p, when = significance(tests[-1]), ""
    if rows.empty or not found.effects:
        return p if rows.empty else f"by cluster, {p}"
    if "time" in rows:
        rows = max((at for _, at in rows.groupby("time")), key=_telling)
        when = f"by time {rows['time'].iloc[0]:,g}, "
    rows = rows.drop_duplicates("cluster").dropna(subset="estimate").sort_values("estimate")
    if len(rows) < 2:
        return f"by cluster, {p}"
    means = found.effects[0].measure == "mean_difference"
    low, high = (
        f"{figure(row.estimate) if means else percentage(row.estimate)} in {title(row.cluster)}"
        for row in rows.iloc[[0, -1]].itertuples()
    )
    return f"{when}{'means ' * means}from {low} to {high} ({p})"
