"""ClustALL (Palomino-Echeverria and others, 2024): none, one or several robust stratifications."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from subphenotype.core.arrays import IntArray, rows_afforded, sample_rows
from subphenotype.core.canonical import row_order
from subphenotype.core.data import Data
from subphenotype.core.eligibility import placeable
from subphenotype.core.errors import listing, require, suggestion
from subphenotype.core.executor import limited_to, serial_blas
from subphenotype.core.rare_levels import with_rare_levels_pooled
from subphenotype.core.table import Table
from subphenotype.robustness.clustall.embedding import VariableTree
from subphenotype.robustness.clustall.ensemble import Ensemble, EnsembleSearch
from subphenotype.robustness.clustall.protocol import (
    BOOTSTRAPS,
    IMPUTATIONS,
    KS,
    NAME,
    SETTINGS,
    THRESHOLDS,
    Protocol,
    Thresholds,
)
from subphenotype.robustness.clustall.selection import Stratifications
from subphenotype.robustness.residualised import residualised
from subphenotype.robustness.verdict.sample import require_testable
from subphenotype.robustness.verdict.structure import weigh_evidence
from subphenotype.transforms.imputation.chained import features_of, imputable, impute
from subphenotype.transforms.imputation.imputations import TOO_EMPTY
from subphenotype.workflows.analyses import with_covariates
from subphenotype.workflows.imputing import imputations_of, set_aside
from subphenotype.workflows.options import CHECKS, Options
from subphenotype.workflows.running import long_running
from subphenotype.workflows.stratified import StratifiedStudy
from subphenotype.workflows.stratifying import Stratifying

_MOST_K = 20  # as many as a signature can tell apart
_NEEDS_REFITS = ("sensitivity", "candidates")


@long_running
def clustall(
    cohort: Data | pd.DataFrame, options: Options | None = None, **keywords: Any
) -> StratifiedStudy:
    """Stratify a table in hundreds of ways, and keep what survives resampling and choice of method.

    Each representative is a solution with its own column, model and verdict. There may be none.

    Parameters
    ----------
    repeats : bootstraps; by default 1,000.
    imputations : if the table has gaps: how many (by default 100), or those made elsewhere.
    options, **keywords : the other fields of :class:`Options`, such as ``k``, ``seed`` and
        ``jobs``, and those of :class:`Protocol` and :class:`Thresholds`, such as ``linkage``.

    Examples
    --------
    >>> import subphenotype as sub
    >>> cohort = sub.datasets.with_subgroups(n=150, p=6, k=2, separation=8)
    >>> study = sub.clustall(cohort.frame, repeats=20, null_draws=39)
    >>> study.verdict, study.solutions[0].k
    ('distinct', 2)
    >>> study.with_thresholds(least_group=100).solutions
    ()
    """
    given, own = set_aside(keywords), {n: keywords.pop(n) for n in SETTINGS if n in keywords}
    options = Options.from_keywords({**vars(options or Options()), **keywords})
    options = replace(options, method=(NAME,)) if options.method == ("auto",) else options
    options = replace(options, set=options.set | own, repeats=options.repeats or BOOTSTRAPS)
    protocol, thresholds = settings_of(options)
    options = replace(options, checks=tuple(c for c in options.checks if c not in _NEEDS_REFITS))
    table, options = with_covariates(features_of(cohort, NAME, "Use another method."), options)
    table = with_rare_levels_pooled(table)
    if given is not None:
        supplied, options = imputations_of(table, options, given)
        table = supplied.attached if supplied else table
    table = _without_emptiest(table, protocol.most_missing)
    require(
        set(table.schema.names) - set(options.signature_exclude),
        "--signature-exclude bars every feature, so no model could place patients. Leave some.",
    )
    seed, jobs = options.seed, options.jobs
    usable = placeable(table, options.missing)
    require_testable(table.take(usable))
    rows, imputations = _sample(row_order(table, usable), table, protocol, seed), None
    sample = table.take(rows)
    with serial_blas(), limited_to(jobs):
        if np.isnan(sample.values).any():
            m = options.imputations or IMPUTATIONS
            imputations = impute(sample, m, seed, jobs, covariates=options.residualize)
            kept = imputations.rows[row_order(imputations.incomplete)]
            rows, imputations = rows[kept], replace(imputations, rows=kept)
            sample, options = imputations.incomplete, replace(options, imputations=m)
        else:
            rows = rows[row_order(sample)]
            sample = table.take(rows)
        variables = VariableTree.of(residualised(sample, options.residualize), protocol.depths)
        seen = residualised(table.take(usable), options.residualize, seed)
        evidence = weigh_evidence(seen, draws=options.null_draws, seed=seed, jobs=jobs)
        ks = tuple(k for k in options.k or KS if k > 1)
        search = EnsembleSearch(
            imputations or [sample], variables, ks, protocol.linkage, options.residualize
        ).focused(evidence.significant, seed)
        ensemble = Ensemble.of(search, options.repeats or BOOTSTRAPS, seed, jobs)
        found = Stratifications(ensemble, thresholds, evidence.significant)
        work = Stratifying(table, rows, options, protocol, evidence, search)
        return StratifiedStudy.of(work, found)


def settings_of(options: Options) -> tuple[Protocol, Thresholds]:
    """ClustALL's settings among the options, which are refused now if it cannot follow them."""
    require(
        options.method == (NAME,),
        "clustall compares its own methods, so it runs alone. Give --method no other name.",
    )
    require(max(options.k, default=0) <= _MOST_K, f"clustall takes --k up to {_MOST_K}. Try fewer.")
    for check in _NEEDS_REFITS:
        require(
            check not in options.checks or options.checks == CHECKS,
            f"The check {check} refits one method, and clustall is many. Leave it out.",
        )
    for name, values in options.set.items():
        require(
            name in SETTINGS,
            f'clustall has no setting "{name}".{suggestion(name, SETTINGS)} '
            f"Its settings are {listing(SETTINGS, len(SETTINGS))}.",
        )
        require(len(values) == 1, f"clustall takes one value of {name}, not {len(values)}.")
    own = {name: value for name, (value,) in options.set.items()}
    least = {name: own.pop(name) for name in THRESHOLDS if name in own}
    return Protocol(**own), Thresholds(**least)


def _without_emptiest(table: Table, most: float) -> Table:
    """Patients who are too empty to be placed do not count against a column."""
    gaps = np.isnan(table.values)[placeable(table, "use")]
    shares = gaps.sum(axis=0) / max(len(gaps), 1)
    names = [name for name, share in zip(table.schema.names, shares, strict=True) if share > most]
    require(
        len(names) < len(table.schema),
        f"Every feature is more than {most:.0%} missing. Raise that with --set most_missing=0.5.",
    )
    return imputable(table.without(names, f"{TOO_EMPTY} (over {most:.0%} missing)"))[0]


def _sample(rows: IntArray, table: Table, protocol: Protocol, seed: int) -> IntArray:
    most = rows_afforded(protocol.most_patients, len(table.schema))
    return np.sort(rows[sample_rows(len(rows), most, np.random.default_rng(seed))])
