"""The main job: find subgroups, judge them and describe them."""

from typing import Any

import pandas as pd

from subphenotype.clinical.profiles import profile
from subphenotype.core.table import Table
from subphenotype.metrics.agreement import adjusted_rand
from subphenotype.robustness.explore import Exploration, fit_candidates, grid
from subphenotype.robustness.sensitivity import sensitivity
from subphenotype.robustness.stability import stability
from subphenotype.robustness.verdict.gaps import Terrain
from subphenotype.robustness.verdict.judgement import verdict_of
from subphenotype.robustness.verdict.structure import weigh_evidence
from subphenotype.workflows.methods import method
from subphenotype.workflows.options import Options
from subphenotype.workflows.study import Solution, Study


def discover(
    cohort: Table | pd.DataFrame, options: Options | None = None, **keywords: Any
) -> Study:
    """Find subgroups."""
    table = cohort if isinstance(cohort, Table) else Table(cohort)
    o = options or Options(**keywords)
    evidence = weigh_evidence(table, draws=o.null_draws, seed=o.seed, jobs=o.jobs)
    names = ("famd-kmeans", "gower-pam") if o.method == ("auto",) else o.method
    methods = []
    for base in (method(name, missing=o.missing) for name in names):
        ks = {"k": o.k or range(2, 9)} if "k" in base.settings else {}
        methods += grid(base, {**ks, **o.set})
    candidates = fit_candidates(methods, table, o.seed, o.jobs)
    models = sorted(
        (c.model for c in candidates if c.model),
        key=lambda m: m.metrics.get("icl", -m.metrics.get("silhouette", 0)),
    )[:3]
    terrain = Terrain(table, o.seed)
    solutions = []
    for at, model in enumerate(models):
        gaps = terrain.gaps(model.labels)
        name = f"{model.method.title}-{model.k}"
        solutions.append(
            Solution(
                name,
                f"cluster_{at + 1}" if at else "cluster",
                model,
                model.without_patients(table) if model.rule.embeds_patients else model,
                verdict_of(evidence, gaps),
                gaps,
                stability(model, table, o.repeats or 20, o.seed, o.jobs),
                profile(table, model.labels),
                model.assign(table),
                adjusted_rand(models[0].labels, model.labels),
                sensitivity(model, table) if o.checks else None,
            )
        )
    return Study(
        table,
        o,
        evidence,
        Exploration(tuple(candidates)),
        tuple(solutions),
        "It has the best silhouette.",
        table.warnings,
    )
