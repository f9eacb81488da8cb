"""Bhavani and others (2023): three methods on eight hours of vital signs, then new patients."""

import subphenotype as sub

simulated = sub.datasets.sepsis_vitals(200, gaps=0.05, seed=1)
new = sub.datasets.sepsis_vitals(100, gaps=0.05, seed=2)
simulated.frame.to_csv("simulated_vitals.csv", index=False)
new.frame.to_csv("simulated_new_vitals.csv", index=False)

vitals = sub.read_trajectories(
    "simulated_vitals.csv", id="patient", time="hour", window="0:8", min_complete=3
)
study = sub.discover(vitals, k="2:5", repeats=30)

first = study.solutions[0]
print(study.headline(), first.profile.headline(), study.comparison, sep="\n")
early = first.model.assign(new.frame, until=4)
print("New patients after 4 hours:", sub.agreement(early.labels, new.labels).headline())
