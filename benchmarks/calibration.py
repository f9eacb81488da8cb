"""False alarms and power of the verdict.

python benchmarks/calibration.py [null] [continua] [power] [--cohorts 40]
"""

import argparse
from functools import partial
from itertools import product

import pandas as pd
from common import CLAIMS, show
from joblib import Parallel, delayed

import subphenotype as sub
from subphenotype import datasets

SIZES = (100, 200, 500, 1000, 5000)
WIDTHS = (6, 10, 20, 30)
FIRST_SEED = 5000  # clear of the seeds that were looked at while the test was designed

POWER = {
    "2 groups, 3 SD": partial(datasets.with_subgroups, k=2, separation=3),
    "3 groups, 3 SD": partial(datasets.with_subgroups, k=3, separation=3),
    "2 groups, 4 SD": partial(datasets.with_subgroups, k=2),
    "3 groups, 4 SD": partial(datasets.with_subgroups, k=3),
    "4 groups, 4 SD": partial(datasets.with_subgroups, k=4),
    "90% and 10%, 4 SD": partial(datasets.with_subgroups, k=2, shares=[9, 1]),
    "90% and 10%, 6 SD": partial(datasets.with_subgroups, k=2, shares=[9, 1], separation=6),
    "2 groups, 4 SD, across a severity axis": partial(datasets.with_subgroups, k=2, severity=2),
    "3 latent classes, 10 yes/no items": datasets.latent_classes,
    "2 groups, 4 SD, n 100": partial(datasets.with_subgroups, n=100, k=2),
}


def tested(family: str, number: int) -> dict:
    sizes = SIZES[:2] if family == "wide" else SIZES
    n, p = sizes[number % len(sizes)], WIDTHS[number % len(WIDTHS)]
    cohort = datasets.without_subgroups(family, n, p, 3 * FIRST_SEED + number)
    table = sub.Table(cohort.frame, missing_codes="none")
    verdict = sub.structure_test(table, seed=number, jobs=1).verdict
    return {"family": family, "claimed": verdict in CLAIMS, "distinct": verdict == "distinct"}


def discovered(name: str, cohort: datasets.Cohort, seed: int) -> dict:
    study = sub.discover(
        sub.Table(cohort.frame, missing_codes="none"), seed=seed, repeats=1, jobs=1
    )
    distinct = study.verdict == "distinct"
    return {
        "cohort": name,
        "claimed": study.verdict in CLAIMS,
        "distinct": distinct,
        "distinct, right k": distinct and study.solutions[0].k == cohort.labels.max(),
    }


def counted(tasks: list) -> pd.DataFrame:
    rows = pd.DataFrame(Parallel(-1)(tasks))
    groups = rows.groupby(rows.columns[0], sort=False)
    counts = groups.sum().assign(of=groups.size())
    counts.loc["**all**"] = counts.sum()
    return counts.reset_index()


def null(cohorts: int) -> None:
    tasks = [delayed(tested)(*case) for case in product(datasets.FAMILIES, range(cohorts))]
    show("Cohorts without subgroups", counted(tasks))


def continua(cohorts: int) -> None:
    tasks = [
        delayed(discovered)(
            f"{shape}, {binary} binary columns",
            datasets.continuum(
                shape, (200, 500, 2000)[i % 3], (3, 6, 10, 5)[i % 4], binary, 2 * FIRST_SEED + i
            ),
            i,
        )
        for shape, binary, i in product(datasets.SHAPES, (0, 4), range(cohorts // 2))
    ]
    show("Curved continua", counted(tasks).drop(columns="distinct, right k"))


def power(cohorts: int) -> None:
    tasks = [
        delayed(discovered)(name, POWER[name](seed=FIRST_SEED + i), i)
        for name, i in product(POWER, range(cohorts))
    ]
    show("Power at 500 patients and 10 columns", counted(tasks)[:-1])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (null, continua, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--cohorts", type=int, default=40)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.cohorts)
