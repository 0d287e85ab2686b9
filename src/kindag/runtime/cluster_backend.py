"""The joblib back end behind `on_cluster`. Importing it needs the `dask` extra."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker, Worker, WorkerPlugin, get_worker
from distributed.client import FutureCancelledError
from joblib.parallel import ParallelBackendBase
from threadpoolctl import threadpool_limits

from kindag._version import __version__
from kindag.errors import InputError
from kindag.runtime.jobs import report_progress

WORKER_WAIT_SECONDS = 600
SEND_ATTEMPTS = 3


class ClusterBackend(ParallelBackendBase):
    """Every callable argument of a job is taken to carry the data that the jobs share, and is sent only once."""

    supports_retrieve_callback = True
    default_n_jobs = -1

    def __init__(self, client: Client) -> None:
        super().__init__(nesting_level=0)
        self._client = client
        self._sent: dict[int, tuple[Callable[..., Any], _Sent]] = {}
        self._futures: list[Future] = []

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        """The cluster's size decides, not `n_jobs`. Given fewer than two, joblib would run the jobs here."""
        if not self._client.nthreads():
            report_progress("Waiting for a worker", 0, 1)
            try:
                self._client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
            except TimeoutError as error:
                raise InputError(f"No worker joined the Dask scheduler in {WORKER_WAIT_SECONDS} seconds.") from error
            report_progress("Waiting for a worker", 1, 1)
        return max(sum(self._client.nthreads().values()), 2)

    def configure(self, n_jobs: int | None = 1, parallel: Any = None, **_: Any) -> int:
        # Queue every job at once, so that workers which join later have something to do.
        parallel.pre_dispatch = "all"
        return super().configure(n_jobs, parallel)

    def submit(self, func: Any, callback: Callable[[Future], None] | None = None) -> Future:
        calls = [(call, [self._light(value) for value in args], kwargs) for call, args, kwargs in func.items]
        future = self._client.submit(_Batch(calls), key=f"kindag-{uuid4().hex}")
        self._futures.append(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future) -> Any:
        try:
            return out.result()
        except KilledWorker as error:
            raise InputError(
                "The same job ended several Dask workers in turn. They may have too little memory; see their logs."
            ) from error
        except FutureCancelledError as error:
            raise InputError(f"The Dask scheduler dropped a job: {error}") from error

    def terminate(self) -> None:
        futures, sent, self._futures, self._sent = self._futures, self._sent, [], {}
        if self._client.status == "running":
            with suppress(OSError):  # a scheduler that has gone holds nothing to release
                self._client.cancel(futures)
                for _, reference in sent.values():
                    self._client.unregister_worker_plugin(reference.name)

    def _light(self, value: Any) -> Any:
        if not callable(value):
            return value
        if id(value) not in self._sent:
            name = f"kindag-data-{uuid4().hex}"
            self._register(_Data(value, __version__), name)
            self._sent[id(value)] = value, _Sent(name)
        return self._sent[id(value)][1]

    def _register(self, data: "_Data", name: str) -> None:
        """A worker that dies during the broadcast breaks it off, perhaps before the others have the data."""
        for attempts_left in reversed(range(SEND_ATTEMPTS)):
            try:
                self._client.register_plugin(data, name=name)
                return
            except OSError as error:
                if not attempts_left:
                    raise InputError(f"Cannot send the data to the Dask workers: {error}") from error


@dataclass
class _Data(WorkerPlugin):
    function: Callable[..., Any]
    version: str

    def setup(self, worker: Worker) -> None:
        threadpool_limits(1)  # the cluster already has a job for every core


@dataclass(frozen=True)
class _Sent:
    """Stands for a function that the workers already have."""

    name: str

    def fetch(self) -> Callable[..., Any]:
        data: Any = get_worker().plugins[self.name]
        if data.version != __version__:
            raise InputError(f"A Dask worker has kindag {__version__}, but the client has {data.version}.")
        return data.function


@dataclass(eq=False)
class _Batch:
    """Opaque to Dask, which would otherwise search the arguments for tasks."""

    calls: list[tuple[Callable[..., Any], list[Any], dict[str, Any]]]

    def __call__(self) -> list[Any]:
        return [
            call(*(value.fetch() if isinstance(value, _Sent) else value for value in args), **kwargs)
            for call, args, kwargs in self.calls
        ]
