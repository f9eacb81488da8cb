"""How often ``validate`` says that clusters replicate, where they do and where they do not.

Run ``python benchmarks/validation.py``; ``--quick`` uses two seeds.
"""

import sys

import pandas as pd
from common import machine, show

import subphenotype as sub
from subphenotype.clinical.replication import ALIKE, RECOVERED
from subphenotype.datasets import with_subgroups, without_subgroups

PATIENTS, FEATURES = 400, 6


def halves(frame):
    return frame[:PATIENTS], frame[PATIENTS:]


def clustered(k, separation, seed):
    return with_subgroups(2 * PATIENTS, FEATURES, k, separation, seed=seed).frame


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
    "One smooth population twice": lambda k, seed: halves(smooth(seed)),
    "Groups, then a smooth population": lambda k, seed: unrelated(k, smooth(seed), seed),
    "Groups, then other groups": lambda k, seed: unrelated(k, clustered(k, 6, seed + 1000), seed),
}


def rates(name, k, seeds):
    tables = []
    for seed in range(seeds):
        training, other = SCENARIOS[name](k, seed)
        model = sub.method("gmm", k=k).fit(training, seed)
        found = sub.validate(model, other, missing_codes="none", null_draws=99, seed=seed)
        tables.append(found.replication)
    table = pd.concat(tables)
    recovered = table["jaccard"] >= RECOVERED
    shares = {
        "Replicates": table["replicates"].fillna(False),
        "Jaccard and verdict alone": recovered & (table["verdict"] != "none"),
        "Jaccard alone": recovered,
        "Profile correlation alone": table["profile_correlation"] >= ALIKE,
    }
    counts = {rule: f"{met.mean():.0%}" for rule, met in shares.items()}
    return {"Training, then validation cohort": name, "k": k, "Clusters": len(table), **counts}


if __name__ == "__main__":
    seeds = 2 if "--quick" in sys.argv else 20
    print(machine())
    rows = [rates(name, k, seeds) for name in SCENARIOS for k in (2, 3)]
    show(f"Clusters that pass, over {seeds} seeds", pd.DataFrame(rows))
