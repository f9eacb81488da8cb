"""The one place where work is seeded, run in parallel, counted and allowed to fail."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from subphenotype.core.errors import FitError, require

Item = TypeVar("Item")
Value = TypeVar("Value")

# Called with a stage's title and its number of tasks; yields a function to call after each task.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]

progress: ContextVar[Progress | None] = ContextVar("progress", default=None)
_lent: ContextVar[int | None] = ContextVar("lent", default=None)  # the workers of a lone task
_worker = threading.local()


@dataclass(frozen=True)
class Failure:
    """Stands in for the value of a task that found no valid solution."""

    reason: str


def spawn(seed: int, count: int) -> list[int]:
    """Independent seeds; the first ones are the same whatever ``count`` is."""
    require(
        isinstance(seed, int | np.integer) and seed >= 0,
        f"The seed must be a whole number, 0 or more, not {seed!r}.",
    )
    return np.random.SeedSequence(seed).generate_state(count).tolist()


def tolerant(task: Callable[[Item], Value]) -> Callable[[Item], Value | Failure]:
    """Make ``task`` return a :class:`Failure` where it would raise a ``FitError``."""

    def attempt(item: Item) -> Value | Failure:
        try:
            return task(item)
        except (FitError, np.linalg.LinAlgError) as error:
            return Failure(str(error))

    return attempt


def run(
    task: Callable[[Item], Value], items: Sequence[Item], *, jobs: int | None, title: str
) -> list[Value]:
    """``[task(item) for item in items]`` on ``jobs`` threads (``None``: every core).

    Items carry their own seeds, so the result does not depend on ``jobs``. Only the outermost
    call with several items is parallel. Ctrl-C drops the tasks not yet started.
    """
    if getattr(_worker, "busy", False):
        return [task(item) for item in items]
    if len(items) == 1:
        lent = _lent.set(_workers(jobs))
        try:
            with serial_blas():
                return [task(items[0])]
        finally:
            _lent.reset(lent)
    show = progress.get()
    with serial_blas(), show(title, len(items)) if show else nullcontext(lambda: None) as advance:

        def work(item: Item) -> Value:
            _worker.busy = True
            value = task(item)
            advance()
            return value

        pool = ThreadPoolExecutor(_workers(jobs))
        try:
            return list(pool.map(work, items))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def jobs_within(memory: float, each: float) -> int:
    """As many workers as may run, if each task needs ``each`` of ``memory`` bytes."""
    return int(max(min(_workers(None), memory / each), 1))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: it is faster on small matrices, and sums keep their order."""
    with nullcontext() if getattr(_worker, "busy", False) else _blas().limit(limits=1):
        yield


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy brings a BLAS of its own, found only once loaded
    return ThreadpoolController()


def _workers(jobs: int | None) -> int:
    if jobs is None or jobs == -1:
        return _lent.get() or int(import_module("joblib").cpu_count())  # heeds container limits
    require(jobs >= 1, f"jobs must be 1 or more (or -1 for every core), not {jobs}.")
    return jobs
