"""What datasets of clips and of pairs share: indexing, epochs, and batches decoded ahead by threads."""

import multiprocessing
import operator
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.context import get_spawning_popen
from typing import Any, Generic, TypeVar

import numpy as np
from loky import cpu_count

from ..arguments import require_positive
from ..randomness import generator

Item = TypeVar("Item")
MOST_THREADS = 8


def usual_threads() -> int:
    return min(cpu_count(), MOST_THREADS)


class Epoch:
    """A number in shared memory, so that a DataLoader's persistent workers see it change."""

    def __init__(self, value: int = 0, shared: Any = None) -> None:
        self.shared = multiprocessing.RawValue("q", value) if shared is None else shared

    def __reduce__(self) -> tuple[Any, ...]:
        return Epoch, (self.shared.value, self.shared if get_spawning_popen() else None)


class Batched(ABC, Generic[Item]):
    def __init__(self, seed: int, epoch: Epoch) -> None:
        self._seed, self._epoch = seed, epoch

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _item(self, index: int, epoch: int) -> Item: ...

    @abstractmethod
    def _batch(self, indices: np.ndarray, epoch: int) -> Item: ...

    def __getitem__(self, index: int) -> Item:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is outside the {len(self):,} rows")
        return self._item(operator.index(index) % len(self), self.epoch)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    @property
    def epoch(self) -> int:
        return self._epoch.shared.value

    def set_epoch(self, epoch: int) -> None:
        """Draw other random crops, and another shuffled order, from now on."""
        self._epoch.shared.value = epoch

    def batches(
        self,
        size: int,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        epoch: int | None = None,
        drop_last: bool = False,
        jobs: int | None = None,
    ) -> Iterator[Item]:
        """Yield `size` rows at a time, column by column, while `jobs` threads decode the next ones.

        The shuffled order depends on the seed (that of `load` unless given) and the epoch alone.
        """
        jobs = usual_threads() if jobs is None else jobs
        require_positive("the batch size", size)
        require_positive("jobs", jobs)
        epoch = self.epoch if epoch is None else int(epoch)
        order = np.arange(len(self))
        if shuffle:
            generator(self._seed if seed is None else int(seed), epoch, "order").shuffle(order)
        parts = [order[start : start + size] for start in range(0, len(order) - (size - 1) * drop_last, size)]
        return self._ahead(parts, epoch, jobs)

    def _ahead(self, parts: list[np.ndarray], epoch: int, jobs: int) -> Iterator[Item]:
        pool = ThreadPoolExecutor(jobs)
        pending: deque[Future[Item]] = deque()
        try:
            for part in parts:
                pending.append(pool.submit(self._batch, part, epoch))
                if len(pending) > jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
