"""Every feature through Python and the command line, at three sizes, under a memory cap.

Python's time is the call's alone. A command's includes starting, reading, the verdict and the
report. The answer is the adjusted Rand index with the truth, where the feature gives labels.
"""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from process import command, measured

import subphenotype as sub
from subphenotype import datasets
from subphenotype.metrics.agreement import adjusted_rand

SIZES = (200, 1000, 10_000)
CAP = 4  # GB
_VITALS = "vitals.csv --id patient --time hour --window 0:8"
_EVALUATE = "evaluate clinic.csv --id id --labels truth"


def _fit(name: str, data: str, file: str = "", k: int | None = 4) -> tuple[str, str]:
    keyword, flag = (f", k={k}", f" --k {k}") if k else ("", "")
    call = f"sub.method({name!r}{keyword}).fit({data})"
    return call, f"discover {file or f'{data}.csv'} --method {name}{flag}"


def _analysis(call: str, options: str) -> tuple[str, str]:
    return f"sub.{call}", f"{_EVALUATE} {options}"


# By name: a Python expression, and the command that does as much.
FEATURES = {
    "auto": ("sub.discover(mixed).solutions[0]", "discover mixed.csv"),
    **{
        name: _fit(name, "numeric")
        for name in (
            "kmeans",
            "pca-kmeans",
            "gmm",
            "pca-gmm",
            "som-gmm",
            "hierarchical",
            "spectral",
        )
    },
    **{name: _fit(name, "numeric", k=None) for name in ("hdbscan", "som-hdbscan", "louvain")},
    **{name: _fit(name, "mixed") for name in ("famd-kmeans", "mixed-mixture", "gower-pam")},
    **{name: _fit(name, "items") for name in ("lca", "mca-gmm")},
    **{n: _fit(n, "vitals", _VITALS) for n in ("dtw-pam", "dtw-hc", "gbtm", "growth-mixture")},
    "consensus": (
        "sub.Consensus(sub.method('kmeans', k=4), repeats=50).fit(numeric)",
        "discover numeric.csv --method kmeans --k 4 --set consensus=tree --repeats 50",
    ),
    "imputations": (
        "sub.method('famd-kmeans', k=4, imputations=20).fit(mixed)",
        "discover mixed.csv --method famd-kmeans --k 4 --imputations 20",
    ),
    "clustall": (
        "sub.clustall(numeric, repeats=100)",
        "discover numeric.csv --method clustall --repeats 100",
    ),
    "outcomes": _analysis(
        "outcomes(clinic, 'truth', outcome='died', survival='days:status', treatment='arm', "
        "adjust='x1').tables()",
        "--outcome died --survival days:status --treatment arm --adjust x1",
    ),
    "confounds": _analysis(
        "confounds(numeric_at_sites, model.label(numeric)).tables()", "--features x* --site site"
    ),
    "corroborate": _analysis(
        "corroborate(numeric, model).tables()", "--features x* --checks corroborate"
    ),
    "signature": _analysis(
        "signature(numeric, model).tables()", "--features x* --checks signature"
    ),
    "validate": ("sub.validate(model, numeric).tables()", "validate model.zip numeric.csv"),
    "follow-up": (
        "sub.follow_up(model, visits, 'day', clinic, id='id', survival='days:status').tables()",
        "validate model.zip clinic.csv --id id --survival days:status --visits visits.csv "
        "--visit-time day",
    ),
    "assign": ("model.assign(numeric)", "assign model.zip numeric.csv"),
    "reading": ("sub.read_table(folder / 'mixed.csv')", "inspect mixed.csv"),
}


def simulate(folder: Path, n: int, seed: int) -> None:
    """Four groups, in files of every kind."""
    rng, groups = np.random.default_rng(seed), {"k": 4, "separation": 7, "seed": seed}
    cohorts = {
        "numeric": datasets.with_subgroups(n, 12, **groups),
        "mixed": datasets.with_subgroups(n, 30, mixed=True, missing=0.1, **groups),
        "items": datasets.latent_classes(n, 12, k=4, levels=3, seed=seed),
        "vitals": datasets.sepsis_vitals(n, gaps=0.1, seed=seed),
    }
    folder.mkdir()
    for name, cohort in cohorts.items():
        cohort.frame.to_csv(folder / f"{name}.csv", index=False)
    np.savez(folder / "truth.npz", **{name: cohort.labels for name, cohort in cohorts.items()})
    frame, truth = cohorts["numeric"].frame, cohorts["numeric"].labels
    sub.method("kmeans", k=4).fit(frame).save(folder / "model.zip")
    clinic = frame.assign(id=range(n), truth=truth, died=(rng.random(n) < 0.15 * truth) * 1)
    clinic = clinic.assign(
        days=np.ceil(rng.exponential(900 / truth)), status=rng.integers(3, size=n)
    )
    clinic = clinic.assign(arm=rng.integers(2, size=n), site=rng.choice([*"abc"], n))
    clinic.to_csv(folder / "clinic.csv", index=False)
    visits = clinic.loc[clinic.index.repeat(3)]
    drift = 0.3 * frame.std().to_numpy() * rng.normal(size=(3 * n, frame.shape[1]))
    values = visits[frame.columns] + drift
    day = visits["days"] * rng.random(3 * n)
    values.assign(id=visits["id"], day=day).to_csv(folder / "visits.csv", index=False)


def in_python(name: str, folders: list[Path]) -> None:
    """Print the costs at each size, after a first call that compiles."""
    call, costs = FEATURES[name][0], []
    for folder in folders[:1] + folders:
        files = {file.stem: pd.read_csv(file) for file in folder.glob("*.csv")}
        known = files | {"sub": sub, "folder": folder, "model": sub.load(folder / "model.zip")}
        known["numeric_at_sites"] = sub.Table(files["clinic"], features="x*", site="site")
        known["vitals"] = sub.read_trajectories(
            files["vitals"], id="patient", time="hour", window="0:8"
        )
        start = time.perf_counter()
        found = eval(call, known)
        seconds = time.perf_counter() - start
        found = [*getattr(found, "solutions", ()), found][0]
        truth = np.load(folder / "truth.npz")
        labelled = hasattr(found, "labels")
        ari = labelled and adjusted_rand(
            truth[next(d for d in truth if f"({d}" in call)], found.labels
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        costs.append({"s": seconds, "GB": peak, "ARI": ari if labelled else None})
    print(json.dumps(costs[1:]))


def features(seed: int, names=FEATURES) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as top:
        folders = [Path(top, str(n)) for n in SIZES]
        for folder, n in zip(folders, SIZES, strict=True):
            simulate(folder, n, seed)
        for name in names:
            ran, printed = measured(Path(__file__).resolve(), name, *folders, cap=CAP)
            calls = json.loads(printed) if ran else [{}] * len(SIZES)
            words = FEATURES[name][1].split()
            out = {"inspect": (), "assign": ("--out", "new.csv")}.get(words[0], ("--out", name))
            words += [*out, "--quiet"] if out else []
            commands = [command(*words, cap=CAP, cwd=folder) for folder in folders]
            yield {
                "feature": name,
                **{f"Python s, {n:,}": c.get("s") for n, c in zip(SIZES, calls, strict=True)},
                "Python GB": calls[-1].get("GB"),
                **{f"command s, {n:,}": c.get("s") for n, c in zip(SIZES, commands, strict=True)},
                "command GB": commands[-1].get("GB"),
                "ARI": calls[-1].get("ARI"),
            }


if __name__ == "__main__":
    in_python(sys.argv[1], [Path(name) for name in sys.argv[2:]])
