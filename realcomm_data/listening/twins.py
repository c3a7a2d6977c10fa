"""Finding clips that are the same recording as a source, or sound like it: ask the index, then align."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..audio.align import align
from ..audio.fingerprint import Fingerprint
from .library import Entry, Library, open_library

CANDIDATES = 6
CERTAIN, SUSPECTED, ALIKE = 0.52, 0.32, 0.23
# Frames of speech below which a likeness may be chance, and is discounted.
ENOUGH_SPEECH = 75


@dataclass(frozen=True)
class Search:
    library: Path
    queries: Sequence[tuple[int, Entry]]  # the library's own entries, with their places


def search(task: Search) -> list[tuple[int, int, float]]:
    """(query, source, likeness) for the pairs that are at least alike."""
    library = open_library(task.library)
    return [
        (place, *found)
        for place, entry in task.queries
        for found in lookalikes(entry.fingerprint(), entry.frames()["keys"].copy(), library, place)
    ]


def lookalikes(
    query: Fingerprint, keys: np.ndarray, library: Library, itself: int | None = None
) -> Iterator[tuple[int, float]]:
    for source in library.likely(keys, CANDIDATES):
        if source != itself and (score := likeness(query, library.entries[source].fingerprint())) >= ALIKE:
            yield source, score


def likeness(first: Fingerprint, second: Fingerprint) -> float:
    """How well the one with less speech is found in the other, of which it may be an excerpt."""
    part, whole = sorted((first, second), key=lambda sound: sound.speech.sum())
    return round(discounted(align(part, whole).score, float(part.speech.sum())), 3)


def discounted(score: float, speech_frames: float) -> float:
    return score * min(speech_frames / ENOUGH_SPEECH, 1) ** 0.5
