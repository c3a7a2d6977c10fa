"""An index that proposes which sources a recording may hold, and where, so that few need aligning.

Each table keys a frame by its nearest random direction and that of a frame shortly after. A source that
shares many keys with the query, all at one lag, is a candidate.
"""

from collections.abc import Sequence

import numpy as np
import xxhash

from .compiled import compiled
from .fingerprint import BINS, Fingerprint

CODES, DIRECTIONS = 8, 64
LATER = (3, 6)
TABLES = CODES * len(LATER)
KEYS = (2 * DIRECTIONS) ** 2
NO_KEY = KEYS
WINDOW = 300  # frames of the query that vote together
FRAMES_AT_ONCE = 8
LAG_BIN, PLACE_BITS = 4, 12
_BITS = b"".join(xxhash.xxh3_128_digest(b"", seed) for seed in range(BINS * CODES * DIRECTIONS // 128))
PROJECTION = np.unpackbits(np.frombuffer(_BITS, np.uint8)).reshape(-1, BINS).astype(np.float32) * 2 - 1


def index_keys(sound: Fingerprint) -> np.ndarray:
    """uint16 (frames, phases, TABLES); NO_KEY in pauses."""
    phases = sound.frames.astype(np.float32).transpose(1, 2, 0)
    return np.stack([_keys(PROJECTION @ frames, sound.speech >= 0.25) for frames in phases], axis=1)


class Index:
    def __init__(self, keys: Sequence[np.ndarray]) -> None:
        # Sources lie on one line, a window apart, so that a lag on that line belongs to one source.
        lengths = np.array([len(source) for source in keys], np.int64)
        self._ends = np.cumsum(lengths + WINDOW + 2 * LAG_BIN)
        self._starts = self._ends - lengths - LAG_BIN
        places = [start + np.arange(length) for start, length in zip(self._starts, lengths, strict=True)]
        self._buckets, self._places = _invert(
            np.concatenate(keys).reshape(-1, TABLES), np.concatenate(places, dtype=np.int32).repeat(keys[0].shape[1])
        )
        self._votes = np.zeros(self._ends[-1] // LAG_BIN + 3, np.uint16)

    def candidates(self, keys: np.ndarray, most: int, among: np.ndarray | None = None) -> list[tuple[int, int, int]]:
        """(votes, source, the query's frame at which it would start): the `most` best for each window."""
        found: list[tuple[int, int, int]] = []
        for begin in range(0, max(len(keys) - WINDOW // 2, 1), WINDOW // 2):
            votes, places = _vote(
                keys[begin : begin + WINDOW, 0].copy(), self._buckets, self._places, self._votes, self._ends
            )
            sources = np.arange(len(votes)) if among is None else among
            if len(sources) > most:
                sources = sources[np.argpartition(sources - votes[sources] * np.int64(len(votes)), most)[:most]]
            starts = begin + self._starts[sources] - places[sources]
            found += zip(votes[sources].tolist(), sources.tolist(), starts.tolist(), strict=True)
        return sorted(found, reverse=True)


@compiled(fastmath=True)
def _keys(projected: np.ndarray, spoken: np.ndarray) -> np.ndarray:
    count = projected.shape[1]
    nearest = np.zeros((CODES, count), np.int32)
    for code in range(CODES):
        best = nearest[code]
        for direction in range(DIRECTIONS):
            row = projected[code * DIRECTIONS + direction]
            for frame in range(count):
                # Size in the high bits and name in the low ones, so that one max finds both.
                named = np.int32(abs(row[frame])) * 2 * DIRECTIONS + 2 * direction + (row[frame] > 0)
                best[frame] = max(best[frame], np.int32(named))
    keys = np.full((count, TABLES), NO_KEY, np.uint16)
    names = 2 * DIRECTIONS
    for frame in range(count - LATER[-1]):
        if spoken[frame] and spoken[frame + LATER[0]]:
            for table in range(TABLES):
                code, turn = table % CODES, table // CODES
                later = nearest[code - 1 - turn, frame + LATER[turn]]
                keys[frame, table] = nearest[code, frame] % names * names + later % names
    return keys


@compiled()
def _invert(keys: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    buckets = np.zeros((TABLES, KEYS + 2), np.int64)
    spoken = np.flatnonzero(keys[:, 0] != NO_KEY)
    entries = np.empty((TABLES, len(spoken)), np.int32)
    for table in range(TABLES):
        for frame in spoken:
            buckets[table, keys[frame, table] + 2] += 1
        for key in range(KEYS + 1):
            buckets[table, key + 1] += buckets[table, key]
        for frame in spoken:
            entries[table, buckets[table, keys[frame, table] + 1]] = places[frame]
            buckets[table, keys[frame, table] + 1] += 1
    return buckets, entries


@compiled()
def _vote(
    keys: np.ndarray, buckets: np.ndarray, entries: np.ndarray, votes: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    spoken, fetched = np.flatnonzero(keys[:, 0] != NO_KEY), 0
    for group in range(0, len(spoken), FRAMES_AT_ONCE):
        # Touching many buckets first lets the memory fetch them all at once.
        for frame in spoken[group : group + FRAMES_AT_ONCE]:
            for table, key in enumerate(keys[frame]):
                for at in range(buckets[table, key], buckets[table, key + 1], 16):
                    fetched ^= entries[table, at]
        for frame in spoken[group : group + FRAMES_AT_ONCE]:
            for table, key in enumerate(keys[frame]):
                for at in range(np.uint64(buckets[table, key]), np.uint64(buckets[table, key + 1])):
                    votes[np.uint64(entries[table, at] - frame) // np.uint64(LAG_BIN)] += 1
    votes[-1] = fetched  # A spare place, which keeps the compiler from dropping the touches.
    best, where = np.zeros(len(ends), np.int32), np.zeros(len(ends), np.int64)
    first = 0
    for source in range(len(ends)):
        own, after, most = votes[first : ends[source] // LAG_BIN], votes[first + 1 :], np.int32(0)
        for at in range(len(own)):
            # Votes in the high bits and the earliest place in the low ones, so that one max finds both.
            most = max(most, np.int32((np.int32(own[at]) + np.int32(after[at]) << PLACE_BITS) + len(own) - at))
        best[source] = most >> PLACE_BITS
        where[source] = (first + len(own) - most % (1 << PLACE_BITS) + 1) * LAG_BIN
        first += len(own)
    votes[:] = 0
    return best, where
