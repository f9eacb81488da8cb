"""How often ``validate`` says that clusters replicate, where they do and where they do not.

Run ``python benchmarks/validation.py``; ``--quick`` uses two seeds.
"""

import sys

import numpy as np
import pandas as pd
from common import CLAIMS, machine, show

import subphenotype as sub
from subphenotype.analysis.replication import ALIKE, RECOVERED
from subphenotype.datasets import with_subgroups, without_subgroups

PATIENTS, FEATURES = 400, 6
FIRST_SEED = 5000  # the threshold of the profile correlation was chosen on seeds below 20


def halves(frame):
    return frame[:PATIENTS], frame[PATIENTS:]


def clustered(k, separation, seed, features=FEATURES, idle=0):
    cohort = with_subgroups(2 * PATIENTS, features, k, separation, noise_columns=idle, seed=seed)
    return cohort.frame


def at_another_site(frame, seed):
    """Each feature of the second half is shifted by about 0.2 SD, and scaled by about 10%."""
    training, other = halves(frame)
    shift, scale = np.random.default_rng(seed).normal(size=(2, frame.shape[1]))
    centred = (other - other.mean()) * np.exp(0.1 * scale)
    return training, centred + other.mean() + 0.2 * shift * other.std()


def smooth(seed):
    return without_subgroups("skewed", 2 * PATIENTS, FEATURES, seed).frame


def in_units_of(training, other):
    """A cohort with the training one's means and SDs, so that only its structure differs."""
    standard = (other - other.mean()) / other.std()
    return training, standard * training.std() + training.mean()


def unrelated(k, other, seed):
    return in_units_of(clustered(k, 6, seed)[:PATIENTS], other[:PATIENTS])


SCENARIOS = {
    "The same groups, 6 SD apart": lambda k, seed: halves(clustered(k, 6, seed)),
    "The same groups, 4 SD apart": lambda k, seed: halves(clustered(k, 4, seed)),
    "The same, in 2 features": lambda k, seed: halves(clustered(k, 6, seed, features=2)),
    "The same, in 3 of 15 features": lambda k, seed: halves(clustered(k, 8, seed, 3, idle=12)),
    "The same, at another site": lambda k, seed: at_another_site(clustered(k, 6, seed), seed),
    "One smooth population twice": lambda k, seed: halves(smooth(seed)),
    "Groups, then a smooth population": lambda k, seed: unrelated(k, smooth(seed), seed),
    "Groups, then other groups": lambda k, seed: unrelated(k, clustered(k, 6, seed + 1000), seed),
}


def rates(name, k, seeds):
    tables = []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        training, other = SCENARIOS[name](k, seed)
        model = sub.method("gmm", k=k).fit(training, seed)
        found = sub.validate(model, other, missing_codes="none", null_draws=99, seed=seed)
        tables.append(found.replication)
    table = pd.concat(tables)
    recovered = table["jaccard"] >= RECOVERED
    shares = {
        "Replicates": table["replicates"].fillna(False),
        "Jaccard and verdict alone": recovered & table["verdict"].isin(CLAIMS),
        "Jaccard alone": recovered,
        "Profile correlation alone": table["profile_correlation"] >= ALIKE,
    }
    counts = {rule: f"{met.mean():.0%}" for rule, met in shares.items()}
    return {"Training, then validation cohort": name, "k": k, "Clusters": len(table), **counts}


if __name__ == "__main__":
    seeds = 2 if "--quick" in sys.argv else 15
    print(machine())
    rows = [rates(name, k, seeds) for name in SCENARIOS for k in (2, 3)]
    show(f"Clusters that pass, over {seeds} seeds", pd.DataFrame(rows))
