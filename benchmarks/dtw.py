"""The DTW matrix beside dtaidistance's, and the sepsis paper's two consensuses.

python benchmarks/dtw.py [matrices] [consensus]
"""

import resource
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from common import machine, show
from peers import timed
from speed import row

import subphenotype as sub

PAPER = 12_473
_COMPARED = 1_000_000  # distances


def matrices(sizes: tuple[tuple[int, int], ...] = ((PAPER, 8), (3000, 48))) -> list[dict]:
    from dtaidistance import dtw_ndim

    def ours(values: np.ndarray, step: str) -> np.ndarray:
        return sub.pairwise(sub.Trajectories.from_array(values), step=step).condensed[:_COMPARED]

    def peer(values: np.ndarray) -> np.ndarray:
        return dtw_ndim.distance_matrix_fast(values, compact=True, parallel=True)[:_COMPARED]

    rows = []
    for n, steps in sizes:
        values = np.random.default_rng(0).normal(size=(n, steps, 5)).cumsum(axis=1)
        ours(values[:2], "squared")  # compiles
        theirs = timed(partial(peer, values))
        for step in ("squared", "symmetric2"):
            own = timed(partial(ours, values, step))
            error = f"largest relative difference {np.abs(own[1] / theirs[1] - 1).max():.0e}"
            answer = error if step == "squared" else "the peer has no such step"
            rows.append(
                row(f"DTW, {step}, {n:,} x {steps} x 5", "dtaidistance", own, theirs, answer)
            )
    return rows


def consensus(n: int = PAPER) -> list[dict]:
    frame = sub.datasets.sepsis_vitals(n).frame
    cohort = sub.read_trajectories(frame, id="patient", time="hour", window="0:8")
    rows = []
    for name in ("dtw-hc", "dtw-pam"):
        sub.method(name, repeats=2).fit(cohort.take(np.arange(50)))  # compiles
        start = time.perf_counter()
        models = sub.method(name).fit_each(cohort, range(2, 7), seed=0)
        rows.append(
            {
                "job": f"{name}, 100 runs, k 2-6, {n:,} x 8 x 5",
                "s": time.perf_counter() - start,
                "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
                "fitted on": models[0].metrics["fitted_on"],
            }
        )
    return rows


if __name__ == "__main__":
    parts = {part.__name__: part for part in (consensus, matrices)}
    print(machine())
    for name in sys.argv[1:] or parts:
        show(name, pd.DataFrame(parts[name]()))
