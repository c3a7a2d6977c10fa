"""Users' own folders of impulse responses and noise."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ..audio.containers import AudioError
from ..audio.decode import audio_files, read_audio
from ..findings import DataError, Finding, UsageError

LONGEST_RESPONSE_S = 30


class Sounds:
    """The audio files below a folder, by their path within it. A file is decoded when it is first drawn."""

    def __init__(self, kind: str, folder: Path) -> None:
        self.kind, self.folder = kind, folder
        self.names = [path.relative_to(folder).as_posix() for path in audio_files(folder)]
        if not self.names:
            raise UsageError(f"{folder}: no audio files for {kind} here; check the path, or leave it out")

    def read(self, name: str, rate: int) -> np.ndarray:
        path = self.folder / name
        try:
            sound = _decoded(path, rate, path.stat().st_mtime_ns if path.exists() else 0)
            if self.kind != "noise" and len(sound) > LONGEST_RESPONSE_S * rate:
                raise AudioError("too-large", f"is over {LONGEST_RESPONSE_S} s, so no impulse response; take it out")
        except AudioError as error:
            raise DataError([Finding(error.code, f"{path} {error}", paths=(str(path),))]) from error
        return sound


@lru_cache(maxsize=32)
def _decoded(path: Path, rate: int, _version: int) -> np.ndarray:
    sound = read_audio(path, rate)
    if not sound.any():
        raise AudioError("audio-silent", "is silent; take it out of the folder")
    return sound
