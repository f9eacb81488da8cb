"""Limits on the size of a job: the largest tables that are read, and the memory that is free."""

import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from subphenotype.core.errors import InputError, require

MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_LEVELS = 100

_MIN_CHECKED_BYTES = 2**26  # a smaller job is always allowed
# Per version of control groups: the folder, and the files of the limit and of the use.
_CGROUPS = (
    ("sys/fs/cgroup", "memory.max", "memory.current"),
    ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)


def require_size(name: str, rows: int = 0, columns: int = 0) -> None:
    """Refuse the table called ``name`` if it is past a limit."""
    require(
        rows <= MAX_ROWS,
        f"{name} has more than {MAX_ROWS:,} rows, which is the limit.",
        "Use a sample of them.",
    )
    require(
        columns <= MAX_COLUMNS,
        f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.",
        "Keep only those you need.",
    )


def require_memory(size: float, job: str, remedy: str = "Take a sample of the patients.") -> None:
    """Refuse a ``job`` that needs ``size`` more bytes than this process can have."""
    if size > _MIN_CHECKED_BYTES and size > (free := free_memory()):
        raise InputError(
            f"{job} would need {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free.",
            remedy,
        ) from MemoryError()  # the cause says that the same inputs may succeed another time


def free_memory(root: Path = Path("/")) -> float:
    """The bytes left under the tightest limit: the machine's, a container's or the process's."""
    limits = [psutil.virtual_memory().available, *_containers(root), *_process(root)]
    return max(min(limits), 0)


def _containers(root: Path) -> Iterator[float]:
    """A limit may be set on this process's group or on any above it."""
    own = map(Path, re.findall(r"^\d+:(?:memory)?:/(.*)$", _text(root / "proc/self/cgroup"), re.M))
    for group in {Path(), *(above for path in own for above in (path, *path.parents))}:
        for mount, limit, used in _CGROUPS:
            folder = root / mount / group
            if most := _number(folder / limit):
                cached = _number(folder / "memory.stat", "inactive_file")  # given up on demand
                yield most - _number(folder / used) + cached


def _process(root: Path) -> Iterator[float]:
    for limit, used in (("Max address space", "VmSize:"), ("Max data size", "VmData:")):
        if most := _number(root / "proc/self/limits", limit):
            yield most - 1024 * _number(root / "proc/self/status", used)


def _number(file: Path, key: str = "") -> int:
    """The number after ``key``; 0 if there is none, as where a limit is "max"."""
    found = re.search(rf"^{key}\s*(\d+)", _text(file), re.M)
    return int(found[1]) if found else 0


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
