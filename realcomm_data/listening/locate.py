"""Finding which sources a long recording holds, and where."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..audio.align import align
from ..audio.containers import AudioError
from ..audio.decode import RATE, Recording, live_channels, open_recording
from ..audio.fingerprint import FRAMES_PER_S, Fingerprint, fingerprint
from ..audio.index import index_keys
from .library import FRAME, Library, open_library
from .twins import discounted, lookalikes

STRETCH_S = 120
SLACK_FRAMES = 2 * FRAMES_PER_S
CANDIDATES, CANDIDATES_IN_A_GAP = 2, 64
GAP_S = (1.5, 40)
FOUND = 0.27
BELOW_RECORDING = 0.55


class Hit(NamedTuple):
    evidence: float
    score: float
    source: int
    channel: int
    start_s: float
    end_lag_s: float  # plus the source's duration, where it ends
    speech_s: tuple[float, float]
    heard_share: float


@dataclass(frozen=True)
class Locate:
    file: str
    library: Path
    playlists: np.ndarray  # for each entry, a number shared by those that are played together


@dataclass(frozen=True)
class Located:
    hits: list[Hit]
    duration_s: float
    channels: int


def locate(task: Locate) -> Located | AudioError:
    library = open_library(task.library)
    try:
        with open_recording(Path(task.file)) as recording:
            length_s = recording.frames / RATE
            hits = _without_overlaps([hit for at in _stretches(recording, library) for hit in _scan(*at, library)])
            # The index misses some utterances in a harsh room. Each is in a gap, and among the few not yet found.
            found = [hit.source for hit in hits]
            wanted = np.isin(task.playlists, task.playlists[found]) | (not found)
            wanted[found] = False
            edges = [0.0, *(edge for hit in hits for edge in hit.speech_s), length_s]
            for start, end in zip(edges[::2], edges[1::2], strict=True):
                if (GAP_S[0] if hits else 0) <= end - start <= GAP_S[1]:
                    for sound, begin_s, channel in _sounds(recording, start, end):
                        for source in library.likely(index_keys(sound), CANDIDATES_IN_A_GAP, np.flatnonzero(wanted)):
                            hits += _verified(library, source, sound, begin_s, channel)
            return Located(_without_overlaps(hits), length_s, recording.channels)
    except AudioError as error:
        return error


def overlaps(task: tuple[list[str], Any]) -> list[dict[int, float] | AudioError]:
    """For files of any length, and a library: the likeness of each source that is at least like the file."""
    return [_overlap(file, open_library(task[1])) for file in task[0]]


def _overlap(file: str, library: Library) -> dict[int, float] | AudioError:
    found: list[tuple[int, float]] = []
    try:
        with open_recording(Path(file)) as recording:
            for sound, begin_s, channel in _stretches(recording, library):
                if recording.frames < 30 * RATE:
                    found += lookalikes(sound, index_keys(sound), library)
                else:
                    found += [(hit.source, hit.score) for hit in _scan(sound, begin_s, channel, library)]
    except AudioError as error:
        return error
    return dict(sorted(found))


def _stretches(recording: Recording, library: Library) -> Iterator[tuple[Fingerprint, float, int]]:
    """Stretches that overlap by more than the longest source, so that each source lies whole in one."""
    overlap_s = (max(entry.size for entry in library.entries) // FRAME.itemsize + SLACK_FRAMES) / FRAMES_PER_S
    for start in np.arange(0, max(recording.frames / RATE - overlap_s, 1e-3), STRETCH_S):
        yield from _sounds(recording, start, start + STRETCH_S + overlap_s)


def _sounds(recording: Recording, start_s: float, end_s: float) -> Iterator[tuple[Fingerprint, float, int]]:
    samples = recording.read(round(start_s * RATE), round(end_s * RATE))
    for channel in live_channels(samples):
        yield fingerprint(samples[:, channel]), float(start_s), channel


def _scan(sound: Fingerprint, begin_s: float, channel: int, library: Library) -> Iterator[Hit]:
    tried: set[tuple[int, int]] = set()
    for _, source, frame in library.index.candidates(index_keys(sound), CANDIDATES):
        if (source, frame // FRAMES_PER_S) not in tried:
            tried.add((source, frame // FRAMES_PER_S))
            first = max(frame - SLACK_FRAMES, 0)
            near = sound[first : max(frame, 0) + library.entries[source].size // FRAME.itemsize + SLACK_FRAMES]
            if len(near):
                yield from _verified(library, source, near, begin_s + first / FRAMES_PER_S, channel)


def _verified(library: Library, source: int, sound: Fingerprint, begin_s: float, channel: int) -> Iterator[Hit]:
    match = align(library.entries[source].fingerprint(), sound)
    if (score := discounted(match.score, float(match.speech.sum()))) >= FOUND:
        first, last = begin_s + match.start_lag_s(), begin_s + match.end_lag_s()
        spoken = np.flatnonzero(match.speech >= 0.5) / FRAMES_PER_S
        speech_s = (max(first + spoken[0], 0), last + spoken[-1])
        yield Hit(match.evidence, round(score, 3), source, channel, first, last, speech_s, match.heard_share)


def _without_overlaps(hits: list[Hit]) -> list[Hit]:
    """Each moment goes to the source with most evidence for it. In time order."""
    kept: list[Hit] = []
    spans = np.empty((len(hits), 2))
    for hit in sorted(hits, reverse=True):
        (start, end), taken = hit.speech_s, spans[: len(kept)]
        if not (np.minimum(taken[:, 1], end) - np.maximum(taken[:, 0], start) > 0.2 * (end - start)).any():
            spans[len(kept)] = start, end
            kept.append(hit)
    usual = np.median([hit.score for hit in kept]) if kept else 0
    return sorted((hit for hit in kept if hit.score >= BELOW_RECORDING * usual), key=lambda hit: hit.start_s)
