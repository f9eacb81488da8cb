"""What ClustALL finds in real and simulated cohorts, and how fast.

python benchmarks/clustall.py [--quick] [--data FOLDER]
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import machine, show
from peers import row, warmed

import subphenotype as sub
from subphenotype.metrics.agreement import adjusted_rand

FIRST_SEED = 7000  # none of these cohorts played a part in the design
PATIENTS = 300
R_SECONDS = 185  # the ClustAll package on wdbc.csv with 100 bootstraps; stated, not run here
SIMULATED = {"repeats": 20, "null_draws": 39}
# Variables in each block, groups in each, and noise variables.
SHAPES = [
    ((6, 6), (2, 2), 0),
    ((6, 6), (2, 2), 12),
    ((10, 4), (2, 2), 4),
    ((6, 6), (3, 2), 4),
    ((6, 6), (3, 3), 4),
]


def timed(cohort, **settings):
    start = time.perf_counter()
    study = sub.clustall(cohort, **settings)
    return study, time.perf_counter() - start


def categorised(frame):
    """Every third column becomes binary."""
    return frame.assign(**{c: frame[c] > frame[c].mean() for c in frame.columns[::3]})


def agreements(study, labels):
    return ", ".join(f"{adjusted_rand(labels, s.labels):.2f}" for s in study.solutions)


def breast_cancer(folder, quick):
    frame, incomplete = (pd.read_csv(folder / f"{name}.csv") for name in ("wdbc", "wdbc_missing"))
    diagnosis = pd.factorize(frame["Diagnosis"])[0] + 1
    frame, incomplete = (
        frame.drop(columns=["ID", "Diagnosis"]),
        incomplete.drop(columns="Diagnosis"),
    )
    repeats, m = (10, 3) if quick else (100, 100)
    whole, seconds = timed(frame, repeats=repeats)
    partial, longer = timed(incomplete, repeats=repeats, imputations=m)
    rows = [
        (name, repeats, imputations, own, agreements(study, diagnosis), agreements(study, first))
        for first in [whole.solutions[0].labels]
        for name, imputations, own, study in [
            ("wdbc.csv", 0, seconds, whole),
            ("wdbc_missing.csv", m, longer, partial),
        ]
    ]
    names = ["File", "Bootstraps", "Imputations", "Seconds", "ARI with diagnosis"]
    title = f"Breast cancer (the R package: {R_SECONDS} s for the first row, best ARI 0.755)"
    show(title, pd.DataFrame(rows, columns=[*names, "ARI with first complete-data solution"]))


def without_subgroups(seeds):
    rows = []
    for name, loading, mixed in [
        ("independent noise", 0, False),
        ("independent noise, mixed", 0, True),
        ("one latent severity", 1.5, False),
    ]:
        studies = []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            values = loading * rng.normal(size=(PATIENTS, 1)) + rng.normal(size=(PATIENTS, 12))
            frame = pd.DataFrame(values).add_prefix("v")
            studies.append(sub.clustall(categorised(frame) if mixed else frame, **SIMULATED))
        found = sum(bool(study.solutions) for study in studies)
        rows.append((name, len(seeds), found, sum(s.verdict == "none" for s in studies)))
    names = ["Cohort", "Cohorts", "With a stratification", "Verdict none"]
    show("No subgroups", pd.DataFrame(rows, columns=names))


def crossed(widths, ks, noise, seed):
    """Groups 3 SD apart in each variable of their block, in an order that varies by variable."""
    rng = np.random.default_rng(seed)
    truths = [rng.integers(k, size=PATIENTS) for k in ks]
    means = [
        3 * np.array([rng.permutation(k) for _ in range(p)]).T[truth]
        for p, k, truth in zip(widths, ks, truths, strict=True)
    ]
    values = np.hstack([*means, np.zeros((PATIENTS, noise))])
    return pd.DataFrame(values + rng.normal(size=values.shape)).add_prefix("v"), truths


def is_recovered(truth, study):
    """Whether merging some solution's clusters gives the grouping, at ARI 0.8."""
    merged = (pd.crosstab(s.labels, truth).idxmax(axis=1)[s.labels] for s in study.solutions)
    return any(adjusted_rand(truth + 1, labels.to_numpy() + 1) >= 0.8 for labels in merged)


def two_groupings(seeds):
    rows = []
    for widths, ks, noise in SHAPES:
        counts = [0, 0]
        for seed in seeds:
            frame, truths = crossed(widths, ks, noise, seed)
            for at, cohort in enumerate((frame, categorised(frame))):
                study = sub.clustall(cohort, **SIMULATED)
                counts[at] += all(is_recovered(truth, study) for truth in truths)
        rows.append(
            ("{} and {}".format(*widths), "{} and {}".format(*ks), noise, len(seeds), *counts)
        )
    names = ["Variables", "Groups", "Noise", "Cohorts", "Both found", "Both found, mixed"]
    show("Two unrelated groupings", pd.DataFrame(rows, columns=names))


def paper_cohort(seed):
    """766 x 74, a third binary, with 30 columns 10% missing, and one factor that has two modes."""
    rng = np.random.default_rng(seed)
    factors, truth = rng.normal(size=(766, 8)), rng.integers(2, size=766)
    factors[:, 0] += 5 * truth
    loadings = rng.normal(size=(8, 74)) * (rng.random((8, 74)) < 0.25)
    frame = pd.DataFrame(factors @ loadings + rng.normal(size=(766, 74))).add_prefix("v")
    frame = (
        categorised(frame).astype(float).mask(rng.random((766, 74)) < 0.1 * (np.arange(74) < 30))
    )
    return sub.datasets.Cohort(frame, truth + 1)


def beside_r() -> list[dict]:
    cohort = sub.datasets.breast_cancer()

    def best() -> float:
        study = sub.clustall(cohort.frame, repeats=100)
        return max(adjusted_rand(cohort.labels, s.labels) for s in study.solutions)

    ours, job = warmed(best), "ClustALL on the breast-cancer data, 100 bootstraps"
    answer = f"best ARI with the diagnosis {ours[1]:.2f} v 0.755"
    return [row(job, "ClustAll; its time is stated, not run", ours, (R_SECONDS, None), answer)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true")
    parser.add_argument(
        "--data", type=Path, default=os.environ.get("SUBPHENOTYPE_DATA", "../shared/data")
    )
    given = parser.parse_args()
    print(machine())
    sub.clustall(
        crossed(*SHAPES[0], seed=0)[0].mask(np.eye(PATIENTS, 12) > 0), repeats=2, imputations=2
    )  # compiles
    seeds = range(FIRST_SEED, FIRST_SEED + (1 if given.quick else 10))
    breast_cancer(given.data, given.quick)
    without_subgroups(seeds)
    two_groupings(seeds)
