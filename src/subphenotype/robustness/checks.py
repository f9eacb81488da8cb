"""Further checks of candidates that are already fitted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from subphenotype.core.arrays import NOISE, UNASSIGNED
from subphenotype.core.data import Data
from subphenotype.core.errors import require
from subphenotype.core.executor import Failure, run, tolerant
from subphenotype.core.method import require_count
from subphenotype.core.model import Model
from subphenotype.core.significance import LEAST_DRAWS
from subphenotype.core.table import Table
from subphenotype.metrics.agreement import adjusted_rand
from subphenotype.mixture.fitted import mixture_of
from subphenotype.robustness.candidates import Candidate
from subphenotype.robustness.independence import largest_residual
from subphenotype.robustness.likelihood_ratio import likelihood_ratio_test
from subphenotype.robustness.null_gap import cost_of, null_gap, null_population
from subphenotype.robustness.residualised import covariates_of, residualised
from subphenotype.robustness.stability import Stability, stability

Check = Callable[[], Stability | dict[str, float]]

_LEAST_NULL_DRAWS = 2


def check_candidates(
    candidates: Sequence[Candidate],
    cohort: Data,
    *,
    repeats: int = 0,
    bootstraps: int = 0,
    null_draws: int = 0,
    seed: int = 0,
    jobs: int | None = None,
) -> list[Candidate]:
    """The candidates, each with the checks that apply to it. A count of 0 skips that check.

    Parameters
    ----------
    cohort : the patients that the candidates were fitted to.
    repeats : subsamples for stability, where it is not yet measured.
    bootstraps : draws for the likelihood-ratio test of mixtures. Their bivariate residuals, which
        cost little, are always added.
    null_draws : null cohorts for the gap of centres and medoids.
    """
    require_counts(repeats, bootstraps, null_draws)
    models = {at: c.model for at, c in enumerate(candidates) if c.model}
    tasks: list[tuple[int, Check]] = []
    for at, model in models.items():
        if repeats and model.k > 1 and not candidates[at].stability:
            tasks.append((at, partial(stability, model, cohort, repeats, seed)))
        if mixture_of(model) and isinstance(cohort, Table):
            tasks.append((at, partial(largest_residual, model, cohort)))
        if mixture_of(model) and bootstraps:
            tasks.append((at, partial(likelihood_ratio_test, model, cohort, bootstraps, seed)))
    compact = {at: model for at, model in models.items() if cost_of(model)}
    if null_draws and compact and isinstance(cohort, Table):
        covariates = covariates_of(next(iter(compact.values())).method)
        null = null_population(residualised(cohort, covariates, seed), seed)
        tasks += [(at, partial(null_gap, m, null, null_draws, seed)) for at, m in compact.items()]

    tasks.reverse()  # the largest k, which takes longest, usually comes last
    results = run(tolerant(lambda task: task[1]()), tasks, jobs=jobs, title="Checking candidates")
    checked = list(candidates)
    for (at, _), result in reversed(list(zip(tasks, results, strict=True))):
        checked[at] = _with_result(checked[at], result)
    return checked


def require_counts(repeats: int, bootstraps: int, null_draws: int) -> None:
    """Each is 0, or large enough for its check."""
    require_count("repeats", repeats, at_least=0)
    if bootstraps != 0:
        require_count("bootstraps", bootstraps, at_least=LEAST_DRAWS)
    if null_draws != 0:
        require_count("null_draws", null_draws, at_least=_LEAST_NULL_DRAWS)


def true_labels(truth: str | ArrayLike, cohort: Data) -> np.ndarray:
    """Labels from known groups, or the column that holds them. 0 and "noise" are noise."""
    if isinstance(truth, str) and isinstance(cohort, Table):
        require(
            truth not in cohort.schema.names,
            f'"{truth}" is a feature, so it cannot also be the truth. Exclude it from the table.',
        )
        truth = cohort.source_column(truth)
    require(
        np.shape(truth) == (len(cohort),),
        f"truth must be a column's name, or one group for each of the {len(cohort):,} patients.",
    )
    codes, groups = pd.factorize(np.asarray(truth))
    is_noise = [str(group).strip().casefold() in ("0", "0.0", "noise") for group in groups]
    return np.r_[np.where(is_noise, NOISE, np.arange(len(groups)) + 1), UNASSIGNED][codes]


def against_truth(candidate: Candidate, truth: np.ndarray) -> Candidate:
    """Add the ARI with ``truth`` and, for a density model, how well it tells noise."""
    return _with_result(candidate, _recovery(candidate.model, truth) if candidate.model else {})


def _recovery(model: Model, truth: np.ndarray) -> dict[str, float]:
    scores = {"truth_ari": adjusted_rand(truth, model.labels)}
    if "noise" in model.metrics:
        known = (truth != UNASSIGNED) & (model.labels != UNASSIGNED)
        is_noise, called = truth[known] == NOISE, model.labels[known] == NOISE
        right = {"noise_sensitivity": called[is_noise], "noise_specificity": ~called[~is_noise]}
        scores |= {name: float(each.mean()) for name, each in right.items() if len(each)}
    return scores


def _with_result(candidate: Candidate, result: Stability | dict[str, float] | Failure) -> Candidate:
    if isinstance(result, Stability):
        return replace(candidate, stability=result)
    if isinstance(result, Failure):
        reason = f"{candidate.reason} A further check failed: {result.reason}"
        return replace(candidate, reason=reason.strip())
    return replace(candidate, checks={**candidate.checks, **result})
