"""Reading single cells from the Arrow files behind a `datasets.Dataset`, in bounded memory."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import pyarrow as pa

MOST_MAPPED_BYTES = 32 * 2**20


class ArrowFiles:
    """What is read from a mapped file counts as this process's memory, so the file is often mapped anew."""

    def __init__(self, cache_files: Iterable[dict[str, str]]) -> None:
        self._paths = [file["filename"] for file in cache_files]
        self._starts = [0, *accumulate(len(_mapped(path)) for path in self._paths)]
        self._number, self._table, self._bytes_read = -1, pa.table({}), 0

    def cell(self, column: str, row: int) -> Any:
        number = bisect_right(self._starts, row) - 1
        if number != self._number or self._bytes_read > MOST_MAPPED_BYTES:
            self._number, self._table, self._bytes_read = number, _mapped(self._paths[number]), 0
        cell = self._table[column].slice(row - self._starts[number], 1)
        self._bytes_read += cell.nbytes
        return cell[0].as_py()


def _mapped(path: str) -> pa.Table:
    return pa.ipc.open_stream(pa.memory_map(path)).read_all()
