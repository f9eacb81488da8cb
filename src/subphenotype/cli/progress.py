"""What the user sees of a long run: its stages, the time left, and that it can be resumed."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import monotonic

from subphenotype.cli.terminal import complain
from subphenotype.core.executor import holding, limited_to, progress
from subphenotype.workflows.running import checkpoints_for, on_cluster, resuming
from subphenotype.workflows.settings import Settings

_LINE_SECONDS = 10  # between lines, where there is no terminal to redraw


@contextmanager
def running(settings: Settings, out: str, quiet: bool) -> Iterator[None]:
    """Run a study where its settings say, with checkpoints beside its results folder."""
    inputs = settings, sorted(settings.digests.items())
    saved = checkpoints_for(inputs, f"{Path(out).expanduser().resolve()}.checkpoints")
    try:
        with showing_progress(quiet), limited_to(settings.jobs), _at(settings.scheduler, quiet):
            if saved.exist and not quiet:
                complain(f"Resuming from {saved.folder}.")
            with resuming(saved):
                yield
    finally:
        if saved.exist:
            complain(f"To resume, repeat the command. {saved.folder} holds patient-level data.")


@contextmanager
def _at(scheduler: str | None, quiet: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if scheduler is not None:
            logging.disable(logging.ERROR)  # Dask logs tracebacks for what we explain
            stack.callback(logging.disable, logging.NOTSET)
            stack.enter_context(on_cluster(scheduler))
            if not quiet:
                complain(f"Sending the patients' data to the workers of {scheduler}.")
        yield


@contextmanager
def showing_progress(quiet: bool = False) -> Iterator[None]:
    """Report each stage and the time that it has left: as bars on a terminal, elsewhere as lines.

    Examples
    --------
    >>> import subphenotype as sub
    >>> with sub.showing_progress():
    ...     test = sub.structure_test(sub.datasets.without_subgroups("skewed", n=100).frame)
    """
    seen: set[str] = set()

    @contextmanager
    def lines(title: str, total: int) -> Iterator[Callable[[], None]]:
        if title not in seen:
            seen.add(title)
            complain(f"{title}...")
        done, began = 0, monotonic()
        said = began

        def advance() -> None:
            nonlocal done, said
            done, now = done + 1, monotonic()
            if now - said >= _LINE_SECONDS and done < total:
                said, left = now, (now - began) * (total - done) / done
                complain(f"{title}: {done:,} of {total:,}, about {_duration(left)} remaining")

        yield advance

    with holding(progress, None if quiet else _bar if sys.stderr.isatty() else lines):
        yield


@contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    from rich import progress as parts
    from rich.console import Console

    columns = (
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.MofNCompleteColumn(),
        parts.TimeRemainingColumn(compact=True),
        "remaining",
    )
    console = Console(stderr=True)
    with parts.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(title, total=total)
        yield lambda: bars.advance(task)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:,.0f} min"
