"""How much tighter a candidate's clusters are than those it finds in the verdict's null."""

import numpy as np

from subphenotype.core.executor import Failure, spawn, tolerant
from subphenotype.core.model import Model
from subphenotype.core.table import Table
from subphenotype.robustness.verdict.population import Population
from subphenotype.robustness.verdict.sample import prepare_sample, views_of

_COSTS = ("cost", "wss")  # what medoids and centres minimise


def cost_of(model: Model) -> str | None:
    """The metric that the gap compares, for a model of centres or medoids."""
    return next((name for name in _COSTS if name in model.metrics), None)


def null_population(cohort: Table, seed: int) -> Population:
    """The Gaussian copula of a tamed sample, without its derived columns and stray patients."""
    rng = np.random.default_rng(seed)
    return Population(prepare_sample(views_of(cohort)[-1], rng)[0], rng)


def null_gap(model: Model, population: Population, draws: int, seed: int) -> dict[str, float]:
    """``excess`` is 1 - WSS / null WSS, and ``null_sd`` its SD among the null cohorts.

    The whole pipeline is refitted to the tamed cohort behind ``population`` and to each draw, with
    the same number of components. For medoids, their total distance stands in for WSS.
    """
    cohort, name = population.table, cost_of(model) or ""
    own = model.method.fit(cohort, model.seed)
    chosen = {n: value for n, value in own.rule.chosen.items() if n in model.method.settings}
    method = model.method.with_settings(**chosen)

    @tolerant
    def cost(seed: int) -> float:
        drawn = cohort.with_values(population.draw(np.random.default_rng(seed)))
        return method.fit(drawn, seed).metrics[name]

    null = np.array([c for c in map(cost, spawn(seed, draws)) if not isinstance(c, Failure)])
    if len(null) < 2 or not null.any():
        return {}
    return {
        "excess": float(1 - own.metrics[name] / null.mean()),
        "null_sd": float(null.std(ddof=1) / null.mean()),
    }
