"""Retrace Bhavani and others (2023) on simulated vital signs: three methods, then new patients.

python examples/sepsis.py [--patients 600] [--out FOLDER]
"""

import argparse

import subphenotype as sub
from subphenotype.metrics.agreement import adjusted_rand


def main(arguments: list[str] | None = None) -> sub.Study:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=600)
    parser.add_argument("--out", help="where to write the results folder")
    given = parser.parse_args(arguments)

    training = sub.datasets.sepsis_vitals(given.patients, gaps=0.05, seed=1)
    vitals = sub.read_trajectories(
        training.frame, id="patient", time="hour", window="0:8", min_complete=3
    )
    print(vitals.flow.to_string(index=False), end="\n\n")

    study = sub.discover(vitals)
    first = study.solutions[0]
    print(study.headline(), *first.profile.headline().split(". "), sep="\n", end="\n\n")
    print(study.comparison, end="\n\n")

    new = sub.datasets.sepsis_vitals(given.patients // 2, gaps=0.05, seed=2)
    print("Adjusted Rand index with the simulated groups:")
    for solution in study.solutions:
        trained = adjusted_rand(training.labels, solution.labels)
        whole, early = (
            adjusted_rand(new.labels, solution.model.assign(new.frame, until=hours).labels)
            for hours in (8, 4)
        )
        print(f"  {solution.name}: {trained:.2f}; new patients {whole:.2f}, at 4 hours {early:.2f}")
    if given.out:
        study.write(given.out)
    return study


if __name__ == "__main__":
    main()
