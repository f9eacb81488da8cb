"""Running and timing other software. None of it is a dependency of the package."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

QUICK = 1.0  # seconds; a quicker job is timed three times, and the best counts


def timed(job: Callable[[], object]) -> tuple[float, np.ndarray]:
    """The seconds that ``job`` takes, and its answer."""
    seconds = []
    while not seconds or (len(seconds) < 3 and min(seconds) < QUICK):
        start = time.perf_counter()
        answer = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), np.asarray(answer, dtype=float)


def warmed(job: Callable[[], object]) -> tuple[float, np.ndarray]:
    """As :func:`timed`, after a first run that compiles."""
    job()
    return timed(job)


def in_r(job: str, frame: pd.DataFrame) -> tuple[float, np.ndarray]:
    """A job of ``peers.R``, timed inside R. POLCA_RSCRIPT names an R that has poLCA."""
    rscript = os.environ.get("POLCA_RSCRIPT", "Rscript") if "lca" in job else "Rscript"
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.to_csv(file.name, index=False)
        command = [rscript, str(Path(__file__).with_suffix(".R")), job, file.name]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds, *answer = map(float, printed.splitlines()[-1].replace("NA", "nan").split())
    return seconds, np.array(answer)


def row(job: str, peer: str, ours: tuple, theirs: tuple, quality: str) -> dict:
    """A line of the comparison, from two pairs of seconds and answer."""
    return {
        "job": job,
        "peer": peer,
        "peer s": theirs[0],
        "our s": ours[0],
        "ratio": theirs[0] / ours[0],
        "answer": quality,
    }
