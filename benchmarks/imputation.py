"""Coverage of pooled intervals after imputation, beside R's mice.

python benchmarks/imputation.py [coverage] [mice] [--quick]

"mice" is R's coverage beside ours on fewer cohorts. It takes two minutes.
"""

import sys

import numpy as np
import pandas as pd
from common import machine, show
from peers import in_r, row, warmed
from scipy.special import expit

import subphenotype as sub
from subphenotype.data.schema import Column, Schema
from subphenotype.stats.rubin import pool

QUICK = "--quick" in sys.argv
SIMULATIONS = 20 if QUICK else 1000
PEER_SIMULATIONS = 5 if QUICK else 150
PATIENTS, M, PEER_M = 300, 10, 5  # the first and last as in peers.R
CATEGORIES = Column("b", sub.Kind.BINARY, (*"01",)), Column("g", sub.Kind.NOMINAL, (*"012",))
SCHEMA = Schema((*map(Column, "yzx"), *CATEGORIES))
TRUTH = {"z": 0.5, "x": 0.5, "b": 0.5, "g = 1": -0.5, "g = 2": 0.5}
# The complete column on which missingness depends, and the incomplete columns.
MECHANISMS = {"y, x, b, g given z": ("z", "yxbg"), "z, x, b, g given y": ("y", "zxbg")}


def design(values: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(values)), values[:, 1:4], values[:, 4:] == [1, 2]])


def cohort(seed: int, cause: str, incomplete: str) -> np.ndarray:
    """About a quarter of each incomplete column is missing, more often where ``cause`` is high."""
    rng, n = np.random.default_rng(seed), PATIENTS
    z = rng.normal(size=n)
    x = 0.5 * z + rng.normal(size=n)
    b = rng.random(n) < expit(0.5 * x - 0.3)
    g = (np.outer(z, [0, 0.6, -0.6]) + rng.gumbel(size=(n, 3))).argmax(axis=1)
    values = np.column_stack([np.zeros(n), z, x, b, g])
    values[:, 0] = design(values)[:, 1:] @ [*TRUTH.values()] + rng.normal(size=n)
    driver = values[:, SCHEMA.names.index(cause)]
    chance = expit(-1.2 + 0.7 * (driver - driver.mean()) / driver.std())
    for name in incomplete:
        values[rng.random(n) < chance, SCHEMA.names.index(name)] = np.nan
    return values


def regression(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = design(values), values[:, 0]
    inverse = np.linalg.inv(x.T @ x)
    beta = inverse @ x.T @ y
    return beta[1:], np.diag(inverse)[1:] * np.sum((y - x @ beta) ** 2) / (len(x) - len(beta))


def intervals(values: np.ndarray, seed: int, m: int = M) -> tuple[np.ndarray, np.ndarray]:
    completed = (t.values for t in sub.impute(sub.Table.from_values(values, SCHEMA), m, seed, 1))
    estimates, variances = zip(*map(regression, completed), strict=True)
    return pool(np.array(estimates), np.array(variances), PATIENTS - len(TRUTH) - 1).interval()


def rows(title: str, ends: np.ndarray) -> list[dict]:
    """From (simulations, 2, coefficients) ends of intervals."""
    return [
        {
            "missing in": title,
            "coefficient": name,
            "coverage (%)": 100 * np.mean((low <= truth) & (truth <= high)),
            "bias": np.mean((low + high) / 2) - truth,
            "width": np.mean(high - low),
        }
        for (name, truth), (low, high) in zip(TRUTH.items(), ends.T, strict=True)
    ]


def coverage() -> list[dict]:
    return [
        each
        for title, how in MECHANISMS.items()
        for each in rows(
            title, np.array([intervals(cohort(s, *how), s) for s in range(SIMULATIONS)])
        )
    ]


def mice() -> list[dict]:
    """So few cohorts tell coverage only over all the coefficients together."""
    cohorts = [cohort(s, *how) for how in MECHANISMS.values() for s in range(PEER_SIMULATIONS)]
    theirs = in_r("mice-coverage", pd.DataFrame(np.vstack(cohorts), columns=SCHEMA.names))[1]
    ours = np.array([intervals(values, s, PEER_M) for s, values in enumerate(cohorts)])
    truth, found = np.array([*TRUTH.values()]), []
    for name, ends in {"mice": theirs.reshape(ours.shape), "subphenotype": ours}.items():
        covered = 100 * ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean(axis=1)
        found.append(
            {
                "software": name,
                "cohorts": len(cohorts),
                "coverage (%)": covered.mean(),
                "standard error": covered.std(ddof=1) / np.sqrt(len(cohorts)),
                "width": np.mean(ends[:, 1] - ends[:, 0]),
            }
        )
    return found


def correlated(n: int, p: int, incomplete: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A table with a tenth of its first columns missing, and the values that were removed."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n, 5)) @ rng.normal(size=(5, p)) + rng.normal(size=(n, p))
    missing = (rng.random((n, p)) < 0.1) & (np.arange(p) < incomplete)
    return pd.DataFrame(np.where(missing, np.nan, values)).add_prefix("x"), values.T[missing.T]


def beside_mice() -> list[dict]:
    """The error is that of the mean of the imputations against the removed values."""
    frame, removed = correlated(766, 74, 30)
    ours, theirs = warmed(lambda: sub.impute(frame, 5).cells.mean(0)), in_r("mice", frame)
    errors = (np.sqrt(np.mean((means - removed) ** 2)) for _, means in (ours, theirs))
    job = "Multiple imputation, 766 x 74, m 5; 10 iterations against the peer's 5"
    return [row(job, "mice", ours, theirs, "error {:.2f} v {:.2f}".format(*errors))]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, mice)}
    print(machine())
    for name in [word for word in sys.argv[1:] if word != "--quick"] or parts:
        show(name, pd.DataFrame(parts[name]()))
