"""Whole commands beside their budgets, from an empty Numba cache up to the largest cohorts."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import clustall
import pandas as pd
import streaming
from process import command

import subphenotype as sub
from subphenotype.datasets import sepsis_vitals, with_subgroups, without_subgroups
from subphenotype.io.table_writers import write_csv
from subphenotype.metrics.agreement import adjusted_rand

HARD = {"mixed": True, "skewed": True, "missing": 0.15}
VITALS = ("--id", "patient", "--time", "hour", "--window", "0:8")
DATA = Path(os.environ.get("SUBPHENOTYPE_DATA", "../shared/data")).resolve()
REAL = {
    "wdbc.csv": "--id ID --outcome Diagnosis=M",
    "pbc.csv": "--id id --survival time:status --exclude trt --adjust age",
    "support2.csv.gz": "--id id --survival d.time:death --outcome hospdead --adjust sps --features "
    "age,sex,num.co,scoma,meanbp,wblc,hrt,resp,temp,pafi,alb,bili,crea,sod,ph,glucose,bun",
    "physionet2012/set_a_patients.csv": "--id patient_id --missing-codes=-1 --adjust sofa "
    "--outcome in_hospital_death --exclude survival_days,length_of_stay,saps1,sofa",
}


def budgeted(job: str, cost: dict, seconds: float | None, memory: float | None, **more) -> dict:
    return {"job": job, **cost, "budget s": seconds, "budget GB": memory, **more}


def answer(out: Path, truth=None) -> str:
    """The verdict and each solution, with its agreement with the truth."""
    if not out.exists():
        return "failed"
    summary = json.loads((out / "summary.json").read_text())
    if truth is None:
        return f"{summary['verdict']}; {summary['solutions'][0]['name']}"
    solutions = summary["solutions"][:3]
    found = pd.read_csv(out / "patient-level/assignments.csv", usecols=lambda c: "cluster" in c)
    labels = found.fillna(-1).astype(int)
    aris = (f"{s['name']} {adjusted_rand(truth, labels[s['column']]):.2f}" for s in solutions)
    return f"{summary['verdict']}; ARI of {', '.join(aris)}"


def discovered(title: str, cohort, seconds, memory, *options: object) -> dict:
    with tempfile.TemporaryDirectory() as name:
        data, out = Path(name, "cohort.csv"), Path(name, "out")
        write_csv(cohort.frame.round(4), data)
        cost = command("discover", data, "--out", out, "--quiet", *options)
        found = answer(out, cohort.labels if cohort.labels.max() > 1 else None)
    return budgeted(f"`discover`, {title}", cost, seconds, memory, answer=found)


def usual(seed: int) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as name:
        here = partial(command, cwd=Path(name))
        here("--help")  # writes the bytecode, as installing does
        yield budgeted("`--help`", here("--help"), 0.3, None)
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=name):
            yield budgeted("`demo`, compiling included", here("demo", "--quiet"), 90, None)
        cohort = with_subgroups(1000, 30, k=4, seed=seed, **HARD)
        write_csv(cohort.frame, Path(name, "new.csv"))
        here("discover", "new.csv", "--out", "model", "--quiet")  # compiles
        cost = here("assign", "model", "new.csv", "--out", "assigned.csv", "--quiet")
        yield budgeted("`assign`, 1,000 patients", cost, 3, None)
    plain = with_subgroups(1000, 30, k=3, separation=5, elongation=3, seed=seed)
    discovered("compiling", plain, None, None, "--repeats", 2, "--null-draws", 19)
    yield discovered("1,000 x 30", plain, 20, 1)
    smooth = without_subgroups("skewed", 1000, 30, seed=seed)
    yield discovered("1,000 x 30, no subgroups", smooth, 20, 1)
    yield discovered("1,000 x 30, mixed and incomplete", cohort, 20, 1)
    larger = with_subgroups(10_000, 30, k=4, seed=seed, **HARD)
    yield discovered("10,000 x 30, mixed and incomplete", larger, 120, 2)


def real(seed: int) -> Iterator[dict]:
    for file, options in REAL.items() if DATA.is_dir() else ():
        with tempfile.TemporaryDirectory() as name:
            out = Path(name, "out")
            cost = command("discover", DATA / file, *options.split(), "--out", out, "--quiet")
            yield budgeted(f"`discover`, {file}", cost, None, None, answer=answer(out))


def papers(seed: int) -> Iterator[dict]:
    discovered("compiling", sepsis_vitals(200, gaps=0.1), None, None, *VITALS)
    vitals = sepsis_vitals(12_473, gaps=0.1, seed=seed)
    yield discovered("the sepsis paper: 12,473 trajectories", vitals, 480, 3, *VITALS)
    protocol = ("--method", "clustall", "--imputations", 1000, "--repeats", 1000)
    title = "the ClustALL paper: 766 x 74, 1,000 imputations and bootstraps"
    yield discovered(title, clustall.paper_cohort(seed), 1800, 2, *protocol)


def large(seed: int) -> Iterator[dict]:
    million = partial(with_subgroups, 1_000_000, 30, k=4, separation=5, seed=seed)
    yield discovered("1,000,000 x 30", million(), 600, 4)
    yield discovered("1,000,000 x 30, mixed and incomplete", million(**HARD), 600, 4)
    vitals = sepsis_vitals(200_000, gaps=0.1, seed=seed)
    yield discovered("200,000 trajectories", vitals, None, None, *VITALS)
    wide = with_subgroups(300, 20_000, k=3, separation=20, seed=seed)
    yield discovered("300 x 20,000", wide, None, None)
    yield from streaming.assigned((100_000, 1_000_000, 10_000_000))


def samples(seed: int) -> Iterator[dict]:
    """What a sample costs: agreement with the truth of a fit to it, and of a fit to everyone."""
    shares = {"four equal groups": None, "groups of 60, 30, 9 and 1%": (0.6, 0.3, 0.09, 0.01)}
    for title, own in shares.items():
        cohort = with_subgroups(1_000_000, 30, k=4, separation=4, shares=own, seed=seed)
        table = sub.Table(cohort.frame)
        for method in (sub.method("gmm", k=4, covariance="EEE"), sub.method("kmeans", k=4)):
            aris = {
                f"fitted to {n:,}": adjusted_rand(cohort.labels, labels)
                for n in (5_000, 100_000, 1_000_000)
                for labels in [method.fit(table.take(slice(n)), seed).label(table)]
            }
            yield {"cohort": title, "method": method.title, **aris}


PARTS: dict[str, Callable[[int], Iterator[dict]]] = {
    part.__name__: part for part in (usual, real, papers, large, samples)
}
