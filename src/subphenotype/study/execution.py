"""Where a workflow's tasks run, and where it keeps them in case it is interrupted."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, wraps
from importlib.metadata import version
from os import PathLike, fspath
from os.path import exists, expanduser
from pathlib import Path
from typing import Any, ParamSpec, TypeVar
from uuid import uuid4

from subphenotype.core import executor
from subphenotype.core.errors import FitError, InputError
from subphenotype.core.privacy import with_min_cell
from subphenotype.core.remote import connected
from subphenotype.io.checkpoints import Checkpoints
from subphenotype.io.results_folder import model_files
from subphenotype.study.config.options import Options
from subphenotype.study.config.settings import KINDS, Settings, digest, read_cohorts

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")

PACKAGES = ("subphenotype", "numpy", "numba", "scipy", "scikit-learn", "pandas")
_IMMATERIAL = ("jobs", "scheduler", "formats", "memo")  # no result depends on these


@dataclass(frozen=True)
class Checkpointing:
    """The one keyword of a study that is no option: commands keep checkpoints beside their results.

    Parameters
    ----------
    checkpoints : str or path, optional
        A folder of its own, from which an interrupted call goes on when it is repeated.
    """

    checkpoints: str | PathLike[str] | None = None


@contextmanager
def on_cluster(scheduler: Any) -> Iterator[None]:
    """Run the block's resamples, imputations and fits on a Dask cluster.

    The patients' data travels to its workers. The results are those of a local run.

    Parameters
    ----------
    scheduler : str, distributed.Client or None
        An address such as ``"tcp://127.0.0.1:8786"``, or a client. ``None`` changes nothing.

    Returns
    -------
    context manager
        For a ``with`` statement.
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
        if error.__cause__ is None:  # not of the disk or the memory, so it would only happen again
            saved.remove()
        raise
    saved.remove(*saved.others)


def checkpoints_for(inputs: object, folder: str | PathLike[str]) -> Checkpoints:
    """Those that only a run with the same inputs and software will find."""
    import joblib

    return Checkpoints(folder, joblib.hash((_essence(inputs), [*map(version, PACKAGES)])))


def checkpoints_of(settings: Settings, out: str | PathLike[str]) -> Checkpoints:
    """Those of a study that is run from files. They lie beside its results folder."""
    inputs = settings, sorted((path, known_by(own)) for path, own in settings.digests.items())
    return checkpoints_for(inputs, f"{Path(out).expanduser().resolve()}.checkpoints")


def long_running(workflow: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Give a workflow ``scheduler`` and ``checkpoints``, and hold all of it to its ``jobs``."""

    @wraps(workflow)
    def wrapped(*given: Any, **named: Any) -> Value:
        scheduler, checkpoints = named.pop("scheduler", None), named.pop("checkpoints", None)
        arguments = (*given, *named.values())
        options = next((each for each in arguments if isinstance(each, Options)), Options())
        with ExitStack() as stack:
            stack.enter_context(_on_cores(named.get("jobs", options.jobs)))
            stack.enter_context(on_cluster(scheduler))
            smallest = Options(min_cell=named.get("min_cell", options.min_cell)).min_cell
            stack.enter_context(with_min_cell(smallest))
            if checkpoints is not None:
                files = [*map(_contents, (*arguments, options.visits, *_of_cohorts(named)))]
                inputs = workflow.__name__, given, _material(named), sorted(filter(None, files))
                stack.enter_context(resuming(checkpoints_for(inputs, checkpoints)))
            return workflow(*given, **named)

    return wrapped


@contextmanager
def _on_cores(jobs: Any) -> Iterator[None]:
    count = jobs if hasattr(jobs, "submit") else Options(jobs=jobs).jobs
    with executor.limited_to(count), executor.serial_blas():
        yield


def _of_cohorts(named: dict[str, Any]) -> Iterator[Any]:
    """The values of every further cohort's own settings."""
    for kind in KINDS:
        for own in read_cohorts(kind, named.get(kind)).values():
            yield from own.values()


def _contents(given: object) -> str:
    """What stands for the file, or the results folder's model, that an argument may name."""
    if isinstance(given, str | PathLike) and exists(expanduser(given)):  # noqa: PTH110, PTH111
        with suppress(InputError):  # a word that happens to name some other folder
            return fspath(given) + known_by(digest(model_files(fspath(given))[0]))
    return ""


def known_by(digest: str | None) -> str:
    """A pipe has no digest, and may bring other patients next time, so it matches nothing."""
    return digest or uuid4().hex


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
