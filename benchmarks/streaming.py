"""`assign` on long files."""

import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from process import command
from pyarrow import csv

import subphenotype as sub

BATCH = 100_000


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
    parts = patients(n, features)
    first = next(parts)
    with csv.CSVWriter(file, first.schema) as writer:
        for table in chain([first], parts):
            writer.write_table(table)
    return file


def assigned(sizes: tuple[int, ...]) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as name:
        model, out = Path(name, "model.zip"), Path(name, "assigned.csv")
        training = sub.read_table(save(Path(name, "training.csv"), 2_000, 10), id="id")
        sub.method("famd-kmeans", k=3).fit(training).save(model)
        for n in sizes:
            file = save(Path(name, "new.csv"), n, 10)
            cost = command("assign", model, file, "--out", out, "--overwrite", "--quiet")
            with out.open("rb") as lines:
                answer = f"{sum(1 for _ in lines) - 1:,} rows written"
            yield {"job": f"`assign`, {n:,} x 10, mixed and incomplete", **cost, "answer": answer}
