"""Taking the demo's utterances from a folder of real speech."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ..audio.containers import AudioError
from ..audio.decode import RATE, audio_files, mix_down, open_recording, to_float
from ..augment.dsp import FRAME_S, envelope_db, rms
from ..findings import Finding, UsageError
from ..randomness import digest

LONGEST_S = 3.0
SHORTEST_S = 1.5
QUIETEST_RMS = 1e-3


def utterances(folder: Path, fewest: int, most: int, skip: Path) -> tuple[list[np.ndarray], list[Finding]]:
    """Distinct stretches of sound: one from each file, and more from each only where files are too few."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; give --speech a folder of recordings, or leave it out")
    files = [path for path in audio_files(folder.resolve()) if not path.is_relative_to(skip)]
    files.sort(key=lambda path: digest(path.name))  # Neighbours tend to share a speaker.
    seen: set[bytes] = set()
    ranked: list[tuple[int, np.ndarray]] = []
    findings = []
    for path in files:
        try:
            stretches = {stretch.tobytes(): stretch for stretch in islice(_stretches(path), most)}
        except AudioError as error:
            findings.append(Finding(error.code, f"{path} {error}. It was left out", "warning", paths=(str(path),)))
            continue
        ranked += enumerate(stretch for content, stretch in stretches.items() if content not in seen)
        seen.update(stretches)
        if sum(rank == 0 for rank, _ in ranked) == most:
            break
    if len(ranked) < fewest:
        raise UsageError(
            f"{folder} has {len(ranked)} different stretches of speech of {SHORTEST_S:g} to {LONGEST_S:g} s, "
            f"and the demo needs {fewest}; add recordings, or leave out --speech"
        )
    return [stretch for _, stretch in sorted(ranked, key=lambda pair: pair[0])[:most]], findings


def _stretches(path: Path) -> Iterator[np.ndarray]:
    size = round(LONGEST_S * RATE)
    with open_recording(path) as recording:
        for start in range(0, recording.frames, size):
            stretch = to_float(mix_down(recording.read(start, start + size))[0])
            sounding_s = FRAME_S * np.sum(envelope_db(stretch, RATE, release_db_per_s=100) > -25)
            if len(stretch) >= SHORTEST_S * RATE and sounding_s >= 1 and rms(stretch) > QUIETEST_RMS:
                yield stretch
