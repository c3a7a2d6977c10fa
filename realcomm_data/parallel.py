"""One bounded, ordered map over local processes or a Dask cluster."""

import atexit
import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any, Self, TypeVar

import loky

from .extras import require
from .findings import DataError, Finding, UsageError
from .progress import progress

Task = TypeVar("Task")
Answer = TypeVar("Answer")

# glibc would otherwise map and unmap every clip-sized array, which costs more than the arithmetic on it.
KEEP_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Workers:
    """A context manager. `jobs=1` works in this process; a `scheduler` address works on a Dask cluster.

    Functions must be importable, and paths absolute: workers outlive a change of directory.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs is {jobs}; use 1 or more")
        self.jobs = jobs or loky.cpu_count()
        self._scheduler = scheduler
        self._client: Any = None
        self._pool: Any = None

    def __enter__(self) -> Self:
        if self._scheduler:
            distributed = require("distributed", "dask")
            try:
                self._client = distributed.Client(self._scheduler, timeout=10, set_as_default=False)
                self._client.wait_for_workers(1, timeout=60)
            except (OSError, ValueError) as error:
                raise UsageError(
                    f"no Dask scheduler with workers answers at {self._scheduler}; "
                    "start `dask scheduler` and `dask worker`, or leave out --scheduler"
                ) from error
            self.jobs = sum(self._client.nthreads().values())
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._client:
            self._client.close()
        if self._pool and failure:
            self._pool.shutdown(kill_workers=True)

    def prepare(self, function: Callable[[], object]) -> None:
        """Let the workers start and run `function` while this process is busy with something else."""
        if executor := self._executor():
            for _ in range(self.jobs):
                executor.submit(function)

    def map(
        self,
        function: Callable[[Task], Answer],
        tasks: Sequence[Task],
        description: str,
        size: Callable[[Task], int] = lambda _: 1,
        unit: str = "clip",
    ) -> Iterator[Answer]:
        """Yield `function(task)` in order, with a progress bar that advances by each task's `size`."""
        with progress(description, sum(map(size, tasks)), unit) as bar:
            executor = self._executor() if tasks else None
            answers = self._spread(executor, function, tasks) if executor else map(function, tasks)
            for task, answer in zip(tasks, answers, strict=True):
                bar.update(size(task))
                yield answer

    def _executor(self) -> Executor | None:
        if self._client:
            return self._client.get_executor(pure=False)
        if self.jobs > 1:
            self._pool = loky.get_reusable_executor(
                self.jobs, timeout=60, initializer=_serve, env=ONE_THREAD | KEEP_MEMORY
            )
        return self._pool

    def _spread(
        self, executor: Executor, function: Callable[[Task], Answer], tasks: Sequence[Task]
    ) -> Iterator[Answer]:
        pending: deque[Future[Answer]] = deque()
        deaths = (BrokenExecutor, require("distributed", "dask").KilledWorker) if self._client else (BrokenExecutor,)
        try:
            for task in tasks:
                pending.append(executor.submit(function, task))
                if len(pending) >= 4 * self.jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except deaths as error:
            message = (
                "a worker process died, from lack of memory or a file that crashes its decoder. "
                "Finished work is kept: run the command again, with fewer --jobs if memory is short"
            )
            raise DataError([Finding("worker-died", message)]) from error


def _serve() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(os._exit, 0)  # Taking the interpreter apart would only keep the parent waiting.
    gc.set_threshold(50_000)
    parent = os.getppid()

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
