"""The sepsis paper's whole protocol from the command line, with its time and peak memory.

python benchmarks/sepsis.py [PATIENTS]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from common import machine, show

from subphenotype.datasets import sepsis_vitals
from subphenotype.metrics.agreement import adjusted_rand

PATIENTS = 12_473
BUDGET = {"s": 480, "GB": 3}


def discover(data: Path, out: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "subphenotype", "discover", str(data), "--out", str(out)]
    options = ["--id", "patient", "--time", "hour", "--window", "0:8", "--quiet"]
    start = time.perf_counter()
    process = subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("discover failed")
    cpu = usage.ru_utime + usage.ru_stime
    return {"s": time.perf_counter() - start, "CPU s": cpu, "GB": usage.ru_maxrss / 1e6}


def main(n: int) -> None:
    cohort = sepsis_vitals(n, gaps=0.1, seed=3)
    with tempfile.TemporaryDirectory() as name:
        data, small, out = (Path(name) / part for part in ("vitals.csv", "small.csv", "out"))
        sepsis_vitals(200, gaps=0.1).frame.to_csv(small, index=False)
        discover(small, Path(name) / "compiling")
        cohort.frame.to_csv(data, index=False)
        cost = discover(data, out)
        summary = json.loads((out / "summary.json").read_text())
        found = pd.read_csv(out / "patient-level" / "assignments.csv")
        pairs = pd.read_csv(out / "tables" / "agreement.csv")
    rows = [{"run": f"{n:,} patients", **cost}, {"run": f"budget at {PATIENTS:,}", **BUDGET}]
    show("DTW, two consensuses of 100 runs and GBTM, over k 2 to 6", pd.DataFrame(rows))
    solutions = [
        {
            "solution": each["name"],
            "verdict": each["verdict"],
            "fitted on": int(each["metrics"].get("fitted_on", sum(each["sizes"]))),
            "stability": each["stability"],
            "ARI with the truth": adjusted_rand(
                cohort.labels, found[each["column"]].fillna(-1).astype(int)
            ),
        }
        for each in summary["solutions"]
    ]
    show("Solutions", pd.DataFrame(solutions))
    show("Agreement", pairs[["solution", "other", "percent_agreement", "ari"]])


if __name__ == "__main__":
    print(machine())
    main(int(sys.argv[1]) if sys.argv[1:] else PATIENTS)
