"""Hidden places for unfinished work, and how to find those that a killed run left behind."""

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock

_PREFIX = ".subphenotype-"
_LOCK = ".lock"


@contextmanager
def scratch_path(parent: Path, suffix: str = "") -> Iterator[Path]:
    """An unused hidden path in ``parent``, which other runs leave alone until the block ends."""
    path = parent / f"{_PREFIX}{secrets.token_hex(4)}{suffix}"
    parent.stat()  # locking would create a folder that is absent
    with _locked(path):
        yield path


def abandoned(parent: Path, suffix: str = "") -> Iterator[Path]:
    """The scratch paths in ``parent`` whose runs have ended. Each is locked while it is in hand.

    The system releases a lock however its process ends, so a live run is never taken for dead.
    """
    for path in sorted(parent.glob(f"{_PREFIX}{'[a-z0-9_]' * 8}{suffix}")):
        with ExitStack() as stack:
            try:
                stack.enter_context(_locked(path))
            except OSError:  # a live run's, or another user's
                continue
            yield path


def free_name(path: Path, word: str, suffix: str = "") -> Path:
    """An unused name beside ``path``: ``results-new``, or else ``results-new-2``, and so on."""
    stem = f"{path.name.removesuffix(suffix)}-{word}"
    names = (f"{stem}{suffix}" if n == 1 else f"{stem}-{n}{suffix}" for n in count(1))
    return next(free for free in map(path.with_name, names) if not os.path.lexists(free))


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    file = path.with_name(path.name + _LOCK)
    lock = FileLock(file)
    lock.acquire(timeout=0)
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            file.unlink()
