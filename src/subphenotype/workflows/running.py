"""Where a workflow's tasks run, and where it keeps them in case it is interrupted."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, wraps
from importlib.metadata import version
from os import PathLike
from typing import Any, TypeVar

from subphenotype.core import executor
from subphenotype.core.errors import FitError, InputError
from subphenotype.core.remote import connected
from subphenotype.io.checkpoints import Checkpoints

Value = TypeVar("Value")

PACKAGES = ("subphenotype", "numpy", "numba", "scipy", "scikit-learn", "pandas")
_IMMATERIAL = ("jobs", "scheduler", "formats", "memo")  # no result depends on these


@contextmanager
def on_cluster(scheduler: Any) -> Iterator[None]:
    """Run the block's resamples, imputations and fits on a Dask cluster.

    The patients' data travels to its workers. The results are those of a local run.

    Parameters
    ----------
    scheduler : an address such as ``"tcp://127.0.0.1:8786"``, a ``distributed.Client``, or
        ``None`` to change nothing.
    """
    with ExitStack() as stack:
        if scheduler is not None:
            cluster = stack.enter_context(connected(scheduler))
            stack.enter_context(executor.holding(executor.remote, cluster))
        yield


@contextmanager
def resuming(saved: Checkpoints) -> Iterator[None]:
    """Go on from the checkpoints, and add to them until the block succeeds."""
    try:
        with executor.holding(executor.checkpoints, saved):
            yield
    except (FitError, InputError) as error:
        if error.__cause__ is None:  # no fault of a disk, so the same inputs would fail again
            saved.remove()
        raise
    saved.remove()


def checkpoints_for(inputs: object, folder: str | PathLike[str]) -> Checkpoints:
    """Those that only a run with the same inputs and software will find."""
    import joblib

    return Checkpoints(folder, joblib.hash((_essence(inputs), [*map(version, PACKAGES)])))


def long_running(workflow: Callable[..., Value]) -> Callable[..., Value]:
    """Give a workflow the keywords ``scheduler`` and ``checkpoints``."""

    @wraps(workflow)
    def wrapped(*given: Any, scheduler: Any = None, checkpoints: Any = None, **named: Any) -> Value:
        with on_cluster(scheduler), ExitStack() as stack:
            if checkpoints is not None:
                inputs = workflow.__name__, given, _material(named)
                stack.enter_context(resuming(checkpoints_for(inputs, checkpoints)))
            return workflow(*given, **named)

    return wrapped


def _essence(value: Any) -> Any:
    """``value`` without what earlier work left cached in it."""
    kind = type(value)
    if isinstance(value, list | tuple):
        return [_essence(item) for item in value]
    if isinstance(value, dict):
        return _essence(list(value.items()))
    if not kind.__module__.startswith("subphenotype") or isinstance(value, str):
        return value
    return kind.__name__, [
        (name, _essence(item))
        for name, item in _material(vars(value))
        if not isinstance(getattr(kind, name, None), cached_property)
    ]


def _material(named: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(name, named[name]) for name in sorted(named) if name not in _IMMATERIAL]
