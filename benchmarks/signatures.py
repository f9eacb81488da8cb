"""Signatures among noise, transfer to new patients, and the bedside calculator.

python benchmarks/signatures.py [--quick]
"""

import argparse
import time

import numpy as np
import pandas as pd
from common import machine, show

import subphenotype as sub

FIRST_SEED = 7000
GROUPS = 4  # each is raised on one variable of its own
NEW_PATIENTS = 2000
RECOVERY = [(200, 30, 0.0), (600, 30, 0.0), (600, 30, 0.2), (600, 300, 0.0)]
SIZES = [(600, 30), (1000, 30), (1_000_000, 30), (1000, 20_000)]


def planted(
    n: int, p: int, missing: float, shift: float, seed: int
) -> tuple[sub.Table, np.ndarray]:
    rng = np.random.default_rng(seed)
    labels = rng.integers(GROUPS, size=n) + 1
    values = rng.normal(size=(n, p)) + shift * np.eye(GROUPS, p)[labels - 1]
    values[rng.random(values.shape) < missing] = np.nan
    return sub.Table.from_values(values), labels


def recovery(n: int, p: int, missing: float, seed: int) -> dict:
    cohort, labels = planted(n, p, missing, 1.5, seed)
    chosen = {*sub.signature(cohort, labels, seed=seed).variables}
    true = len(chosen & {*cohort.schema.names[:GROUPS]})
    design = {"patients": n, "variables": p, "missing": missing}
    return design | {"recall": true / GROUPS, "false inclusions": len(chosen) - true}


def transfer(missing: float, seed: int) -> dict:
    cohort, labels = planted(600, 30, missing, 3.0, seed)
    new, truth = planted(NEW_PATIENTS, 30, missing, 3.0, seed + 1000)
    found, bedside = sub.signature(cohort, labels, seed=seed), sub.calculator(cohort, labels)
    right = pd.Series(found.model.assign(new.frame).labels == truth)
    complete = new.frame[list(found.variables)].notna().all(axis=1)
    answered = bedside.predict(new.frame).dropna()
    # The best possible rule: the largest log-likelihood ratio, which is 0 for a missing value.
    best = np.nan_to_num(new.values[:, :GROUPS] - 1.5).argmax(axis=1) + 1
    return {
        "missing": missing,
        "cross-validated": found.accuracy,
        "new patients": right.mean(),
        "complete": right[complete].mean(),
        "incomplete": right[~complete].mean(),
        "surrogate": np.mean(found.shareable.assign(new.frame).labels == truth),
        "best possible": np.mean(best == truth),
        "calculator, stated": bedside.agreement,
        "calculator, new": np.mean(answered.to_numpy().argmax(axis=1) + 1 == truth[answered.index]),
    }


def timed(n: int, p: int) -> dict:
    cohort, labels = planted(n, p, 0.02, 3.0, FIRST_SEED)
    row: dict = {"patients": n, "variables": p}
    for analysis in (sub.signature, sub.calculator):
        start = time.process_time()
        analysis(cohort, labels)
        row[analysis.__name__] = time.process_time() - start
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    seeds = range(FIRST_SEED, FIRST_SEED + (10 if quick else 50))
    print(machine())
    rows = pd.DataFrame(recovery(*design, seed) for design in RECOVERY for seed in seeds)
    table = rows.groupby(["patients", "variables", "missing"], as_index=False).mean()
    show(f"{GROUPS} planted variables among noise, mean of {len(seeds)} cohorts", table)
    rows = pd.DataFrame(transfer(missing, seed) for missing in (0.0, 0.1, 0.3) for seed in seeds)
    show("Accuracy on held-out patients", rows.groupby("missing", as_index=False).mean())
    show("CPU seconds", pd.DataFrame(timed(*size) for size in SIZES[: 2 if quick else None]))


if __name__ == "__main__":
    main()
