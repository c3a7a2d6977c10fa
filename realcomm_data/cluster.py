"""A connection to a Dask cluster, which gives up when the cluster is gone. Dask itself would wait for ever."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from .extras import require
from .findings import DataError, UsageError

Answer = TypeVar("Answer")
CONNECT_WITHIN_S, WORKERS_WITHIN_S = 10, 60


class Cluster:
    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client, self._executor = address, client, client.get_executor(pure=False)

    def threads(self) -> int:
        with self._reaching():
            return sum(self._client.nthreads(callback_timeout=WORKERS_WITHIN_S).values())

    def submit(self, function: Callable[[Any], Answer], task: object) -> Future[Answer]:
        with self._reaching():
            return self._executor.submit(function, task)

    def answer(self, future: Future[Answer]) -> Answer:
        staffed_at = time.monotonic()
        while not wait([future], timeout=1).done:
            if self.threads():
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > WORKERS_WITHIN_S:
                raise self._lost(f"has had no workers for {WORKERS_WITHIN_S} s")
        try:
            return future.result()
        except CancelledError as error:
            raise self._lost() from error
        except require("distributed", "dask").KilledWorker as error:
            raise BrokenExecutor from error

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except OSError as error:
            raise self._lost() from error

    def _lost(self, problem: str = "no longer answers") -> DataError:
        remedy = "Finished work is kept: start it anew or leave out --scheduler, and run the command again"
        return DataError.of("cluster-lost", f"the Dask scheduler at {self._address} {problem}. {remedy}")


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        # It logs a traceback for each attempt to reach a lost scheduler.
        stack.enter_context(distributed.utils.silence_logging_cmgr("critical"))
        try:
            client = distributed.Client(address, timeout=CONNECT_WITHIN_S, set_as_default=False)
            stack.callback(client.close)
            client.wait_for_workers(1, timeout=WORKERS_WITHIN_S)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"no Dask scheduler with workers answers at {address}; "
                "start `dask scheduler` and `dask worker`, or leave out --scheduler"
            ) from error
        yield Cluster(address, client)
