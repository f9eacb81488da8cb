"""Nakuci and Rahnev's (2025) guide: a consensus, a classifier, and a search for confounds."""

import numpy as np

import subphenotype as sub

simulated = sub.datasets.with_subgroups(150, p=200, k=3, separation=10)
scans = (simulated.frame - simulated.frame.mean()) / simulated.frame.std()
rng = np.random.default_rng(0)
# The scanner has nothing to do with the groups, but the third group moves more.
scans = scans.assign(
    scanner=rng.choice(["north", "south"], len(scans)),
    motion=rng.gamma(4, 0.05, len(scans)) + 0.15 * (simulated.labels == 3),
)
scans.to_csv("simulated_scans.csv", index=False)

cohort = sub.read_table("simulated_scans.csv", features="x*", site="scanner", confounders="motion")
study = sub.discover(cohort, method="louvain", checks="corroborate", repeats=20)

first = study.solutions[0]
print(study.headline(), first.analyses["corroboration"].headline(), *study.warnings, sep="\n")
print("Against the simulated groups:", sub.agreement(first, simulated.labels).headline())
