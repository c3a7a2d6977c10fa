"""Finding sources that are the same recording, or sound alike: ask the index, then align."""

from dataclasses import dataclass
from pathlib import Path

from ..audio.align import align
from .library import Entry, open_library

CANDIDATES = 5
# Same-sentence clones score up to about 0.45; a wired call of the same recording scores above 0.55.
CERTAIN, SUSPECTED, ALIKE = 0.55, 0.33, 0.2
# Frames of speech below which a chance likeness needs a higher score.
ENOUGH_SPEECH = 75


@dataclass(frozen=True)
class Search:
    library: Path
    queries: tuple[tuple[int, Entry], ...]
    within: bool  # the queries are the library's own entries, by place


def search(task: Search) -> list[tuple[int, int, float]]:
    """(query, source, likeness) for the pairs that are at least alike."""
    library, found = open_library(task.library), []
    for number, entry in task.queries:
        query = entry.fingerprint()
        for source in library.likely(entry.frames()["keys"].copy(), CANDIDATES + task.within):
            if task.within and source == number:
                continue
            # The shorter may be an excerpt of the longer.
            short, long = sorted((query, library.entries[source].fingerprint()), key=lambda sound: sound.speech.sum())
            if (likeness := discounted(align(short, long).score, float(short.speech.sum()))) >= ALIKE:
                found.append((number, source, round(likeness, 3)))
    return found


def discounted(score: float, speech_frames: float) -> float:
    return score * min(speech_frames / ENOUGH_SPEECH, 1) ** 0.5
