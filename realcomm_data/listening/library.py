"""The fingerprints of many sources, kept on disk so that every worker can search them."""

import json
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..audio.fingerprint import BINS, PHASES, Fingerprint, fingerprint
from ..audio.index import TABLES, Index, index_keys
from ..files import read_span, write_file
from ..randomness import digest

FRAME = np.dtype([("frames", np.int8, (PHASES, BINS)), ("speech", np.float32), ("keys", np.uint16, (PHASES, TABLES))])


class Entry(NamedTuple):
    """Where one packed fingerprint lies."""

    digest: str
    file: str
    at: int
    size: int

    def frames(self) -> np.ndarray:
        return np.frombuffer(read_span(self.file, self.at, self.size), FRAME)

    def fingerprint(self) -> Fingerprint:
        frames = self.frames()
        return Fingerprint(frames["frames"], frames["speech"].copy())


def pack(samples: np.ndarray, rate: int) -> bytes:
    sound = fingerprint(samples, rate, PHASES)
    packed = np.empty(len(sound), FRAME)
    packed["frames"], packed["speech"], packed["keys"] = sound.frames, sound.speech, index_keys(sound)
    return packed.tobytes()


class Library:
    def __init__(self, path: Path) -> None:
        self.entries = [Entry(*entry) for entry in json.loads(path.read_bytes())]
        self.digest = digest([entry.digest for entry in self.entries])

    @cached_property
    def index(self) -> Index:
        return Index([entry.frames()["keys"].copy() for entry in self.entries])

    def likely(self, keys: np.ndarray, most: int, among: np.ndarray | None = None) -> list[int]:
        """The sources most worth aligning with a clip."""
        return list(dict.fromkeys(source for _, source, _ in self.index.candidates(keys, most, among)))[:most]


def save_library(folder: Path, entries: Sequence[Entry]) -> Path:
    path = folder / f"library-{digest(entries)}.json"
    write_file(path, json.dumps(entries))
    return path


open_library = lru_cache(maxsize=1)(Library)
