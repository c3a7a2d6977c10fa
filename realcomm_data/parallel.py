"""One bounded, ordered map over local processes or a Dask cluster."""

import atexit
import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, Self, TypeVar

from .arguments import require_positive
from .cluster import Cluster, connected
from .findings import DataError, Finding

Task = TypeVar("Task")
Answer = TypeVar("Answer")

WORKER_ENVIRONMENT = {
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    # glibc would otherwise map and unmap every clip-sized array, which costs more than the arithmetic on it.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # A model that a worker keeps loaded is no leak.
}
_fork_server: Any = None


def preload_workers(module: str) -> None:
    """Import `module` once, in a process that starts now, and fork all local workers from that one.

    Only for the command line: such workers import the main script again, which a user's script may not allow.
    """
    global _fork_server
    if sys.platform == "linux":
        _fork_server = multiprocessing.get_context("forkserver")
        _fork_server.set_forkserver_preload([module])
        os.environ.update(WORKER_ENVIRONMENT)
        with _deaf_children():
            importlib.import_module("multiprocessing.forkserver").ensure_running()


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes started here ignore Ctrl-C from their first moment, and leave it to this one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


class Workers:
    """A context manager. `jobs=1` works in this process; a `scheduler` address works on a Dask cluster.

    Functions must be importable, and paths absolute: workers outlive a change of directory.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None:
            require_positive("jobs", jobs)
        import loky

        self.jobs = jobs or loky.cpu_count()
        self._scheduler = scheduler
        self._cluster: Cluster | None = None
        self._connection = ExitStack()
        self._pool: Any = None

    def __enter__(self) -> Self:
        if self._scheduler:
            self._cluster = self._connection.enter_context(connected(self._scheduler))
            self.jobs = max(self._cluster.threads(), 1)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._connection.close()
        if self._pool and failure:
            self._pool.shutdown(kill_workers=True)

    def map(
        self,
        function: Callable[[Task], Answer],
        tasks: Sequence[Task],
        description: str,
        size: Callable[[Task], int] = lambda _: 1,
        unit: str = "clip",
    ) -> Iterator[Answer]:
        """Yield `function(task)` in order, with a progress bar that advances by each task's `size`."""
        from .progress import progress

        with progress(description, sum(map(size, tasks)), unit) as bar:
            executor = self._executor() if tasks else None
            answers = self._spread(executor, function, tasks) if executor else map(function, tasks)
            for task, answer in zip(tasks, answers, strict=True):
                bar.update(size(task))
                yield answer

    def _executor(self) -> Executor | Cluster | None:
        if self._cluster:
            return self._cluster
        if self.jobs > 1 and not self._pool:
            import loky

            start = {"context": _fork_server} if _fork_server else {"env": WORKER_ENVIRONMENT}
            self._pool = loky.get_reusable_executor(self.jobs, timeout=60, initializer=_serve, **start)
            with _deaf_children() if not _fork_server else nullcontext():
                self._pool.submit(int)  # Workers start with the first task.
        return self._pool

    def _spread(
        self, executor: Executor | Cluster, function: Callable[[Task], Answer], tasks: Sequence[Task]
    ) -> Iterator[Answer]:
        pending: deque[Future[Answer]] = deque()
        answer = self._cluster.answer if self._cluster else Future.result
        try:
            for task in tasks:
                pending.append(executor.submit(function, task))
                if len(pending) >= 4 * self.jobs:
                    yield answer(pending.popleft())
            while pending:
                yield answer(pending.popleft())
        except BrokenExecutor as error:
            message = (
                "a worker process died, from lack of memory or a file that crashes its decoder. "
                "Finished work is kept: run the command again, with fewer --jobs if memory is short"
            )
            raise DataError([Finding("worker-died", message)]) from error


def _serve() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    atexit.register(gc.freeze)  # Collecting garbage on the way out would only keep the parent waiting.
    gc.set_threshold(50_000)
    parent_id, parent = os.getppid(), multiprocessing.parent_process()

    def follow_parent() -> None:
        # A forked worker's parent is the fork server, so it watches the command's own pipe too.
        while os.getppid() == parent_id and not (parent and parent.sentinel and not parent.is_alive()):
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
