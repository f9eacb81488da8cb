"""How well ``auto`` recovers known groups, beside two usual baselines.

python benchmarks/recovery.py [simulated] [real] [held-out]
"""

import sys
import warnings

import labelled
import numpy as np
import pandas as pd
from common import show
from joblib import Parallel, delayed
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture

import subphenotype as sub
from subphenotype.datasets import Cohort, with_subgroups

KS = range(2, 9)
SCENARIOS = {
    "unequal sizes": {"shares": "falling"},
    "elongated groups": {"elongation": 6},
    "across a severity axis": {"severity": 2},
    "unequal spreads": {"spread_ratio": 2.5},
    "noise columns": {"noise_columns": 20},
    "outliers": {"outliers": 0.04},
    "skewed": {"skewed": True},
    "mixed types": {"mixed": True, "p": 12},
    "gaps": {"missing": 0.2},
    "all at once": {
        "mixed": True,
        "skewed": True,
        "missing": 0.1,
        "outliers": 0.02,
        "noise_columns": 5,
        "elongation": 2,
        "p": 12,
    },
}
SHAPES = [(300, 2), (500, 3), (800, 4), (1000, 5)]  # patients and groups


def simulated() -> list[tuple[str, Cohort]]:
    cohorts = []
    for name, options in SCENARIOS.items():
        for n, k in SHAPES:
            shares = {"shares": 0.55 ** np.arange(k)} if "shares" in options else {}
            seed = 1000 + len(cohorts)
            cohorts.append(
                (name, with_subgroups(n, k=k, separation=5, seed=seed, **options | shares))
            )
    return cohorts


def baselines(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """k-means by silhouette and a mixture by BIC, on one-hot, mean-imputed z-scores."""
    x = pd.get_dummies(frame, dtype=float).astype(float)
    x = ((x - x.mean()) / x.std().replace(0, 1)).fillna(0).to_numpy()
    partitions = [KMeans(k, n_init=10, random_state=0).fit_predict(x) for k in KS]
    forms = ("spherical", "diag", "tied", "full")
    mixtures = [
        GaussianMixture(k, covariance_type=form, random_state=0).fit(x)
        for k in KS
        for form in forms
    ]
    return (
        max(partitions, key=lambda labels: silhouette_score(x, labels)),
        min(mixtures, key=lambda mixture: mixture.bic(x)).predict(x),
    )


def score(name: str, cohort: Cohort) -> dict:
    warnings.simplefilter("ignore")
    # Neither the number of null draws nor the final repeats has any say in the choice.
    table = sub.Table(cohort.frame, missing_codes="none")
    first = sub.discover(table, repeats=1, jobs=1).solutions[0]
    found = zip(
        ("k-means", "mixture", "auto"), (*baselines(cohort.frame), first.labels), strict=True
    )
    aris = {method: adjusted_rand_score(cohort.labels, labels) for method, labels in found}
    return {"data": name, **aris, "solution": first.name}


def main(parts: list[str]) -> None:
    real = labelled.load() if set(parts) - {"simulated"} else {}
    cohorts = {
        "simulated": simulated(),
        "real": [item for item in real.items() if item[0] not in labelled.HELD_OUT],
        "held-out": [item for item in real.items() if item[0] in labelled.HELD_OUT],
    }
    for part in parts:
        rows = pd.DataFrame(Parallel(-1)(delayed(score)(*item) for item in cohorts[part]))
        mean = {"data": "**mean**", **rows.mean(numeric_only=True)}
        if part == "simulated":
            rows = rows.groupby("data", sort=False).mean(numeric_only=True).reset_index()
        show(f"Adjusted Rand index: {part}", pd.concat([rows, pd.DataFrame([mean])]).round(3))


if __name__ == "__main__":
    main(sys.argv[1:] or ["simulated", "real", "held-out"])
