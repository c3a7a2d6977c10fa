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
    others = [source for source in library.likely(keys, CANDIDATES) if source != itself]
    for source in others:
        # The one with less speech may be an excerpt of the other. Two that only overlap get the most votes.
        part, whole = sorted((query, library.entries[source].fingerprint()), key=lambda sound: sound.speech.sum())
        score = align(part, whole, all_lags=source == others[0]).score
        if (likeness := round(discounted(score, float(part.speech.sum())), 3)) >= ALIKE:
            yield source, likeness


def discounted(score: float, speech_frames: float) -> float:
    return score * min(speech_frames / ENOUGH_SPEECH, 1) ** 0.5
