"""Reading single clips out of a release's shards, from any thread or process."""

import io
import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from ..audio.interrupts import holding_ctrl_c
from ..files import read_span
from ..findings import DataError
from .manifest import MANIFEST, read_manifest
from .shards import Shard, audio_spans, damaged, joined_rows, read_shard

WAV_HEADER = 44
# More would mostly wait for Python's lock.
OPENING_THREADS = 2
# Loading the compiled decoder costs about what it saves on this many clips.
COMPILE_AFTER = 1000
_decoded = itertools.count()


class Reader:
    """A release in a local folder. It keeps no file open, so it can be forked and pickled."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.manifest = read_manifest(folder)
        self._spans: dict[str, tuple[str, np.ndarray]] = {}
        self.expected_clips = 0  # Of an epoch that has begun.

    def __getstate__(self) -> dict[str, Any]:
        """A worker finds the spans that it needs in less time than all of them take to send."""
        return vars(self) | {"_spans": {}}

    def rows(self, shards: list[Shard]) -> pd.DataFrame:
        """The shards' metadata, indexed by each row's address: its shard's number and its place there."""
        numbers = {shard.path: number for number, shard in enumerate(self.manifest.shards)}
        addresses = [
            np.repeat([numbers[shard.path] for shard in shards], [shard.rows for shard in shards]),
            np.concatenate([np.arange(shard.rows) for shard in shards]),
        ]
        return self._read_rows(shards).set_axis(pd.MultiIndex.from_arrays(addresses))

    def fetch(self, shard: Shard) -> Path:
        """The shard as a local file."""
        return self.folder / shard.path

    def file(self, number: int, place: int, most: int | None = None) -> memoryview:
        """A clip's FLAC or WAV file as it is stored, or its first `most` bytes."""
        shard = self.manifest.shards[number]
        if shard.path not in self._spans:
            self.fetch(shard)
            self._keep_spans(shard, audio_spans(self.folder, shard))
        name, spans = self._spans[shard.path]
        position, size = spans[place].tolist()
        wanted = size if most is None else min(size, most)
        try:
            data = read_span(name, position - 4, wanted + 4)
        except FileNotFoundError as error:
            raise DataError([damaged(shard, "was removed after the release was opened")]) from error
        if int.from_bytes(data[:4], "little") != size or len(data) != wanted + 4:
            raise DataError([damaged(shard, "is not laid out as `realcomm build` writes it")])
        return memoryview(data)[4:]

    def samples(self, number: int, place: int, start: int, stop: int) -> np.ndarray:
        """A clip's int16 samples from `start` to `stop`. What comes later is not decoded."""
        if self.manifest.recipe["audio"]["format"] == "wav":
            samples = np.frombuffer(self.file(number, place, WAV_HEADER + 2 * stop), "<i2", offset=WAV_HEADER)
        else:
            samples = _decode_flac(self.file(number, place), stop, self.expected_clips)
        if len(samples) < stop:
            raise DataError([damaged(self.manifest.shards[number], f"has broken audio in row {place + 1}")])
        return samples[start:stop]

    def _read_rows(self, shards: list[Shard]) -> pd.DataFrame:
        with ThreadPoolExecutor(OPENING_THREADS) as threads:
            tables, spans = zip(*threads.map(partial(read_shard, self.folder), shards), strict=True)
        for shard, its_spans in zip(shards, spans, strict=True):
            self._keep_spans(shard, its_spans)
        return joined_rows(tables, shards)

    def _keep_spans(self, shard: Shard, spans: np.ndarray) -> None:
        path = self.folder / shard.path
        if path.stat().st_size != shard.bytes or len(spans) != shard.rows or spans.min() < 4:
            raise DataError([damaged(shard, f"is not the file that {MANIFEST} describes")])
        self._spans[shard.path] = str(path), spans


def _decode_flac(file: memoryview, count: int, expected_clips: int) -> np.ndarray:
    if max(next(_decoded), expected_clips) >= COMPILE_AFTER:
        from ..audio.flac.read import decode_start

        if (samples := decode_start(file, count)) is not None:
            return samples
    try:
        with holding_ctrl_c():
            return soundfile.read(io.BytesIO(file), count, dtype="int16")[0]
    except soundfile.SoundFileError:
        return np.zeros(0, np.int16)
