"""ClustALL (Palomino-Echeverria and others, 2024) on an incomplete table of mixed types."""

import subphenotype as sub

simulated = sub.datasets.with_subgroups(
    500, p=12, k=3, separation=7, noise_columns=2, mixed=True, missing=0.05
)
simulated.frame[:300].to_csv("simulated_admissions.csv", index=False)
simulated.frame[300:].to_csv("simulated_new_admissions.csv", index=False)

# The paper has 1,000 imputations and 1,000 bootstraps.
study = sub.clustall(sub.read_table("simulated_admissions.csv"), imputations=5, repeats=50)
print(study.headline(), study.stratifications.headline(), study.overview, sep="\n")

first = study.solutions[0]
placed = first.model.assign(simulated.frame[300:])
print("Training patients:", sub.agreement(first, simulated.labels[:300]).headline())
print("New patients:", sub.agreement(placed.labels, simulated.labels[300:]).headline())
