"""The DTW matrix beside dtaidistance's."""

from functools import partial

import numpy as np
from peers import row, timed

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
