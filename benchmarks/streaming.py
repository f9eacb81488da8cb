"""Time and peak memory of `assign` on long files, and of reading a large cohort.

python benchmarks/streaming.py [--quick]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from common import machine, show
from pyarrow import csv, parquet

import subphenotype as sub

BATCH = 100_000
# A child inherits its parent's peak memory, so a small process in between does the measuring.
MEASURE = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(status != 0)
"""


def patients(n: int, features: int) -> Iterator[pa.Table]:
    """Three subgroups; a fifth of the features are text, a fifth scales, and 5% of cells empty."""
    rng, size = np.random.default_rng(0), min(n, BATCH)
    group, columns = rng.integers(3, size=size), {}
    for j in range(features):
        score = rng.normal(2.0 * (group == j % 3))
        step = np.digitize(score, [0, 1.5])
        kinds = {0: np.array(["north", "south", "west"])[step], 1: step + 1}
        values = kinds.get(j % 5, (50 + 10 * score).round(2))
        columns[f"x{j + 1}"] = pa.array(values, mask=rng.random(size) < 0.05)
    for start in range(0, n, size):
        numbers = pa.array(np.arange(start, start + size)).cast(pa.string())
        yield pa.table({"id": pc.binary_join_element_wise("PT", numbers, ""), **columns})


def save(file: Path, n: int, features: int) -> Path:
    with ExitStack() as stack:
        writer = None
        for table in patients(n, features):
            if writer is None and file.suffix == ".parquet":
                writer = stack.enter_context(parquet.ParquetWriter(file, table.schema))
            elif writer is None:
                stream = stack.enter_context(pa.output_stream(file))
                plain = csv.WriteOptions(quoting_style="none")
                writer = stack.enter_context(
                    csv.CSVWriter(stream, table.schema, write_options=plain)
                )
            writer.write_table(table)
    return file


def measured(job: str, file: Path, rows: int, *command: object) -> dict:
    start = time.perf_counter()
    python = [sys.executable, "-c", MEASURE, sys.executable]
    cpu, peak = map(float, subprocess.check_output([*python, *map(str, command)]).split())
    return {
        "Job": job,
        "File": f"{''.join(file.suffixes)}, {file.stat().st_size / 1e6:,.1f} MB",
        "Rows": f"{rows:,}",
        "Seconds": time.perf_counter() - start,
        "CPU seconds": cpu,
        "Peak MB": f"{peak:,.0f}",
    }


def main(quick: bool) -> None:
    sizes = (1_000, 100_000) if quick else (1_000, 100_000, 1_000_000, 10_000_000)
    large = min(sizes[-1], 1_000_000)
    runs = [(".csv", n) for n in sizes] + [(".csv.gz", large), (".parquet", large)]
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, out = folder / "model.zip", folder / "assigned.csv"
        training = sub.read_table(save(folder / "training.csv", 2_000, 10), id="id")
        sub.method("famd-kmeans", k=3).fit(training).save(model)
        for suffix, n in runs:
            file = save(folder / f"new{suffix}", n, 10)
            command = "-m", "subphenotype", "assign", model, file, "--out", out, "--overwrite"
            rows.append(measured("assign, 10 features", file, n, *command))
            with out.open("rb") as lines:
                assert sum(1 for _ in lines) == n + 1
        file = save(folder / "cohort.csv", large, 30)
        read = f"import subphenotype as sub; sub.read_table({os.fspath(file)!r}, id='id')"
        rows.append(measured("read_table, 30 features", file, large, "-c", read))
    show(f"Long files ({machine()})", pd.DataFrame(rows))


if __name__ == "__main__":
    main("--quick" in sys.argv)
