"""The executor's tasks on a Dask cluster."""

import hashlib
import math
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import numpy as np

from subphenotype.core.errors import InputError, SchedulerError, listing, option
from subphenotype.core.executor import as_worker, blas

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 20  # for a worker to join, when there is none
_POLL_SECONDS = 2
_BATCHES = 16  # for each thread: enough to share the work evenly, and to lose little of it
_MIN_SHARED_BYTES = 2**14  # smaller arrays travel with their task
_MAX_ATTEMPTS = 3


@contextmanager
def connected(scheduler: Any) -> Iterator["Cluster"]:
    """The cluster at an address, or behind a ``distributed.Client``, which is left open."""
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError as error:
        raise InputError(
            f"{option('scheduler')} needs Dask.", 'Install the extra, as in: pip install ".[dask]"'
        ) from error
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, Client):
            scheduler = getattr(scheduler, "scheduler_address", scheduler)  # as a LocalCluster has
            try:
                resolve_address(scheduler)  # a client that fails on this cannot be closed
                client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise SchedulerError(
                    f"Cannot reach a Dask scheduler at {scheduler} ({error}).",
                    "Give the address that `dask scheduler` printed, or leave out "
                    f"{option('scheduler')} to run here.",
                ) from error
            stack.callback(client.close, timeout=_CONNECT_SECONDS)
        if client.scheduler is None:
            raise SchedulerError("This Dask client is closed. Connect a new one.")
        cluster = Cluster(client)
        stack.callback(cluster.forget)
        with cluster.explained():
            cluster.require_same_version()
        yield cluster


class Cluster:
    """Runs tasks on a client's workers.

    Attributes
    ----------
    sent : the arrays that the workers hold, by their contents, so that each is sent once.
    """

    def __init__(self, client: Any) -> None:
        self.client, self.address = client, client.scheduler.address
        self.sent: dict[str, Any] = {}

    def __call__(
        self, task: Callable[[Any], Any], items: Sequence[Any]
    ) -> Generator[Any, None, None]:
        """The values in order. Dask repeats a lost worker's tasks; lost data is sent again."""
        done = losses = 0
        with self.explained():
            while done < len(items):
                try:
                    for value in self._values(task, items[done:]):
                        done += 1
                        yield value
                except CancelledError:
                    self.forget()
                    if (losses := losses + 1) == _MAX_ATTEMPTS:
                        raise

    def forget(self) -> None:
        """Have the workers drop the patients' data."""
        while self.sent:
            self.sent.popitem()[1].release()

    def threads(self) -> int:
        """How many tasks can run at once, when at least one can."""
        from distributed.exceptions import WorkerStartTimeoutError

        if self.client.status != "running":
            raise ConnectionError("the connection closed")
        try:
            self.client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except WorkerStartTimeoutError as error:
            raise SchedulerError(
                f"The Dask scheduler at {self.address} has no workers. Start some with "
                f"`dask worker {self.address}`, then run this again."
            ) from error
        return max(sum(self.client.nthreads().values()), 1)

    def require_same_version(self) -> None:
        """Another version could give other results."""
        self.threads()
        own = version("subphenotype")
        theirs = self.client.run(version, "subphenotype", on_error="return")
        if others := [worker for worker, found in theirs.items() if found != own]:
            raise SchedulerError(
                f"The Dask workers at {listing(others)} lack subphenotype {own}. Install it "
                "wherever the scheduler and the workers run."
            )

    @contextmanager
    def explained(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise SchedulerError(
                "Dask workers kept dying on one task, most likely for want of memory. Give them "
                "a higher --memory-limit, or fewer threads each."
            ) from error
        except (OSError, CancelledError) as error:
            raise SchedulerError(
                f"Lost the Dask cluster at {self.address} ({error}). Start it again, then repeat "
                "this command."
            ) from error

    def _values(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        size = math.ceil(len(items) / (_BATCHES * self.threads()))
        parcel = self._parcel((task, items))
        starts = range(0, len(items), size)
        futures = [
            self.client.submit(_do_batch, at, at + size, *parcel, pure=False, priority=-at)
            for at in starts
        ]
        try:
            for future in futures:
                yield from pickle.loads(self._awaited(future))
        finally:
            for future in (*futures, parcel[0]):
                future.release()

    def _awaited(self, future: Any) -> bytes:
        while True:
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                self.threads()  # Dask itself would wait for ever for a worker

    def _parcel(self, work: object) -> list[Any]:
        """``work`` as the workers hold it: its pickle, then each large array."""
        import cloudpickle

        arrays: list[np.ndarray] = []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes >= _MIN_SHARED_BYTES:
                arrays.append(np.frombuffer(buffer.raw(), np.uint8))
            return buffer.raw().nbytes < _MIN_SHARED_BYTES

        rest = cloudpickle.dumps(work, protocol=5, buffer_callback=in_band)
        keys = [hashlib.sha256(array.data).hexdigest() for array in arrays]
        for key, array in zip(keys, arrays, strict=True):
            if key not in self.sent:
                self.sent[key] = self._send(array)
        return [self._send(np.frombuffer(rest, np.uint8)), *(self.sent[key] for key in keys)]

    def _send(self, array: np.ndarray) -> Any:
        key = f"subphenotype-data-{uuid4().hex}"  # never shared with another run
        return self.client.scatter({key: array}, broadcast=True, timeout=_WORKER_SECONDS)[key]


def _do_batch(start: int, stop: int, work: np.ndarray, *arrays: np.ndarray) -> bytes:
    blas().limit(limits=1)  # for good, since the worker's other threads share the setting
    # Bytes off the network may lie anywhere; kernels are compiled for aligned arrays.
    buffers = [array.copy() if array.ctypes.data % 8 else array for array in arrays]
    task, items = pickle.loads(work.data, buffers=buffers)
    return pickle.dumps([as_worker(task, item) for item in items[start:stop]], protocol=5)
